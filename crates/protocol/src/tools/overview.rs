//! The list of sessions, and one session's status.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AccessLevel, ApprovalMode, Opened, Setup, Shares, TerminalRow, TurnReport};
use crate::ids::{SessionId, SessionName};
use crate::log::{Approval, Changes, Usage};
use crate::tool::ToolOutput;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionList {
    /// Also list closed sessions.
    pub include_closed: Option<bool>,
    /// Part of a name, title, owner or folder.
    pub search: Option<String>,
    /// Only sessions waiting for approval.
    pub needs_approval: Option<bool>,
    /// Most sessions to return. Default 100.
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
    /// A page's next_cursor.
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
    /// True if the caller owns the session. If not, the caller refers to it as owner/name.
    pub own: bool,
    pub workspace: PathBuf,
    /// The folder that the workspace was cloned from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<PathBuf>,
    /// Empty until the session is given one, or has a prompt.
    #[serde(default)]
    pub title: String,
    /// The branch and the changes are those of the latest checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(default)]
    pub changes: Changes,
    /// The first 20 paths at which a sync's conflicts are not resolved yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
    /// The branch of the latest land, unless the changes are different now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    /// As of the latest checkpoint. Absent if no check has been run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<super::CheckStatus>,
    /// The cost of all its turns, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// True if a command is running, also outside a turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub running_command: bool,
    /// How the latest turn ended, if it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    pub busy: bool,
    /// When the turn goes on, if it is waiting for the end of a rate limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_until: Option<String>,
    /// True if the latest turn ended in an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    pub closed: bool,
    pub updated_at: String,
    /// Long arguments are clipped here. session_status returns them in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_approval: Option<Approval>,
}

/// A file in the logs folder that cannot be opened as a log.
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
    /// What the caller may do in the session.
    pub access: AccessLevel,
    #[serde(flatten)]
    pub shares: Shares,
    /// The pod's template, if the workspace is in a pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// The folder that session_apply changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<PathBuf>,
    /// Empty until the session is given one, or has a prompt.
    #[serde(default)]
    pub title: String,
    /// The size of the whole diff, as of the latest checkpoint.
    #[serde(default)]
    pub changes: Changes,
    /// The first 20 paths at which a sync's conflicts are not resolved yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
    /// The branch of the latest land, unless the changes are different now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed: Option<String>,
    /// Absent if the session has no check.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_command: Option<String>,
    /// Absent if no check has been run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<super::CheckStatus>,
    /// True if deleting the session would lose changes or commits that are nowhere else.
    #[serde(default)]
    pub unsaved: bool,
    /// How many commits session_sync would take in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<u64>,
    /// The caller's other open sessions on the same source that have changed some of the same paths.
    #[serde(default)]
    pub overlaps: Vec<Overlap>,
    /// Also the number of the latest entry.
    pub entry_count: u64,
    pub busy: bool,
    pub closed: bool,
    pub approval: ApprovalMode,
    /// The tools that an approval with remember has allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_tools: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    pub usage: Usage,
    /// A long final_text is clipped here. session_wait returns it in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_turn: Option<TurnReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_approval: Option<Approval>,
    pub terminals: Vec<TerminalRow>,
    /// The TCP ports that the session's programs listen on.
    #[serde(default)]
    pub ports: Vec<Port>,
    pub sandbox: SandboxStatus,
    /// Why the latest changes are not in a checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_error: Option<String>,
}

impl ToolOutput for Status {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Overlap {
    pub name: SessionName,
    /// The first 20.
    pub paths: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Port {
    /// The number by which the session's programs know the port.
    pub port: u16,
    /// Where the port can be reached from the host's machine.
    pub url: String,
}

/// What the kernel enforces on a session's programs.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SandboxStatus {
    /// True if the programs' file access is confined.
    pub enforced: bool,
    /// Why the sandbox is not enforced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// True if the session has its own /tmp, home, PTYs and process list, and sees only granted paths.
    #[serde(default)]
    pub namespaces: bool,
    /// True if Landlock checks the programs' file access.
    #[serde(default)]
    pub landlock: bool,
    pub signals_confined: bool,
    pub sockets_confined: bool,
    /// True if the programs can use the network.
    pub network: bool,
    /// True if the config limits memory, processes or processors, and all of those limits are enforced.
    #[serde(default)]
    pub limits: bool,
    /// Why limits that the config sets are not enforced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits_reason: Option<String>,
    /// The only hosts that the programs can reach. Absent if they use the machine's network directly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub egress: Option<Vec<String>>,
    /// The paths that tools and programs cannot read, from the top of the work tree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hide: Vec<String>,
    /// The hosts that egress has refused, the latest last.
    #[serde(default)]
    pub refused_hosts: Vec<String>,
}
