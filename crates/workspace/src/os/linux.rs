//! Every call that only Linux has. A port starts here.

mod confine;
mod inheritance;
mod processes;

use std::io::IoSliceMut;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::{Errno, ReadWriteFlags};

pub(crate) use self::confine::{Confiner, abilities, scope_signals};
pub use self::inheritance::{close_inherited_descriptors, reset_signals};
pub use self::processes::reap_inherited;
pub(crate) use self::processes::{
    OWN_PROGRAM, become_holder, die_with_parent, is_alone, kill_tree, short_path, started_with,
};

/// Fails if any part of `path` is a link.
pub(crate) fn open_without_links(path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// Makes durable all that has been written to the file system that holds this file.
#[allow(unsafe_code, reason = "the tests' preloaded disk sees only the C library's calls")]
pub(crate) fn sync_file_system(file: &impl AsRawFd) -> std::io::Result<()> {
    // SAFETY: the call takes a descriptor, which stays open, and no pointer.
    match unsafe { libc::syncfs(file.as_raw_fd()) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}

/// Whether its file system is the kernel's own. On others, such as NFS and FUSE, even opening a file
/// that is in memory may wait for a server.
pub(crate) fn is_local(folder: impl AsFd) -> bool {
    const EXT4: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794c_7630;
    let kind = rustix::fs::fstatfs(folder).map(|stat| stat.f_type as u32);
    matches!(kind, Ok(EXT4 | XFS | BTRFS | TMPFS | OVERLAY))
}

/// Opens `path` below `root`, on the same mount and through no link. `WOULDBLOCK` if the disk would
/// have to be asked, or `root` cannot be opened.
pub(crate) fn open_without_waiting(root: &Path, path: &Path) -> rustix::io::Result<OwnedFd> {
    let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::CACHED;
    let root = openat2(CWD, root, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), resolve);
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let below = resolve | ResolveFlags::BENEATH | ResolveFlags::NO_XDEV;
    openat2(root.map_err(|_| Errno::WOULDBLOCK)?, path, flags, Mode::empty(), below)
}

/// All of a regular file of up to `most` bytes, if the kernel has it in memory.
pub(crate) fn read_without_waiting(file: OwnedFd, most: usize) -> Option<Vec<u8>> {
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
