//! Exit codes, which are public and fixed. `docs/cli.md` lists them.

use std::io::{self, Write};
use std::process::ExitCode;

use wharfd_host::Error;
use wharfd_store::StopReason;

use crate::print::{self, plain};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Invalid = 2,
    NeedsApproval = 3,
    NotFound = 4,
    Conflict = 5,
    EndedShort = 6,
    Unavailable = 7,
    NotAllowed = 8,
    Cancelled = 130,
}

impl Exit {
    pub(crate) fn of_turn(stop_reason: StopReason) -> Self {
        match stop_reason {
            StopReason::EndTurn | StopReason::Running => Self::Done,
            StopReason::NeedsApproval => Self::NeedsApproval,
            StopReason::Cancelled => Self::Cancelled,
            _ => Self::EndedShort,
        }
    }

    /// Says what went wrong on stderr, and with `--json` also as the result.
    pub fn report(error: &anyhow::Error, json: bool) -> Self {
        // The reader has had enough, as with `wharf log | head`.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return Self::Done;
        }
        let _ =
            writeln!(io::stderr(), "wharf: {}", plain(&print::in_commands(&format!("{error:#}"))));
        let Some(error) = error.downcast_ref::<Error>() else { return Self::Failed };
        if json {
            let _ = print::json(&error.body());
        }
        match error.code.status() {
            400 | 413 => Self::Invalid,
            401 | 403 | 429 => Self::NotAllowed,
            404 => Self::NotFound,
            409 => Self::Conflict,
            503 => Self::Unavailable,
            _ => Self::Failed,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
