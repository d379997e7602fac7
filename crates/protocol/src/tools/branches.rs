//! Taking a source's commits into a clone, and giving it the clone's as a branch.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::TurnId;
use crate::tool::ToolOutput;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionSync {
    /// A ref of the source. Default: the branch it came from.
    pub from: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Synced {
    /// The ref that was taken in.
    pub from: String,
    /// How many commits were taken in.
    pub commits: u64,
    /// The paths that were left with conflicts, from the top of the repository. Editing them is
    /// enough to go on. A binary or deleted file has no markers.
    pub conflicts: Vec<String>,
    /// Rewind to this id to undo the sync.
    pub undo_turn_id: TurnId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl ToolOutput for Synced {}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionLand {
    /// Default: wharf/<name>.
    pub branch: Option<String>,
    /// For uncommitted work. Default: the title.
    pub message: Option<String>,
    /// Insist on a check that has passed on these files.
    pub require_check: Option<bool>,
    /// Insist on this session_diff revision.
    pub revision: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Landed {
    /// The folder whose repository has the branch.
    pub source: PathBuf,
    pub branch: String,
    /// The branch's commit now.
    pub commit: String,
    /// How many of the session's commits the branch has gained.
    pub commits: u64,
    /// Such as the commits that hold rewound work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl ToolOutput for Landed {}
