//! What the kernel is asked to enforce, and what it is able to.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What a kernel with a sandbox can confine besides files.
#[derive(Debug, Clone, Copy)]
pub struct Abilities {
    /// Signals and abstract sockets: Linux 6.12.
    pub signals: bool,
    /// Sockets that have a path: Linux 7.1.
    pub sockets: bool,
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
