//! What the log records about a session's changes as a whole, and about its place in git's history.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a session stands as of one checkpoint.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub changes: Changes,
    /// A hash of the changed paths and their contents. It is empty if nothing has changed.
    pub digest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<Head>,
    /// Set if a clone's work no longer sits on the commit that it began at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    /// Why `base` could not be brought up to date with `head`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_error: Option<String>,
    /// The first paths at which the last sync's conflicts are not resolved yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
}

/// The size of a session's whole diff.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    pub files: u64,
    /// Lines.
    pub added: u64,
    pub removed: u64,
}

/// Git's `HEAD`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Head {
    /// Absent if `HEAD` is detached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Absent if the branch has no commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The other side of an unfinished merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merging: Option<String>,
}

/// What a clone would be without the session's own work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Base {
    /// The files, as a checkpoint.
    pub tree: String,
    pub commit: String,
    /// The files, as a tree in the clone's repository: the commit's, and the user's uncommitted work.
    pub files: String,
}

/// A branch that a land has made or moved in the source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Landing {
    pub branch: String,
    pub commit: String,
    /// The branch's latest commit that did not come from a land. Later lands must keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub onto: Option<String>,
}
