//! The requests that make a clone, and that move commits between it and its source. A pod has no source,
//! so no worker is sent these.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wharfd_protocol::{Base, Head, Landing, PathPattern};

use super::Sandbox;

/// Fills the workspace's managed folder with a copy of a work tree, and a clone of its repository.
#[derive(Serialize, Deserialize)]
pub struct CloneFrom {
    pub tree: PathBuf,
    /// The folder that holds the repository's objects, if the tree has one.
    pub git: Option<PathBuf>,
    /// If the tree is a clone itself, the objects that it has on loan.
    pub borrowed: Option<PathBuf>,
    pub branch: String,
    /// If set, no file is copied, and this revision is checked out.
    pub base: Option<String>,
    pub sandbox: Option<Sandbox>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Cloned {
    /// The full name of the branch that the clone came from.
    pub from: Option<String>,
    pub commit: Option<String>,
    /// The clone's files, as a tree in its repository.
    pub files: Option<String>,
    pub warnings: Vec<String>,
}

/// Records a new clone's files again, after they have been changed.
#[derive(Serialize, Deserialize)]
pub struct RecordStart(pub Option<Sandbox>);

/// Copies ignored paths from a work tree into a new clone: those that `patterns` or the tree's
/// `.worktreeinclude` name, and git's hooks. The reply says whether there were any.
#[derive(Serialize, Deserialize)]
pub struct CopyIncluded {
    pub tree: PathBuf,
    pub patterns: Vec<PathPattern>,
}

/// The reply is `None` outside a repository.
#[derive(Serialize, Deserialize)]
pub struct ReadHead;

/// What the requests below need to know about a clone.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lineage {
    /// The top of the source's work tree, and the folder with its repository's objects and refs.
    pub source: (PathBuf, PathBuf),
    /// The workspace's path from the top of the work tree.
    pub subfolder: PathBuf,
    /// The base that the clone began with.
    pub start: Base,
    /// The base that it has now.
    pub base: Base,
    pub sandbox: Option<Sandbox>,
}

/// Works out the clone's base from its `HEAD`. The reply is `None` if that is the one it began with.
#[derive(Serialize, Deserialize)]
pub struct FindBase(pub Lineage);

/// Counts the commits of a ref in the source that the clone lacks.
#[derive(Serialize, Deserialize)]
pub struct CountBehind {
    pub lineage: Lineage,
    pub from: String,
}

/// Looks up a revision in the source, and lends the clone the source's new objects.
#[derive(Serialize, Deserialize)]
pub struct Fetch {
    pub lineage: Lineage,
    pub revision: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Fetched {
    /// A short name for the commit.
    pub name: String,
    /// The revision's full name, if it is a ref.
    pub full_name: Option<String>,
    pub commit: String,
}

/// Merges a fetched commit into the clone's commits and files.
#[derive(Serialize, Deserialize)]
pub struct MergeFetched {
    pub lineage: Lineage,
    pub fetched: Fetched,
}

#[derive(Serialize, Deserialize)]
pub struct Merged {
    /// False if the clone was up to date.
    pub is_changed: bool,
    pub commits: u64,
    pub conflicts: Vec<String>,
    pub warnings: Vec<String>,
}

/// Fails unless a land may move this branch of the source. The reply is its commit, if it exists.
#[derive(Serialize, Deserialize)]
pub struct FindBranch {
    pub lineage: Lineage,
    pub branch: String,
}

/// Commits in the clone what is to be landed. `scripts/commit.sh` describes the fields.
#[derive(Serialize, Deserialize)]
pub struct Commit {
    pub lineage: Lineage,
    pub branch: String,
    pub previous: Option<String>,
    pub required: Option<String>,
    pub message: Option<String>,
    pub title: String,
    pub rewound: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Committed {
    pub commit: String,
    pub commits: u64,
    /// True if a hook made the commit differ from the files.
    pub is_changed_by_hook: bool,
    /// Names the paths at which the commit differs from the files, as it does for the user's uncommitted work.
    pub left_out: Option<String>,
    pub warnings: Vec<String>,
}

/// Copies a commit to the source, and moves a branch to it if the branch is still at `previous`.
#[derive(Serialize, Deserialize)]
pub struct Publish {
    pub lineage: Lineage,
    pub branch: String,
    pub commit: String,
    pub previous: Option<String>,
}

/// Puts `HEAD` back, and leaves the files as they are.
#[derive(Serialize, Deserialize)]
pub struct ResetHead {
    pub lineage: Lineage,
    pub head: Head,
}

/// Fails if applying all of the clone's changes would damage the source.
#[derive(Serialize, Deserialize)]
pub struct CheckApply(pub Lineage);

/// Lists the paths at which the last sync's conflicts are not resolved yet.
#[derive(Serialize, Deserialize)]
pub struct ListConflicts(pub Lineage);

/// Whether the clone has commits that are nowhere else, although its diff has been saved.
#[derive(Serialize, Deserialize)]
pub struct HasUnsavedCommits {
    pub lineage: Lineage,
    /// The latest first.
    pub landings: Vec<Landing>,
}
