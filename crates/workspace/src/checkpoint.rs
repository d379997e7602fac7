//! Checkpoints of a workspace, and what is made of them: diffs, restores, merges and clones.
//!
//! A checkpoint is a git tree in a bare repository of the session's own. The files are read through
//! the jail and git never looks at the workspace, so no hook, filter or attribute has a say.

mod clone;
mod compare;
mod merge;
mod objects;
mod pack;
mod patch;
mod plan;
mod restore;
mod scan;
mod tree;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::clone::{clone, share_checkpoints};
pub(crate) use self::patch::diff;
pub(crate) use self::plan::plan;
pub(crate) use self::restore::restore;
pub(crate) use self::scan::checkpoint;
use crate::{Sandbox, WorkspacePath};

/// The id of a tree or a plan in the session's repository, in hexadecimal.
pub type ObjectName = String;

/// Records the workspace as it is. The reply is its tree.
#[derive(Serialize, Deserialize)]
pub enum Checkpoint {
    Whole,
    /// Looks only at these paths, and takes the rest to be as it was.
    Paths(Vec<WorkspacePath>),
    /// The paths of this plan.
    Plan(ObjectName),
    /// For a fresh clone, in which an ignored file is one that git tracks all the same.
    Everything,
}

/// From one checkpoint to a later one.
pub type Span = (ObjectName, ObjectName);

/// A page of the patch that these spans add up to.
#[derive(Serialize, Deserialize)]
pub struct Diff {
    pub spans: Vec<Span>,
    pub path: Option<WorkspacePath>,
    /// The file at which the page starts, and the byte in its part of the patch.
    pub position: (usize, usize),
}

#[derive(Serialize, Deserialize)]
pub struct DiffPage {
    /// Those whose part of the patch starts on this page.
    pub files: Vec<ChangedFile>,
    pub total_files: usize,
    pub patch: String,
    pub next: Option<(usize, usize)>,
    pub left_out: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    pub status: FileStatus,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

/// Works out what to write, and changes nothing. It fails with the paths that are in conflict.
#[derive(Serialize, Deserialize)]
pub enum MakePlan {
    /// Takes these spans back.
    Undo(Vec<Span>),
    /// Makes a span's changes in a folder that may have had others since its start.
    Merge { span: Span, into: PathBuf },
}

#[derive(Serialize, Deserialize)]
pub struct Planned {
    pub plan: ObjectName,
    pub files: Vec<ChangedFile>,
    pub total_files: usize,
    /// Changed paths whose content no checkpoint holds.
    pub left_out: Vec<String>,
}

/// Carries out a plan, or what is left of it. If that fails, it is taken back.
#[derive(Serialize, Deserialize)]
pub struct Restore {
    pub plan: ObjectName,
    /// Default: the workspace.
    pub folder: Option<PathBuf>,
}

/// Fills the workspace's managed folder with a copy of a work tree, and a clone of its repository.
#[derive(Serialize, Deserialize)]
pub struct CloneFrom {
    pub tree: PathBuf,
    /// The folder that holds the repository's objects, if the tree has one.
    pub git: Option<PathBuf>,
    /// Objects that this repository has on loan in its turn.
    pub borrowed: Option<PathBuf>,
    pub branch: String,
    pub sandbox: Option<Sandbox>,
}

/// Makes another session's checkpoints this one's too, at no cost in space.
#[derive(Serialize, Deserialize)]
pub struct ShareCheckpoints {
    pub from: PathBuf,
}
