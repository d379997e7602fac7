//! The first line of a log: its format version and what is fixed when a session is created.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wharfd_protocol::{ApprovalMode, Egress, Idempotency, PathPattern, SessionId, SessionName};

use crate::error::{Error, Result};

/// The latest format version. Version 2 is version 1 with rules that an earlier host would ignore, and is
/// used only for a session that has such rules.
pub const FORMAT_VERSION: u32 = 2;
/// The `owner` of the sessions that are opened with the host's own token.
pub const HOST_OWNER: &str = "owner";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The format version.
    pub wharf_log: u32,
    pub session_id: SessionId,
    pub name: SessionName,
    pub owner: String,
    /// The owner's role when the session was created, which sets its quotas. The host's owner has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    pub created_at: Timestamp,
    pub workspace: Place,
    /// The work tree and git's own folder, for a repository that reaches beyond the workspace. They
    /// are recorded at creation, because commands can later change where `.git` points.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<(PathBuf, PathBuf)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The outside agent that runs the session's turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// The cost at which a turn of the built-in agent ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cost: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalMode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency: Option<Idempotency>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<Origin>,
    /// The lists of the project file and of `session_new`. The config's list is not recorded.
    #[serde(default, skip_serializing_if = "Egress::is_unrestricted")]
    pub egress: Egress,
    /// These start from the top of the work tree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hide: Vec<PathPattern>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The ignored paths that a clone or fork gets, from the top of the work tree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<PathPattern>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<SetupCommand>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<ProjectCommand>,
    /// What the session was opened without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectCommand {
    pub command: String,
    /// False if it comes from a project file. It then runs only in the sandbox.
    pub is_callers: bool,
    /// The folder to run it in, relative to the workspace. That of a project file may be above it.
    #[serde(default)]
    pub folder: PathBuf,
}

impl ProjectCommand {
    pub fn of_caller(command: String) -> Self {
        Self { command, is_callers: true, folder: PathBuf::new() }
    }

    pub fn runs_above_workspace(&self) -> bool {
        self.folder.file_name().is_none() && self.folder.parent().is_some()
    }

    /// The text for a shell that starts in the workspace.
    pub fn shell_text(&self) -> String {
        match self.runs_above_workspace() {
            true => format!("cd {} || exit\n{}", self.folder.display(), self.command),
            false => self.command.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SetupCommand {
    #[serde(flatten)]
    pub line: ProjectCommand,
    /// False if the session only keeps it for its forks.
    pub runs: bool,
}

/// Where in its source's history a clone began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CloneStart {
    /// The folder that has the objects and refs of the source's repository.
    pub git: PathBuf,
    /// The clone's own branch.
    pub branch: String,
    /// The full name of the source's branch, if the clone came from one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    pub commit: String,
    /// The clone's first files, as a tree in its repository: the commit's, and the user's uncommitted work.
    pub files: String,
    /// In a fork from an earlier turn, git's ranges of the parent's commits since, whose work it lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_commits: Vec<String>,
}

/// Where a workspace is. A managed workspace has no path here, so that the home can be moved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Place {
    Folder {
        path: PathBuf,
    },
    Scratch,
    /// A managed copy of `source`. If `source` was inside a repository's work tree, the whole tree
    /// was copied and the workspace is `subfolder` of the copy. `base` is the clone's first checkpoint.
    Clone {
        source: PathBuf,
        subfolder: PathBuf,
        base: String,
        /// Absent if the source had no commit, or an earlier version of Wharf made the clone.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        start: Option<Box<CloneStart>>,
    },
    /// A volume in the cluster, and a pod that is made from this template whenever the volume is in use.
    Pod {
        template: String,
    },
}

impl Place {
    pub fn template(&self) -> Option<&str> {
        if let Self::Pod { template } = self { Some(template) } else { None }
    }

    pub fn base(&self) -> Option<&str> {
        if let Self::Clone { base, .. } = self { Some(base) } else { None }
    }

    pub fn source(&self) -> Option<&Path> {
        if let Self::Clone { source, .. } = self { Some(source) } else { None }
    }

    /// What sessions are grouped by: the source, the folder or the template. `Store::count` agrees.
    pub fn repository(&self) -> &Path {
        match self {
            Self::Folder { path } | Self::Clone { source: path, .. } => path,
            Self::Pod { template } => Path::new(template),
            Self::Scratch => Path::new(""),
        }
    }

    /// The top of the work tree that a clone's source is in.
    pub fn source_top(&self) -> Option<&Path> {
        let Self::Clone { source, subfolder, .. } = self else { return None };
        source.ancestors().nth(subfolder.iter().count())
    }

    pub fn start(&self) -> Option<&CloneStart> {
        if let Self::Clone { start, .. } = self { start.as_deref() } else { None }
    }

    pub fn set_start(&mut self, new: Option<CloneStart>) {
        if let Self::Clone { start, .. } = self {
            *start = new.map(Box::new);
        }
    }

    pub fn set_base(&mut self, tree: String) {
        if let Self::Clone { base, .. } = self {
            *base = tree;
        }
    }
}

/// A fork's log begins with its parent's entries, up to the one numbered `through`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub session_id: SessionId,
    pub through: u64,
    /// True if the fork's outside agent can reach the conversations of its parent's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_agent_state: bool,
}

impl Header {
    pub(crate) fn parse(line: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            wharf_log: u32,
        }
        let damaged = |error| Error::Unreadable(format!("its first line is damaged ({error})"));
        let Versioned { wharf_log } = serde_json::from_slice(line).map_err(damaged)?;
        if wharf_log > FORMAT_VERSION {
            return Err(Error::Unreadable(format!(
                "its format version is {wharf_log} and this Wharf reads up to {FORMAT_VERSION}: \
                 upgrade Wharf"
            )));
        }
        serde_json::from_slice(line).map_err(damaged)
    }
}
