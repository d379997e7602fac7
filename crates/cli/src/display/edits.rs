//! Shows the edits in a call's arguments as diffs.

use wharfd_client::FileArguments;
use wharfd_protocol::line_diff;

use crate::console::print::{BOLD, paint, paint_patch};

/// Empty if the call has no edits.
pub fn diffs(call: &FileArguments) -> String {
    call.files().filter_map(|file| Some(diff(file, file.new_text.as_deref()?, ""))).collect()
}

/// Like `diffs`, but a file that is written whole is shown too. Its old text is not known.
pub fn changes(call: &FileArguments) -> String {
    let written = || Some(diff(call, call.content.as_deref()?, " (the whole file)"));
    Some(diffs(call)).filter(|diffs| !diffs.is_empty()).or_else(written).unwrap_or_default()
}

fn diff(file: &FileArguments, new: &str, note: &str) -> String {
    let old = file.old_text.as_deref().unwrap_or_default();
    let diff = line_diff::hunks_of_excerpts(old, new);
    let path = file.path.as_deref().unwrap_or_default();
    format!("{}{note}\n{}", paint(BOLD, path), paint_patch(&diff))
}
