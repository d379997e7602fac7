//! What every tool has: a typed request, a typed result, and the form in which a result is sent.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::log::Image;

/// A JSON object, such as a tool's arguments.
pub type Object = serde_json::Map<String, Value>;

/// The argument that names the session. It is not a field of any [`Request`], because a turn calls
/// the same tools without it.
pub const SESSION_ID: &str = "session_id";
/// The argument that makes a call safe to repeat. It is not a field of any [`Request`] either.
pub const IDEMPOTENCY_KEY: &str = "idempotency_key";

/// A tool's input. The doc comment on each field is the description that models read.
pub trait Request: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    /// The tool's name.
    const TOOL: &'static str;
    type Output: ToolOutput;
}

/// A tool's result.
pub trait ToolOutput: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    /// The result as text, where that reads better than its JSON.
    fn text(&self) -> Option<String> {
        None
    }

    /// What the call has left to go on, if anything.
    fn unfinished(&self) -> Option<Unfinished> {
        None
    }

    /// Removes an image from the result, so that it can be sent as an image and not as JSON.
    fn take_image(&mut self) -> Option<Image> {
        None
    }
}

/// Something that a call began and that goes on after its result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unfinished {
    /// The file has more pages.
    Pages,
    /// The command is still running.
    Command,
    /// The terminal's program is still running.
    Terminal,
}

/// The result of any tool, as it is sent to a caller.
#[derive(Debug, Clone)]
pub struct Output {
    pub structured: Value,
    /// The whole result, because some clients show a model only this.
    pub text: String,
    pub image: Option<Image>,
}

impl Output {
    pub fn new(mut output: impl ToolOutput) -> Result<Self> {
        let (image, text) = (output.take_image(), output.text());
        let structured = serde_json::to_value(output).map_err(Error::bug)?;
        Ok(Self { text: text.unwrap_or_else(|| structured.to_string()), structured, image })
    }
}

/// `body`, then each note on a line of its own in brackets.
pub fn with_notes<const N: usize>(body: &str, notes: [Option<String>; N]) -> Option<String> {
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
