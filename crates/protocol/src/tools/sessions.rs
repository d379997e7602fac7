//! Opening, forking, closing and sharing sessions.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::{SessionId, SessionName, TerminalId, TurnId};
use crate::log::{AgentConversation, Share};
use crate::tool::ToolOutput;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMode {
    Auto,
    Ask,
    ReadOnly,
}

/// What a principal may do in a session. Each level includes those before it.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum AccessLevel {
    Read,
    Write,
    Own,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionNew {
    /// Absolute path of the folder to work in.
    pub cwd: Option<PathBuf>,
    /// Instead of cwd: a managed empty folder.
    pub scratch: Option<bool>,
    /// Instead of cwd: a pod template. The resources list them.
    pub template: Option<String>,
    /// With cwd: work in a private clone of it.
    pub isolate: Option<bool>,
    /// Start the clone clean, at this git ref.
    pub base: Option<String>,
    /// Shell text to run first. Default: .wharf.toml's.
    pub setup: Option<String>,
    /// Shell text that passes when work is done. Default: .wharf.toml's.
    pub check: Option<String>,
    /// Default: from its first prompt.
    pub title: Option<String>,
    /// A unique name. Default: generated.
    pub name: Option<SessionName>,
    /// A configured model.
    pub model: Option<String>,
    /// Instead of model: claude, codex, gemini, opencode or a configured agent.
    pub agent: Option<String>,
    /// Standing instructions for its agent.
    pub system: Option<String>,
    /// auto: the agent acts freely. ask: its writes and commands need session_approve. read_only:
    /// no changes.
    pub approval: Option<ApprovalMode>,
    /// KEY=value variables for its commands.
    pub env: Option<Vec<String>>,
    /// The only hosts it may reach, such as *.npmjs.org.
    pub egress: Option<Vec<String>>,
    /// End a turn that has cost this much.
    pub max_cost: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Opened {
    pub session_id: SessionId,
    pub name: SessionName,
    pub workspace: PathBuf,
    /// The git branch that the workspace is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The set-up, if the session has one. The first turn and the first command wait for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    /// What the session was opened without, such as credentials that its clone did not get.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setup {
    pub running: bool,
    /// Absent if the set-up is running, or did not finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub terminal_id: TerminalId,
}

impl Setup {
    pub fn has_failed(&self) -> bool {
        !self.running && self.exit_code != Some(0)
    }
}

impl ToolOutput for Opened {}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionFork {
    /// Fork from the end of this turn. Default: now.
    pub turn_id: Option<TurnId>,
    /// Or with the files as after this log entry.
    pub seq: Option<u64>,
    /// A unique name for the new session.
    pub name: Option<SessionName>,
    /// Go on with this model.
    pub model: Option<String>,
    /// Or with this outside agent.
    pub agent: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Forked {
    #[serde(flatten)]
    pub session: Opened,
    /// Changed paths that checkpoints leave out. In the fork, they may differ from how the turn
    /// left them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// For an outside agent: how it gets the conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<AgentConversation>,
}

impl ToolOutput for Forked {}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionClose {
    /// Also remove its log and clone for good. Never removes cwd.
    pub delete: Option<bool>,
    /// Insist on this session_diff revision.
    pub revision: Option<String>,
}

impl SessionClose {
    pub const DELETE: Self = Self { delete: Some(true), revision: None };
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionClosed {
    pub session_id: SessionId,
    pub closed: bool,
    pub deleted: bool,
}

impl ToolOutput for SessionClosed {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionShare {
    /// A principal's name, or * for all.
    pub with: String,
    /// What they may do; none revokes access.
    pub access: Share,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Shares {
    pub shares: Vec<Shared>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SharesSet {
    #[serde(flatten)]
    pub shares: Shares,
    /// Set if the share may reach nobody.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl ToolOutput for SharesSet {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Shared {
    pub with: String,
    pub access: Share,
}
