//! Reading what is at one path, without following any symlink.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use cap_std::fs::Dir;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};

use crate::checkpoint::storage::tree::Entry;
use crate::checkpoint::storage::{Id, Kind};
use crate::fs::jail::Jail;

pub(crate) enum OnDisk {
    Nothing,
    /// The path cannot be reached, usually because one of its ancestors is a file or a symlink.
    Blocked,
    /// The entry and its content. It is a placeholder if the content cannot be read.
    Entry(Entry, Vec<u8>),
}

/// Opens the folder that contains `path`.
pub(crate) fn open_parent(jail: &Jail, path: &Path) -> io::Result<Dir> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    path.parent().into_iter().flatten().try_fold(jail.dir.try_clone()?, |folder, name| {
        Ok(Dir::from(rustix::fs::openat(&folder, name, flags, Mode::empty())?))
    })
}

/// The metadata of `path`, and the folder that contains it.
pub(crate) fn lstat(jail: &Jail, path: &Path) -> io::Result<(Stat, Dir)> {
    let (folder, name) = (open_parent(jail, path)?, path.file_name().unwrap_or_default());
    Ok((rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?, folder))
}

pub(crate) fn read_entry(jail: &Jail, path: &Path) -> OnDisk {
    let name = path.file_name().unwrap_or_default();
    let (stat, folder) = match lstat(jail, path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return OnDisk::Nothing,
        Err(_) => return OnDisk::Blocked,
        Ok(found) => found,
    };
    let bytes = match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => {
            return OnDisk::Entry(Entry::new(stat.st_mode, Id::default()), Vec::new());
        }
        FileType::RegularFile | FileType::Symlink => {
            read_content(folder.as_fd(), name, &stat, jail.settings.limits.checkpoint_file_bytes)
        }
        _ => None,
    };
    match bytes {
        Some(bytes) => OnDisk::Entry(Entry::new(stat.st_mode, Id::of(Kind::Blob, &bytes)), bytes),
        None => OnDisk::Entry(Entry::skipped(0), Vec::new()),
    }
}

/// A file's bytes or a symlink's target. `None` if it is unreadable, or a file of more than `max`
/// bytes.
pub(crate) fn read_content(
    parent: BorrowedFd,
    name: &OsStr,
    stat: &Stat,
    max: u64,
) -> Option<Vec<u8>> {
    if FileType::from_raw_mode(stat.st_mode).is_symlink() {
        return Some(rustix::fs::readlinkat(parent, name, Vec::new()).ok()?.into_bytes());
    }
    let size = u64::try_from(stat.st_size).ok().filter(|size| *size <= max)?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(parent, name, flags, Mode::empty()).ok()?);
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(max + 1).read_to_end(&mut bytes).ok().filter(|read| *read as u64 <= max)?;
    Some(bytes)
}
