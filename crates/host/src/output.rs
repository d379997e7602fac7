//! A tool's result: as a caller gets it, as a model reads it and as the log keeps it.

use serde::Deserialize;
pub(crate) use wharfd_protocol::text::clip_strings;
pub(crate) use wharfd_protocol::with_notes;
use wharfd_store::{FileVersion, ToolOutcome};

use crate::{Output, Result};

/// Where a turn's call has its file versions in `Output::structured`, which no caller is sent.
const FILE_VERSIONS: &str = "file_versions";

/// Adds file versions to the result of a turn's call, for `outcome` to put in the log.
pub(crate) fn attach_file_versions(result: &mut Result<Output>, versions: Vec<FileVersion>) {
    match result {
        Ok(output) => output.structured[FILE_VERSIONS] = serde_json::json!(versions),
        Err(error) => error.detail = Some(serde_json::json!(versions).to_string().into()),
    }
}

/// A result as the log keeps it and a model reads it.
pub(crate) fn outcome(result: &Result<Output>) -> ToolOutcome {
    let (text, image, file_versions) = match result {
        Ok(output) => {
            let versions = Vec::deserialize(&output.structured[FILE_VERSIONS]);
            (output.text.clone(), output.image.clone(), versions.unwrap_or_default())
        }
        Err(error) => (
            error.body().to_string(),
            None,
            error
                .detail
                .as_deref()
                .and_then(|it| serde_json::from_str(it).ok())
                .unwrap_or_default(),
        ),
    };
    ToolOutcome { text, is_error: result.is_err(), image, result: None, file_versions }
}
