//! Sandbox rules in the form that the kernel enforces, and what a kernel is able to enforce.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What a kernel's Landlock can confine in addition to files.
#[derive(Debug, Clone, Copy)]
pub struct Landlock {
    /// Signals and abstract sockets. Needs Linux 6.12.
    pub scopes: bool,
    /// Unix sockets that have a path. Needs Linux 7.1.
    pub sockets: bool,
}

/// The complete rules for one program. Anything that is not listed is denied.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rules {
    /// The rules for Landlock. A path that contains a symlink grants nothing.
    pub paths: Vec<(PathBuf, Grant)>,
    pub network: bool,
    /// Everything that the program's file system contains, parents first. This is sent only to a
    /// holder that has namespaces, because any other would ignore it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mounts: Option<Vec<Mount>>,
    /// Set if the program is in a network namespace, and may use only the sockets that it confines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_own_network: bool,
    /// Set if the program must not get around a [`Mount::Mask`], as it could with a user namespace.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_masks: bool,
    /// Set if the program must not start a process outside its cgroup.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_cgroup: bool,
}

impl Rules {
    /// Whether the program may read this file, whose path contains no symlink.
    pub fn grants(&self, file: &Path) -> bool {
        self.paths.iter().any(|(path, grant)| *grant != Grant::List && file.starts_with(path))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Grant {
    /// Allows listing a folder, but not reading its files.
    List,
    Read,
    Write,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mount {
    /// Shows `source` at `at`. A source that is missing, or has a symlink in its path, is left out.
    Bind {
        at: PathBuf,
        source: PathBuf,
        writable: bool,
    },
    Symlink {
        at: PathBuf,
        target: PathBuf,
    },
    /// A read-only folder that contains only the mounts below it.
    Folder {
        at: PathBuf,
    },
    /// Covers whatever the view has at `at` with an empty folder, or a file that cannot be opened.
    Mask {
        at: PathBuf,
    },
}

impl Mount {
    pub fn at(&self) -> &Path {
        match self {
            Self::Bind { at, .. }
            | Self::Symlink { at, .. }
            | Self::Folder { at }
            | Self::Mask { at } => at,
        }
    }
}

/// The folders that a holder with namespaces keeps in memory for its programs. They exist only in the
/// holder's mount namespace.
pub(crate) struct MemoryFolders(pub PathBuf);

impl MemoryFolders {
    pub fn in_run_folder(run_folder: &Path) -> Self {
        Self(run_folder.join("memory"))
    }

    /// The programs' `/`.
    pub fn root(&self) -> PathBuf {
        self.0.join("root")
    }

    /// The programs' `/dev/shm`.
    pub fn shared_memory(&self) -> PathBuf {
        self.0.join("shm")
    }

    /// The programs' `/run`.
    pub fn run(&self) -> PathBuf {
        self.0.join("run")
    }
}
