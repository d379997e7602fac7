//! Requests about checkpoints, diffs and restores.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use wharfd_protocol::tools::ChangedFile;
use wharfd_protocol::{Changes, Head, WorkspacePath};

use super::{Operation, Reply, Request};

/// The id of a tree or a plan in the session's repository, in hexadecimal.
pub type ObjectName = String;

/// Records the workspace as it is. The reply is its tree.
#[derive(Clone, Serialize, Deserialize)]
pub enum Checkpoint {
    Whole,
    /// Looks only at these paths of a file tool, and takes the rest to be as it was. The files that
    /// it names are held even if they are ignored.
    Paths(Vec<WorkspacePath>),
    /// The outcome of this plan, which has been carried out.
    Plan(ObjectName),
    /// The first of a fresh clone. It holds the ignored files that were copied, and syncs the clone.
    Everything,
    /// Looks only at the paths that another session, with these checkpoints, is writing in `folder`.
    /// A pod has no neighbours, so no worker is sent this.
    OfNeighbour {
        folder: PathBuf,
        checkpoints: PathBuf,
        scope: Box<Checkpoint>,
    },
}

/// Lists the paths that have changed since the latest checkpoint, and stores nothing. The reply is
/// `None` if they are not known, or too many.
///
/// It travels as a `Diff`, because a pod's worker hangs up on a kind of request that it does not know.
/// An older worker ignores the fields.
#[derive(Default, Serialize, Deserialize)]
pub struct ListUnrecorded {
    /// If the latest stored checkpoint is not this one, the reply is `None`.
    pub since: Option<ObjectName>,
    /// Leaves out what this catch-up would record.
    pub after: Option<CatchUp>,
}

impl From<ListUnrecorded> for Request {
    fn from(request: ListUnrecorded) -> Self {
        Self::Diff(Diff { unrecorded: true, unrecorded_options: Some(request), ..Diff::default() })
    }
}

impl Operation for ListUnrecorded {
    type Output = Option<Vec<String>>;

    fn output(reply: Reply) -> Option<Self::Output> {
        Diff::output(reply).map(|page| page.unrecorded)
    }
}

/// Makes the next whole checkpoint look at every path, and not only at those that the watcher has
/// reported. It travels as a `Diff` too. An older worker has no watcher, and answers with an empty diff.
pub struct Rescan;

impl From<Rescan> for Request {
    fn from(_: Rescan) -> Self {
        Self::Diff(Diff { rescan: true, ..Diff::default() })
    }
}

impl Operation for Rescan {
    type Output = ();

    fn output(reply: Reply) -> Option<()> {
        Diff::output(reply).map(drop)
    }
}

/// Stores and watches the files of a workspace that has no checkpoint yet, so that its first is quick. It
/// travels as a `Diff` too, and so an older worker does nothing.
pub struct PrepareCheckpoint;

impl From<PrepareCheckpoint> for Request {
    fn from(_: PrepareCheckpoint) -> Self {
        Self::Diff(Diff { prepare: true, ..Diff::default() })
    }
}

impl Operation for PrepareCheckpoint {
    type Output = ();

    fn output(reply: Reply) -> Option<()> {
        Diff::output(reply).map(drop)
    }
}

/// Takes the checkpoint that failed ones should have been. It looks at each path, where `.` is the
/// whole workspace, and records only what has not changed since that path's time.
///
/// It travels as a `Diff` too. The reply is `None` if the latest checkpoint is not known, or a pod's
/// worker is too old for this.
#[derive(Serialize, Deserialize)]
pub struct CatchUp(pub Vec<(WorkspacePath, SystemTime)>);

#[derive(Serialize, Deserialize)]
pub struct CaughtUp {
    pub tree: ObjectName,
    /// The paths that have changed since, up to 200. The tree has them as they were before.
    pub disputed: Vec<String>,
}

impl From<CatchUp> for Request {
    fn from(request: CatchUp) -> Self {
        Self::Diff(Diff { catch_up: Some(request), ..Diff::default() })
    }
}

impl Operation for CatchUp {
    type Output = Option<CaughtUp>;

    fn output(reply: Reply) -> Option<Self::Output> {
        Diff::output(reply).map(|page| page.caught_up)
    }
}

/// Stops holding the ignored files that a file tool named and then left unchanged. The reply says
/// whether that changes the next checkpoint. Like `ListUnrecorded`, it travels as a `Diff`.
#[derive(Serialize, Deserialize)]
pub struct ForgetIgnored {
    pub paths: Vec<WorkspacePath>,
    /// The checkpoint from before the tool named them. What that one holds stays held.
    pub earlier: Option<ObjectName>,
}

impl From<ForgetIgnored> for Request {
    fn from(request: ForgetIgnored) -> Self {
        Self::Diff(Diff { forget_ignored: Some(request), ..Diff::default() })
    }
}

impl Operation for ForgetIgnored {
    type Output = bool;

    fn output(reply: Reply) -> Option<Self::Output> {
        Diff::output(reply).map(|page| page.forgotten)
    }
}

/// Counts the changes that spans add up to. Like `ListUnrecorded`, it travels as a `Diff`. The reply is
/// `None` if `after` is not the latest count, or a pod's worker is too old for this.
#[derive(Serialize, Deserialize)]
pub struct Count {
    pub spans: Vec<Span>,
    /// The digest of the count that these spans add to, if they are not all of them.
    pub after: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Counted {
    pub changes: Changes,
    pub digest: String,
    pub head: Option<Head>,
}

impl From<Count> for Request {
    fn from(request: Count) -> Self {
        Self::Diff(Diff { count: Some(request), ..Diff::default() })
    }
}

impl Operation for Count {
    type Output = Option<Counted>;

    fn output(reply: Reply) -> Option<Self::Output> {
        Diff::output(reply).map(|page| page.counted)
    }
}

/// From one checkpoint to a later one.
pub type Span = (ObjectName, ObjectName);

/// A page of the patch that these spans add up to.
#[derive(Default, Serialize, Deserialize)]
pub struct Diff {
    pub spans: Vec<Span>,
    pub path: Option<WorkspacePath>,
    /// The file at which the page starts, and the byte in its part of the patch.
    pub position: (usize, usize),
    /// Whether to leave binary files' content out. An older worker includes it anyway.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub text_only: bool,
    /// Likewise, for the content of all files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub names_only: bool,
    /// Set by `ListUnrecorded`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unrecorded: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unrecorded_options: Option<ListUnrecorded>,
    /// Set by `Rescan`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rescan: bool,
    /// Set by `PrepareCheckpoint`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prepare: bool,
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "release")]
    pub forget_ignored: Option<ForgetIgnored>,
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "make_up")]
    pub catch_up: Option<CatchUp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<Count>,
    /// If set, the patch is of what this plan would write. It is never set in a pod.
    #[serde(skip)]
    pub plan: Option<ObjectName>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct DiffPage {
    /// Those whose part of the patch starts on this page.
    pub files: Vec<ChangedFile>,
    pub total_files: usize,
    pub patch: String,
    pub next: Option<(usize, usize)>,
    pub left_out: Vec<String>,
    /// The reply to `ForgetIgnored`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not", rename = "released")]
    pub forgotten: bool,
    /// The reply to `ListUnrecorded`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unrecorded: Option<Vec<String>>,
    /// The reply to `CatchUp`.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "made_up")]
    pub caught_up: Option<CaughtUp>,
    /// The reply to `Count`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counted: Option<Counted>,
}

/// Works out what to write, and changes nothing. It fails with the paths that are in conflict.
#[derive(Serialize, Deserialize)]
pub enum MakePlan {
    /// Takes these spans back.
    Undo(Vec<Span>),
    Merge(Merge),
}

/// Makes a clone's changes in a folder that may have had others meanwhile. It also fails if it would leave
/// out a change that checkpoints do not hold.
#[derive(Default, Serialize, Deserialize)]
pub struct Merge {
    /// From the clone's base to its latest checkpoint.
    pub span: Span,
    pub into: PathBuf,
    /// What has been merged already: from the base as it was then, to the checkpoint that was merged.
    pub earlier: Option<Span>,
    /// If set, only the changes at or below these paths.
    pub only: Option<Vec<WorkspacePath>>,
}

#[derive(Serialize, Deserialize)]
pub struct Planned {
    pub plan: ObjectName,
    /// Where the next merge is to start, if not at the span's end: that tree without what stays behind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<ObjectName>,
    pub files: Vec<ChangedFile>,
    pub total_files: usize,
    /// Changed paths whose content no checkpoint holds.
    pub left_out: Vec<String>,
    /// The paths whose changes were merged earlier, and have since been taken back in the folder.
    #[serde(skip)]
    pub discarded: Vec<String>,
}

/// Carries out a plan, or what is left of it. If that fails, it is taken back. In another folder it
/// merges what has been edited since the plan was made; in the workspace that is a conflict.
#[derive(Serialize, Deserialize)]
pub struct Restore {
    pub plan: ObjectName,
    /// Default: the workspace.
    pub folder: Option<PathBuf>,
}

/// Makes another session's checkpoints this one's too, at no cost in space.
#[derive(Serialize, Deserialize)]
pub struct ShareCheckpoints {
    pub from: PathBuf,
}
