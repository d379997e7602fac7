//! Exit codes, which are public and fixed. `docs/cli.md` lists them.

use std::io::{self, Write};
use std::process::ExitCode;

use wharfd_protocol::{Code, Error, StopReason};

use crate::console::print::{self, sanitize};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done,
    Failed,
    Invalid,
    NeedsApproval,
    NotFound,
    Conflict,
    EndedEarly,
    Unavailable,
    NotAllowed,
    Cancelled,
    /// The exit code of the command that `wharf exec` ran.
    OfCommand(u8),
}

impl Exit {
    fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Invalid => 2,
            Self::NeedsApproval => 3,
            Self::NotFound => 4,
            Self::Conflict => 5,
            Self::EndedEarly => 6,
            Self::Unavailable => 7,
            Self::NotAllowed => 8,
            Self::Cancelled => 130,
            Self::OfCommand(code) => code,
        }
    }

    pub(crate) fn for_turn(stop_reason: StopReason) -> Self {
        match stop_reason {
            StopReason::EndTurn | StopReason::Running => Self::Done,
            StopReason::NeedsApproval => Self::NeedsApproval,
            StopReason::Cancelled => Self::Cancelled,
            _ => Self::EndedEarly,
        }
    }

    pub(crate) fn for_error(code: Code) -> Self {
        match code.status() {
            400 | 413 => Self::Invalid,
            401 | 403 | 429 => Self::NotAllowed,
            404 => Self::NotFound,
            409 => Self::Conflict,
            503 => Self::Unavailable,
            _ => Self::Failed,
        }
    }

    /// Prints an error to stderr, and with `--json` also prints its body to stdout.
    pub fn report(error: &anyhow::Error, json: bool) -> Self {
        // A reader that closes the pipe early, as in `wharf log | head`, is not a failure.
        let io_error = error.downcast_ref::<io::Error>();
        if io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Self::Done;
        }
        let message = sanitize(&tools_as_commands(&format!("{error:#}")));
        let _ = writeln!(io::stderr(), "wharf: {message}");
        let Some(error) = error.downcast_ref::<Error>() else { return Self::Failed };
        if json {
            let _ = print::json(&error.body());
        }
        Self::for_error(error.code)
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit.code())
    }
}

/// The phrases with which the host's messages name an argument, which is their last word.
const ARGUMENT_PHRASES: [&str; 8] = [
    "and pass check.",
    "or pass force",
    "with from:",
    "Pass from,",
    "ref as from.",
    "pass base.",
    "Pass another branch.",
    "with isolate",
];

/// The host's messages suggest tools to call. This replaces each with the command that calls it, and
/// each argument with its flag.
pub(crate) fn tools_as_commands(message: &str) -> String {
    let message = ARGUMENT_PHRASES.iter().fold(message.to_owned(), |message, phrase| {
        let (start, argument) = phrase.rsplit_once(' ').unwrap_or_default();
        message.replace(phrase, &format!("{start} --{}", argument.trim_end_matches(':')))
    });
    let renamed = [("list", "ls"), ("history", "log")];
    let same_name = [
        "new", "prompt", "wait", "steer", "cancel", "approve", "diff", "fork", "apply", "close",
        "status", "sync", "land", "check",
    ]
    .map(|name| (name, name));
    renamed.iter().chain(&same_name).fold(message, |message, (tool, command)| {
        message.replace(&format!(" session_{tool}"), &format!(" `wharf {command}`"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_error_has_its_documented_exit_code() {
        for (code, expected) in [
            (Code::StorageFailed, 1),
            (Code::InvalidArgument, 2),
            (Code::TooLarge, 2),
            (Code::SessionNotFound, 4),
            (Code::SessionBusy, 5),
            (Code::ModelNotConfigured, 7),
            (Code::Unauthorized, 8),
            (Code::QuotaExceeded, 8),
        ] {
            assert_eq!(Exit::for_error(code).code(), expected, "{code:?}");
        }
    }

    #[test]
    fn a_message_names_commands_in_place_of_tools() {
        assert_eq!(
            tools_as_commands("Give session_id. See session_list or session_wait."),
            "Give session_id. See `wharf ls` or `wharf wait`."
        );
        assert_eq!(
            tools_as_commands("Call session_sync with from: \"a\". Pass another branch."),
            "Call `wharf sync` with --from \"a\". Pass another --branch."
        );
    }
}
