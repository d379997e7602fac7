//! Sandbox rules in the form that the kernel enforces, and what a kernel is able to enforce.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What a kernel that supports the sandbox can confine in addition to files.
#[derive(Debug, Clone, Copy)]
pub struct Abilities {
    /// Signals and abstract sockets. Needs Linux 6.12.
    pub signals: bool,
    /// Unix sockets that have a path. Needs Linux 7.1.
    pub sockets: bool,
}

/// The complete rules for one program. Anything that is not listed is denied.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Rules {
    /// A path that contains a symlink grants nothing.
    pub paths: Vec<(PathBuf, Grant)>,
    pub network: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Grant {
    /// Allows listing a folder, but not reading its files.
    List,
    Read,
    Write,
}
