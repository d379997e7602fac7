//! What the dashboard needs beyond the listed tools.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ListFiles, ReadFile, SessionRow};
use crate::tool::{Object, ToolOutput};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct HostOverview {
    /// Text in the name, title, owner or folder.
    pub search: Option<String>,
    /// Also count and list closed sessions.
    pub include_closed: Option<bool>,
    /// How many of the most recently active sessions to list. Default 50.
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
    /// First wait for a change since the result that had this version.
    pub after: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    pub version: u64,
    /// Those with a session that needs approval come first, and then the most recently active.
    pub groups: Vec<Group>,
    /// These count all the sessions that match, whether they are listed or not.
    #[serde(flatten)]
    pub counts: Counts,
}

impl ToolOutput for Overview {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    /// The folder, the clones' source or the pods' template. It is empty for the folders that Wharf has made.
    pub repository: PathBuf,
    #[serde(flatten)]
    pub counts: Counts,
    /// Those that need approval, then those that are running, and then the most recently active.
    pub sessions: Vec<SessionRow>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub total: u64,
    pub needs_approval: u64,
    /// Those with a turn that does not wait for approval.
    pub running: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.needs_approval += other.needs_approval;
        self.running += other.running;
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionOutline {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Outline {
    /// The latest entries that begin or end a turn, a restore or a sync, with their long text clipped.
    pub entries: Vec<Object>,
    /// In a fork, the number of the last entry that is its parent's.
    pub inherited: u64,
}

impl ToolOutput for Outline {}

/// `list_files`, without reopening a closed session.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionBrowse {
    #[serde(flatten)]
    pub request: ListFiles,
}

/// `read_file`, without reopening a closed session.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionPeek {
    #[serde(flatten)]
    pub request: ReadFile,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionWithdraw {
    /// A tool that an approval with remember has allowed.
    pub tool: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Withdrawn {
    /// The tools that are still allowed.
    pub allowed_tools: Vec<String>,
}

impl ToolOutput for Withdrawn {}
