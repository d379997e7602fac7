//! Running a session's check.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Ran;
use crate::ids::TerminalId;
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
