//! The list of sessions, and one session's status.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AccessLevel, ApprovalMode, Opened, Shares, TerminalRow, TurnReport};
use crate::ids::{SessionId, SessionName};
use crate::log::{Approval, Usage};
use crate::tool::ToolOutput;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionList {
    /// Also list closed sessions.
    pub include_closed: Option<bool>,
    /// Part of a name, owner or folder.
    pub search: Option<String>,
    /// Only those that wait for approval.
    pub needs_approval: Option<bool>,
    /// Most sessions to return. Default 100.
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
    /// A next_cursor, to list on.
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionPage {
    pub sessions: Vec<SessionRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    /// Log files that cannot be opened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<Unreadable>,
}

impl ToolOutput for SessionPage {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionRow {
    pub session_id: SessionId,
    pub name: SessionName,
    pub owner: String,
    /// Whether it is the caller's. If not, its name for the caller is owner/name.
    pub own: bool,
    pub workspace: PathBuf,
    /// The folder that it is a clone of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<PathBuf>,
    pub busy: bool,
    /// Its latest turn ended in an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    pub closed: bool,
    pub updated_at: String,
    /// With long arguments cut; session_status has them whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_approval: Option<Approval>,
}

/// A file among the logs that cannot be opened as one.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Unreadable {
    pub file: String,
    pub reason: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionStatus {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    #[serde(flatten)]
    pub session: Opened,
    pub owner: String,
    /// What the caller may do in it.
    pub access: AccessLevel,
    #[serde(flatten)]
    pub shares: Shares,
    /// For a workspace in a pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// The folder that session_apply changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<PathBuf>,
    /// Also the number of the latest entry.
    pub entry_count: u64,
    pub busy: bool,
    pub closed: bool,
    pub approval: ApprovalMode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    pub usage: Usage,
    /// With a long final_text cut; session_wait has it whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_turn: Option<TurnReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_approval: Option<Approval>,
    pub terminals: Vec<TerminalRow>,
    pub sandbox: SandboxStatus,
    /// Why its checkpoints are behind its files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_error: Option<String>,
}

impl ToolOutput for Status {}

/// What the kernel enforces on a session's programs.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SandboxStatus {
    /// Whether their files are confined.
    pub enforced: bool,
    /// Why not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub signals_confined: bool,
    pub sockets_confined: bool,
    /// Whether they can use the network.
    pub network: bool,
}
