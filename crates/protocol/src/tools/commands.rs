//! Running a shell command or git.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::TerminalId;
use crate::tool::{ToolOutput, Unfinished, with_notes};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunCommand {
    /// Shell text, run by bash in the workspace.
    pub command: String,
    /// Text for its standard input.
    pub stdin: Option<String>,
    /// When to kill it and all it started. Default: never.
    #[schemars(range(min = 0))]
    pub timeout_seconds: Option<f64>,
    /// How long to wait; it then continues as terminal_id. Default 45.
    #[schemars(range(min = 0))]
    pub wait_seconds: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Git {
    /// Arguments after git, one per item.
    pub args: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Ran {
    /// 128 + N after signal N. Absent if the command is still running or was stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Standard output and standard error, interleaved.
    pub output: String,
    /// True if the middle of the output was left out.
    pub truncated: bool,
    pub timed_out: bool,
    pub running: bool,
    /// Set if the command is still running or its output was truncated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminal_id: Option<TerminalId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip)]
    pub ending: Option<Ending>,
}

impl ToolOutput for Ran {
    fn unfinished(&self) -> Option<Unfinished> {
        self.running.then_some(Unfinished::Command)
    }

    fn text(&self) -> Option<String> {
        let follow = self.terminal_id.map(|id| match self.running {
            true => format!(
                "Wait for {id} with terminal_read and wait_for_exit, or end it with terminal_close"
            ),
            false => {
                format!("terminal_read on {id} with cursor \"start\" pages through the output")
            }
        });
        with_notes(
            &self.output,
            [Some(standing(self.ending)), follow, self.hint.clone().filter(|hint| hint != LOST)],
        )
    }
}

/// The status of a program whose holder died.
pub const LOST: &str =
    "Lost: the process that held it died, so its outcome is unknown. It was not run again";

/// A program's status in words. `None` means that it is still running.
pub fn standing(ending: Option<Ending>) -> String {
    match ending {
        None => "Still running".into(),
        Some(Ending::Exited(code)) => format!("Exit code {code}"),
        Some(Ending::TimedOut) => "Timed out, and was killed".into(),
        Some(Ending::Stopped) => "Stopped before it finished".into(),
        Some(Ending::Lost) => LOST.into(),
    }
}

pub fn exit_code(ending: Option<Ending>) -> Option<i32> {
    if let Some(Ending::Exited(code)) = ending { Some(code) } else { None }
}

/// How a program ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// 128 + N after signal N.
    Exited(i32),
    TimedOut,
    Stopped,
    /// The program's holder died, so the outcome is unknown.
    Lost,
}
