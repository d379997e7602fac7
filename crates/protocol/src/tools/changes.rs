//! Showing, rewinding and applying a session's changes to its files.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::{TurnId, WorkspacePath};
use crate::log::AgentConversation;
use crate::tool::{ToolOutput, more, with_notes};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionDiff {
    /// Default: the whole session.
    pub turn_id: Option<TurnId>,
    /// With turn_id: all that a rewind to it would undo.
    pub onwards: Option<bool>,
    /// Leave binary files' content out.
    pub text_only: Option<bool>,
    /// Leave all content out.
    pub names_only: Option<bool>,
    /// Or only the change in this checkpoint entry.
    pub seq: Option<u64>,
    /// Only this file or folder.
    pub path: Option<WorkspacePath>,
    /// Show what session_apply would do now.
    pub pending: Option<bool>,
    /// A page's next_cursor.
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Changed {
    /// The files whose part of the patch starts on this page.
    pub files: Vec<ChangedFile>,
    pub total_files: usize,
    /// Join the pages to get a patch that git apply accepts.
    pub patch: String,
    /// Identifies the session's files and HEAD. session_apply and session_land can insist on it.
    #[serde(default)]
    pub revision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    /// Changed paths that checkpoints leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// Why changes may be missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_error: Option<String>,
    /// The text shows the revision only if it can be used.
    #[serde(skip)]
    pub is_clone: bool,
}

impl ToolOutput for Changed {
    fn text(&self) -> Option<String> {
        let count = format!("Files changed: {}", self.total_files);
        let revision = self.is_clone.then(|| format!("revision: {}", self.revision));
        let (left_out, gap) = (left_out(&self.left_out), self.checkpoint_error.clone());
        with_notes(&self.patch, [Some(count), revision, left_out, gap, more(&self.next_cursor)])
    }
}

fn left_out(paths: &[String]) -> Option<String> {
    (!paths.is_empty())
        .then(|| format!("Left out as ignored, too large or unreadable: {}", paths.join(", ")))
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    pub status: FileStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionApply {
    /// Only these files or folders.
    pub paths: Option<Vec<WorkspacePath>>,
    /// Insist on a check that has passed on these files.
    pub require_check: Option<bool>,
    /// Insist on this session_diff revision.
    pub revision: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionRewind {
    /// The first turn to undo, or an undo_turn_id.
    pub turn_id: TurnId,
    /// Insist on this session_diff revision.
    pub revision: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Restored {
    /// The first 200 files, and what was done to each.
    pub files: Vec<ChangedFile>,
    pub total_files: usize,
    /// Changed paths that checkpoints leave out. They were not touched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Rewound {
    /// Rewind to this id to undo the rewind.
    pub undo_turn_id: TurnId,
    #[serde(flatten)]
    pub restored: Restored,
    /// Why some changes may not have been undone, or why the rewind is not recorded yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_error: Option<String>,
    /// For an outside agent: how it gets the conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<AgentConversation>,
}

impl ToolOutput for Rewound {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    pub source: PathBuf,
    #[serde(flatten)]
    pub restored: Restored,
    /// Why no file was changed, or why some of the session's changes are not in the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl ToolOutput for Applied {}
