//! What a session's commands may reach. `docs/security.md` gives the policy and its limits.

mod installed;
mod policy;
mod repository;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(crate) use self::policy::Policy;
pub use self::repository::find_repository;

/// What a kernel with a sandbox can confine besides files.
#[derive(Debug, Clone, Copy)]
pub struct Abilities {
    /// Signals and abstract sockets: Linux 6.12.
    pub signals: bool,
    /// Sockets that have a path: Linux 7.1.
    pub sockets: bool,
}

/// `None` if this kernel has no usable sandbox.
pub fn sandbox_abilities() -> Option<Abilities> {
    crate::linux::abilities()
}

/// The host's part of a session's sandbox.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sandbox {
    pub read_only: bool,
    pub network: bool,
    /// Whether the folders on the session's own `PATH` may be read, as those on the host's may.
    pub trusts_path: bool,
    /// More that may be read, and that may be written. A path with a link in it grants nothing.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The folder for its principal's package caches.
    pub caches: PathBuf,
    /// The host's own files, which no grant opens.
    pub private: Vec<PathBuf>,
    /// The folders that any session has as its workspace.
    pub workspaces: Vec<PathBuf>,
}

/// A sandbox worked out in full: only what is listed is allowed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Rules {
    /// A path with a link in it grants nothing.
    pub paths: Vec<(PathBuf, Grant)>,
    pub network: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Grant {
    /// The names in a folder.
    List,
    Read,
    Write,
}
