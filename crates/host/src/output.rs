//! A tool's result: as a caller gets it, as a model reads it and as the log keeps it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wharfd_store::{FileVersion, Image, ToolOutcome};
use wharfd_workspace::clip;

use crate::{Code, Result};

/// Where a turn's call has its file versions in `Output::structured`, which no caller is sent.
const FILE_VERSIONS: &str = "file_versions";

pub struct Output {
    pub structured: Value,
    /// Complete by itself, because some clients show a model only this.
    pub text: String,
    pub image: Option<Image>,
}

pub trait ToolOutput: Serialize + JsonSchema + Send + 'static {
    /// The result as text, where that reads better than its JSON.
    fn text(&self) -> Option<String> {
        None
    }

    fn take_image(&mut self) -> Option<Image> {
        None
    }
}

impl Output {
    pub(crate) fn new(mut output: impl ToolOutput) -> Result<Self> {
        let (image, text) = (output.take_image(), output.text());
        let structured = serde_json::to_value(output)
            .map_err(|error| Code::Internal.because(error.to_string()))?;
        Ok(Self { text: text.unwrap_or_else(|| structured.to_string()), structured, image })
    }
}

/// `body`, then each note on a line of its own in brackets.
pub(crate) fn with_notes<const N: usize>(body: &str, notes: [Option<String>; N]) -> Option<String> {
    let mut text = body.to_owned();
    for note in notes.into_iter().flatten() {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += &format!("[{note}]");
    }
    Some(text)
}

pub(crate) fn more(cursor: &Option<String>) -> Option<String> {
    cursor.as_ref().map(|cursor| format!("There is more: call again with cursor {cursor:?}"))
}

/// Adds file versions to the result of a turn's call, for `outcome` to put in the log.
pub(crate) fn attach_file_versions(result: &mut Result<Output>, versions: Vec<FileVersion>) {
    match result {
        Ok(output) => output.structured[FILE_VERSIONS] = serde_json::json!(versions),
        Err(error) => error.file_versions = versions,
    }
}

/// A result as the log keeps it and a model reads it.
pub(crate) fn outcome(result: &Result<Output>) -> ToolOutcome {
    let (text, image, file_versions) = match result {
        Ok(output) => {
            let versions = Vec::deserialize(&output.structured[FILE_VERSIONS]);
            (output.text.clone(), output.image.clone(), versions.unwrap_or_default())
        }
        Err(error) => (error.body().to_string(), None, error.file_versions.clone()),
    };
    ToolOutcome { text, is_error: result.is_err(), image, result: None, file_versions }
}

/// Cuts each string in `value` to its head and tail, and says whether any was cut.
pub(crate) fn clip_strings(value: &mut Value, budget: usize) -> bool {
    let any = |values: &mut dyn Iterator<Item = &mut Value>| {
        values.map(|value| clip_strings(value, budget)).filter(|cut| *cut).count() > 0
    };
    match value {
        Value::String(text) if text.len() > budget => {
            *text = clip(text, budget).into_owned();
            true
        }
        Value::Array(items) => any(&mut items.iter_mut()),
        Value::Object(fields) => any(&mut fields.values_mut()),
        _ => false,
    }
}
