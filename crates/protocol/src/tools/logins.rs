//! The unlisted tools behind `wharf login`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Size;
use crate::ids::TerminalId;
use crate::tool::ToolOutput;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionLogin {
    /// More arguments for the agent's sign-in.
    pub arguments: Option<Vec<String>>,
    #[serde(flatten)]
    pub size: Size,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LoginStarted {
    pub terminal_id: TerminalId,
    /// Whether the sign-in draws on the whole screen, as opposed to printing lines.
    pub full_screen: bool,
    /// What the person must do, if the sign-in does not say so itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl ToolOutput for LoginStarted {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HostLogin {
    /// The agent's name.
    pub agent: String,
    /// Delete the login first.
    pub remove: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Login {
    pub agent: String,
    pub signed_in: bool,
}

impl ToolOutput for Login {}
