//! Hashing the content of a file or folder of any size, without storing it.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{FileType, Mode, OFlags};
use sha1::{Digest, Sha1};
use wharfd_protocol::WorkspacePath;

use super::read::lstat;
use crate::checkpoint::storage::tree::Entry;
use crate::checkpoint::storage::{Id, Kind};
use crate::fs::jail::Jail;
use crate::fs::walk::Walk;

/// For a file or symlink, returns the entry that a checkpoint would have. For a folder, the id is a
/// hash of the files in it that are not ignored.
pub(crate) fn content_hash(jail: &Jail, path: &Path) -> io::Result<Entry> {
    let ((stat, folder), name) = (lstat(jail, path)?, path.file_name().unwrap_or_default());
    let mut hasher = Sha1::new();
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => {
            let start = WorkspacePath(path.to_str().ok_or(io::ErrorKind::InvalidFilename)?.into());
            for file in Walk::new(jail, Some(start), None, None).map_err(io::Error::other)? {
                let entry = content_hash(jail, &file)?;
                hasher.update([file.as_os_str().as_bytes(), &[0], &entry.id.0].concat());
                hasher.update(entry.git_mode().to_be_bytes());
            }
        }
        FileType::Symlink => {
            let target = folder.read_link_contents(name)?;
            hasher.update(Kind::Blob.header(target.as_os_str().len()));
            hasher.update(target.as_os_str().as_bytes());
        }
        FileType::RegularFile => {
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(rustix::fs::openat(folder, name, flags, Mode::empty())?);
            let size = stat.st_size.unsigned_abs();
            hasher.update(Kind::Blob.header(size as usize));
            let (mut file, mut buffer) = (file.take(size), vec![0; 1 << 16]);
            while !jail.abandoned.is_cancelled() {
                match file.read(&mut buffer)? {
                    0 => break,
                    read => hasher.update(&buffer[..read]),
                }
            }
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    }
    if jail.abandoned.is_cancelled() {
        return Err(io::ErrorKind::Interrupted.into());
    }
    Ok(Entry::new(stat.st_mode, Id(hasher.finalize().into())))
}

/// Whether two entries have the same content and executable bit.
pub(crate) fn same_content(one: Entry, other: Entry) -> bool {
    one.id == other.id && one.git_mode() == other.git_mode()
}
