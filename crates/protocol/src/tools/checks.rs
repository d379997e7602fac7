//! Running a session's check.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Ending, Ran};
use crate::ids::TerminalId;
use crate::log::CheckOutcome;
use crate::tool::{ToolOutput, Unfinished};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionCheck {
    /// How long to wait; it then continues as terminal_id. Default 45.
    #[schemars(range(min = 0))]
    pub wait_seconds: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    /// True if it exited with 0, and no held file changed while it ran.
    pub passed: bool,
    #[serde(flatten)]
    pub ran: Ran,
}

impl Checked {
    /// The result of the check that ran as `id` and has ended. Its hint is the verdict.
    pub fn ended(outcome: CheckOutcome, id: TerminalId) -> Self {
        let hint = Some(outcome.verdict());
        let CheckOutcome { passed, exit_code, output, truncated, .. } = outcome;
        let ran = Ran {
            exit_code,
            output,
            truncated,
            timed_out: false,
            running: false,
            terminal_id: truncated.then_some(id),
            hint,
            ending: Some(exit_code.map_or(Ending::Stopped, Ending::Exited)),
        };
        Self { passed, ran }
    }
}

impl ToolOutput for Checked {
    fn unfinished(&self) -> Option<Unfinished> {
        self.ran.unfinished()
    }

    fn text(&self) -> Option<String> {
        self.ran.text()
    }
}

/// A session's latest check.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckStatus {
    pub passed: bool,
    /// True if it has ended, and the held files are those that it ran on.
    pub current: bool,
    pub running: bool,
    /// False if it is running or did not finish, or if held files changed while it ran.
    pub conclusive: bool,
    pub terminal_id: TerminalId,
}

impl CheckStatus {
    /// Whether the files are known to pass as they are now.
    pub fn is_proof(self) -> bool {
        self.passed && self.current
    }
}
