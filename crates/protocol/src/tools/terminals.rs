//! Terminals. Models use the listed tools, and people use the unlisted `terminal_view` and
//! `terminal_type`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Ending, standing};
use crate::ids::TerminalId;
use crate::tool::{ToolOutput, Unfinished, more, with_notes};

/// A terminal's size. An omitted field keeps its current value, or gets the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    /// Height in lines.
    #[schemars(range(min = 2, max = 200))]
    pub rows: Option<u16>,
    /// Width in columns.
    #[schemars(range(min = 2, max = 500))]
    pub cols: Option<u16>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TerminalOpen {
    /// Shell text to run. Default: an interactive bash.
    pub command: Option<String>,
    /// A regex to wait for. Default: a pause.
    pub wait_for: Option<String>,
    /// The longest wait. Default 45.
    #[schemars(range(min = 0))]
    pub wait_seconds: Option<f64>,
    #[serde(flatten)]
    pub size: Size,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TerminalSend {
    /// From an earlier result.
    pub terminal_id: TerminalId,
    /// Text to type. It is not submitted without a newline or the Enter key.
    pub text: Option<String>,
    /// Keys to press after it, such as ["Enter"], ["C-c"] or ["Up", "Escape"].
    pub keys: Option<Vec<String>>,
    /// A regex to wait for in new output, echo included. Default: a pause.
    pub wait_for: Option<String>,
    /// The longest wait. Default 45.
    #[schemars(range(min = 0))]
    pub wait_seconds: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TerminalRead {
    /// From an earlier result.
    pub terminal_id: TerminalId,
    /// A regex to wait for, in recent or new output.
    pub wait_for: Option<String>,
    /// Wait until the program ends.
    pub wait_for_exit: Option<bool>,
    /// The longest wait for either. Default 45.
    #[schemars(range(min = 0))]
    pub wait_seconds: Option<f64>,
    /// "start" or a next_cursor, to page through all kept output.
    pub cursor: Option<String>,
    #[serde(flatten)]
    pub size: Size,
}

impl TerminalRead {
    pub fn until_exit(terminal_id: TerminalId) -> Self {
        let (wait_for_exit, size) = (Some(true), Size::default());
        Self { terminal_id, wait_for: None, wait_for_exit, wait_seconds: None, cursor: None, size }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Shown {
    pub terminal_id: TerminalId,
    /// The visible text. For a command, its last lines.
    pub screen: String,
    pub running: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Whether wait_for matched. Set if it was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<bool>,
    /// A page of output. Set if cursor was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip)]
    pub ending: Option<Ending>,
}

impl ToolOutput for Shown {
    fn unfinished(&self) -> Option<Unfinished> {
        self.running.then_some(Unfinished::Terminal)
    }

    fn text(&self) -> Option<String> {
        let matched = self
            .matched
            .map(|it| if it { "wait_for matched" } else { "wait_for did not match" }.into());
        let standing = format!("{}: {}", self.terminal_id, standing(self.ending));
        let hint = self.hint.clone().filter(|hint| !standing.ends_with(hint));
        with_notes(
            self.output.as_ref().unwrap_or(&self.screen),
            [Some(standing), matched, more(&self.next_cursor), hint],
        )
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TerminalClose {
    /// From an earlier result.
    pub terminal_id: TerminalId,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TerminalClosed {
    pub closed: TerminalId,
}

impl ToolOutput for TerminalClosed {}

/// A terminal in `session_status`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TerminalRow {
    pub terminal_id: TerminalId,
    pub command: String,
    /// False if run_command started it.
    pub interactive: bool,
    /// A program keeps the sandbox that it was started with.
    pub sandboxed: bool,
    pub running: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// True if the program's holder process died.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TerminalView {
    /// The terminal to show.
    pub terminal_id: TerminalId,
    /// Wait for a frame other than the one with this number.
    pub after: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TerminalType {
    /// The terminal to type to.
    pub terminal_id: TerminalId,
    /// Bytes to type. They are not logged.
    pub input: Option<Vec<u8>>,
    #[serde(flatten)]
    pub size: Size,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Viewed {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<Frame>,
    /// How the program ended, and its last screen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
}

impl ToolOutput for Viewed {
    fn text(&self) -> Option<String> {
        Some("A frame of the screen, for a person's terminal.".into())
    }
}

/// The screen, in a form that a person's terminal can draw.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    pub number: u64,
    /// The screen's lines, with the escape sequences for their colours.
    pub lines: Vec<String>,
    /// The escape sequences that place the cursor and set the input modes.
    pub state: String,
}
