//! The plain data that describes a workspace: its folders, environment and limits.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wharfd_protocol::Egress;

use crate::hidden::Hidden;

/// Describes a session's workspace. A pod's worker is sent this when a connection opens.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// The workspace folder. Its path contains no symlink.
    pub root: PathBuf,
    /// The top of the work tree and the git folder, if the repository extends beyond the workspace.
    pub repository: Option<(PathBuf, PathBuf)>,
    pub session_id: String,
    /// A private folder for the holder's socket, terminal output and temporary files.
    pub run_folder: PathBuf,
    /// The bare repository that stores the session's checkpoints.
    pub checkpoints: PathBuf,
    /// The folder through which sessions on the same source share checkpoints. A pod has none.
    #[serde(skip)]
    pub pool: Option<PathBuf>,
    /// For a clone, the folder of git objects that it shares with its source.
    pub borrowed: PathBuf,
    /// Where an outside agent keeps its state.
    pub agent_home: PathBuf,
    /// Additional paths that the session's programs may read.
    pub readable: Vec<PathBuf>,
    /// Additional paths that they may write. Only Wharf's own scripts have any.
    #[serde(skip)]
    pub writable: Vec<PathBuf>,
    /// `KEY=value` pairs for commands.
    pub env: Vec<String>,
    /// The names of the host's environment variables that commands get in addition to the usual
    /// ones.
    pub granted_env: Vec<String>,
    pub limits: Limits,
    /// True if the files may be applied to a source folder. It is never true in a pod.
    #[serde(skip)]
    pub is_clone: bool,
    /// Where the session's own `/tmp` and home are kept. If it is set, programs get namespaces wherever
    /// the kernel allows them. It is never set in a pod.
    #[serde(skip)]
    pub private_folder: Option<PathBuf>,
    /// The paths that the config grants to programs, where they see the machine's files and not their own.
    #[serde(skip)]
    pub granted_paths: Vec<PathBuf>,
    /// The folders of the user's own skills, which programs and `read_file` may read.
    #[serde(skip)]
    pub user_skills: Vec<PathBuf>,
    /// A pod can enforce neither of these two, so the host refuses a pod session that has one.
    #[serde(skip)]
    pub egress: Egress,
    #[serde(skip)]
    pub hidden: Hidden,
}

impl Settings {
    /// The top of the work tree that contains the workspace, or the workspace if there is none above it.
    pub fn top(&self) -> &Path {
        self.repository.as_ref().map_or(&self.root, |(tree, _)| tree)
    }

    /// The setting, if there is one, that only a holder with namespaces can enforce.
    pub fn strict_setting(&self) -> Option<&'static str> {
        let egress = (!self.egress.is_unrestricted()).then_some("egress");
        egress.or((!self.hidden.is_empty()).then_some("hide"))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The approximate maximum size of the text in one reply.
    pub result_bytes: usize,
    /// How much of a terminal's output is kept.
    pub scrollback_bytes: u64,
    /// How many commands and terminals may run at once.
    pub terminals: usize,
    /// The size of the largest file that a checkpoint stores.
    pub checkpoint_file_bytes: u64,
    /// The maximum number of files in a checkpoint.
    pub checkpoint_files: usize,
    /// The maximum size on disk of a session's checkpoints.
    pub checkpoint_bytes: u64,
    /// How long after a checkpoint the workspace stays watched, with its tree in memory.
    pub watch_seconds: u32,
    /// How long to wait for the lock on a pod's volume. A host that predates this field omits it,
    /// which reads as 0.
    pub lock_seconds: u32,
    #[serde(skip_serializing_if = "Resources::is_unlimited")]
    pub resources: Resources,
}

/// What all of a session's programs may use together.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    pub memory_bytes: Option<u64>,
    /// Threads count too.
    pub processes: Option<u32>,
    pub cpus: Option<f64>,
}

impl Resources {
    pub fn is_unlimited(&self) -> bool {
        *self == Self::default()
    }
}
