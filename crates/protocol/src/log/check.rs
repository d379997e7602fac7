//! How a session's check ended, and the words for that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckOutcome {
    pub command: String,
    /// True if it exited with 0, and no held file changed while it ran.
    pub passed: bool,
    /// Absent if the check could not start, was stopped, or was lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub output: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Set if held files changed while it ran. It has the first of those that are still different.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<Vec<String>>,
    /// Set if the failure is handed back to the agent. It counts such failures in the turn, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
}

impl CheckOutcome {
    pub fn verdict(&self) -> String {
        match (self.exit_code, &self.changed) {
            _ if self.passed => "The check passed.".into(),
            (None, _) => "The check did not finish.".into(),
            (Some(code), None) => format!("The check failed with exit code {code}."),
            (Some(code), Some(paths)) => {
                let paths = if paths.is_empty() { "" } else { &format!(": {}", paths.join(", ")) };
                format!(
                    "The check exited with {code}, but proves nothing, because files changed while it \
                     ran{paths}. If it writes them itself, have git ignore them."
                )
            }
        }
    }

    /// What the agent is told, if the failure is handed back to it.
    pub fn feedback(&self) -> Option<String> {
        self.round?;
        Some(format!(
            "[The work is not done until `{}` passes, so Wharf has run it. {} Mend the cause, and do \
             not weaken the check or the tests. Wharf runs it again when you have finished.]\n\
             <output>\n{}\n</output>",
            self.command,
            self.verdict(),
            self.output.trim_end()
        ))
    }
}
