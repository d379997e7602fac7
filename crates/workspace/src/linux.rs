//! Every call that only Linux has. A port starts here.

mod confine;
mod processes;

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

pub(crate) use self::confine::{Confiner, abilities, scope_signals};
pub use self::processes::reap_inherited;
pub(crate) use self::processes::{
    OWN_PROGRAM, Tree, adopt_orphans, die_with_parent, is_alone, kill_tree, short_path,
};

/// Fails if any part of `path` is a link.
pub(crate) fn open_without_links(path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    rustix::fs::openat2(
        CWD,
        path,
        flags | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    )
}
