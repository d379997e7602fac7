//! Opening, reading and syncing files with calls that POSIX lacks.

use std::io::IoSliceMut;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::{Errno, ReadWriteFlags};

/// Fails if any component of `path` is a symlink.
pub(crate) fn open_without_links(path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// Flushes to disk everything written to the file system that contains `file`.
#[allow(
    unsafe_code,
    reason = "the tests inject disk faults through LD_PRELOAD, which needs a libc call"
)]
pub(crate) fn sync_file_system(file: &impl AsRawFd) -> std::io::Result<()> {
    // SAFETY: the call takes a descriptor, which stays open, and no pointer.
    match unsafe { libc::syncfs(file.as_raw_fd()) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}

/// Whether `folder` is on a local file system. On others, such as NFS and FUSE, even opening a
/// cached file may wait for a server, and the kernel does not hear of every change.
pub(crate) fn is_local(folder: impl AsFd) -> bool {
    const EXT4: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const ZFS: u32 = 0x2fc1_2fc1;
    const F2FS: u32 = 0xf2f5_2010;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794c_7630;
    let kind = rustix::fs::fstatfs(folder).map(|stat| stat.f_type as u32);
    matches!(kind, Ok(EXT4 | XFS | BTRFS | ZFS | F2FS | TMPFS | OVERLAY))
}

/// Opens `path` below `root`, without following a symlink or crossing a mount. Fails with
/// `WOULDBLOCK` if that needs disk I/O, or if `root` cannot be opened.
pub(crate) fn open_without_waiting(root: &Path, path: &Path) -> rustix::io::Result<OwnedFd> {
    let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::CACHED;
    let root = openat2(CWD, root, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), resolve);
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let below = resolve | ResolveFlags::BENEATH | ResolveFlags::NO_XDEV;
    openat2(root.map_err(|_| Errno::WOULDBLOCK)?, path, flags, Mode::empty(), below)
}

/// Reads a whole regular file of up to `max_bytes`, if it is in the page cache.
pub(crate) fn read_without_waiting(file: OwnedFd, max_bytes: usize) -> Option<Vec<u8>> {
    let stat = rustix::fs::fstat(&file).ok()?;
    let is_regular = FileType::from_raw_mode(stat.st_mode).is_file();
    let size =
        usize::try_from(stat.st_size).ok().filter(|size| is_regular && *size <= max_bytes)?;
    // The extra byte detects a file that is longer than its reported size.
    let mut bytes = vec![0; size + 1];
    let buffers = &mut [IoSliceMut::new(&mut bytes)];
    let read = rustix::io::preadv2(&file, buffers, 0, ReadWriteFlags::NOWAIT).ok()?;
    bytes.pop();
    (read == size).then_some(bytes)
}
