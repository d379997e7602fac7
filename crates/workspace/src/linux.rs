//! Every call that only Linux has. A port starts here.

mod confine;
mod processes;

use std::io::IoSliceMut;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::ReadWriteFlags;

pub(crate) use self::confine::{Confiner, abilities, scope_signals};
pub use self::processes::reap_inherited;
pub(crate) use self::processes::{
    OWN_PROGRAM, become_holder, die_with_parent, is_alone, kill_tree, short_path,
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

/// A regular file of up to `most` bytes with no link in its path, if the disk need not be asked.
pub(crate) fn read_without_waiting(path: &Path, most: usize) -> Option<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::CACHED;
    let file = rustix::fs::openat2(CWD, path, flags, Mode::empty(), resolve).ok()?;
    let stat = rustix::fs::fstat(&file).ok()?;
    let is_regular = FileType::from_raw_mode(stat.st_mode).is_file();
    let size = usize::try_from(stat.st_size).ok().filter(|size| is_regular && *size <= most)?;
    // The spare byte shows a file that is longer than it says.
    let mut bytes = vec![0; size + 1];
    let buffers = &mut [IoSliceMut::new(&mut bytes)];
    let read = rustix::io::preadv2(&file, buffers, 0, ReadWriteFlags::NOWAIT).ok()?;
    bytes.pop();
    (read == size).then_some(bytes)
}
