//! The plain data that describes a workspace: its folders, environment and limits.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Describes a session's workspace. A pod's worker is sent this when a connection opens.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// The folder, with no link in its path.
    pub root: PathBuf,
    /// The work tree and git's own folder, for a repository that reaches beyond the workspace.
    pub repository: Option<(PathBuf, PathBuf)>,
    pub session_id: String,
    /// A private folder for what commands need beside the workspace.
    pub run_folder: PathBuf,
    /// Its repository of checkpoints.
    pub checkpoints: PathBuf,
    /// For a clone, the objects that it has from its source.
    pub borrowed: PathBuf,
    /// Where an outside agent keeps its state.
    pub agent_home: PathBuf,
    /// More that its programs may read.
    pub readable: Vec<PathBuf>,
    /// `KEY=value` pairs for commands.
    pub env: Vec<String>,
    /// The host's variables that commands get beyond the usual ones.
    pub granted_env: Vec<String>,
    pub limits: Limits,
    /// Whether its files may be applied to a source folder. A pod's never are.
    #[serde(skip)]
    pub is_clone: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// About how much text one reply may hold.
    pub result_bytes: usize,
    /// How much of a terminal's output is kept.
    pub scrollback_bytes: u64,
    /// How many commands and terminals may run at once.
    pub terminals: usize,
    /// The largest file that a checkpoint holds, how many it holds, and the size of them all.
    pub checkpoint_file_bytes: u64,
    pub checkpoint_files: usize,
    pub checkpoint_bytes: u64,
    /// How long to wait for a lock on a pod's files. A host that predates it sends none, read as 0.
    pub lock_seconds: u32,
}
