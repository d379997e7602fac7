//! The ways in which a call can end.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use serde_json::Value;
use wharfd_protocol::{
    Error, FileVersion, Output, Result, ToolOutcome, ToolOutput, Unfinished, with_notes,
};

/// The field of a result that says why the call's changes are not in a checkpoint.
pub(super) const CHECKPOINT_ERROR: &str = "checkpoint_error";

/// What a handler has returned, with the facts that the host needs and the caller is not sent.
pub(crate) struct Returned {
    pub result: Result<Output>,
    pub(super) unfinished: Option<Unfinished>,
    /// For a turn's call, the files that the agent has read or changed by it.
    pub(super) file_versions: Vec<FileVersion>,
}

/// How a turn's call has ended.
pub(crate) enum TurnCallOutcome {
    /// The call had no effect, and the turn must log this result.
    Unlogged(Returned),
    /// The call had an effect, so its intent and outcome are in the log already.
    Logged { succeeded: bool },
    /// The call has not run. A request for approval is in the log.
    AwaitsApproval,
    /// The host is stopping while the call's command runs on. The next host will log the outcome.
    HandedOver,
}

impl Returned {
    pub(super) fn of<O: ToolOutput>(result: Result<O>) -> Self {
        let unfinished = result.as_ref().ok().and_then(O::unfinished);
        Self { unfinished, ..result.and_then(Output::new).into() }
    }

    /// A panic fails only the call in which it happens, whose outcome is then logged like any other.
    pub(super) async fn catching_panics(running: impl Future<Output = Self>) -> Self {
        let caught = AssertUnwindSafe(running).catch_unwind().await;
        caught.unwrap_or_else(|_| Error::bug("a panic").into())
    }

    /// The result as the session's log keeps it and a model reads it. It omits an error's detail.
    pub fn for_log(&self) -> ToolOutcome {
        let (text, image) = match &self.result {
            Ok(output) => (output.text.clone(), output.image.clone()),
            Err(error) => (error.body().to_string(), None),
        };
        let (is_error, file_versions) = (self.result.is_err(), self.file_versions.clone());
        ToolOutcome { text, is_error, image, result: None, file_versions, tape_line: None }
    }

    /// Writes an error's detail to the host's log. A direct call's is written by `dispatch`.
    pub fn log_detail(&self, tool: &str) {
        if let Err(Error { detail: Some(detail), .. }) = &self.result {
            tracing::warn!(tool, detail, "a turn's call failed");
        }
    }

    /// Adds the warning to both forms of a successful result.
    pub(super) fn add_checkpoint_warning(&mut self, warning: String) {
        let Ok(Output { structured, text, .. }) = &mut self.result else { return };
        let is_json = serde_json::from_str::<Value>(text).is_ok_and(|it| it == *structured);
        let with_note = with_notes(text.trim_end_matches('\n'), [Some(warning.clone())]);
        structured[CHECKPOINT_ERROR] = warning.into();
        *text = with_note.filter(|_| !is_json).unwrap_or_else(|| structured.to_string());
    }
}

impl From<Result<Output>> for Returned {
    fn from(result: Result<Output>) -> Self {
        Self { result, unfinished: None, file_versions: Vec::new() }
    }
}

impl From<Error> for Returned {
    fn from(error: Error) -> Self {
        Err(error).into()
    }
}
