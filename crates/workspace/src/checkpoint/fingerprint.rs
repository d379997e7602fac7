//! Hashes of what a clone's checkpoints leave out.
//!
//! A placeholder changes with a file's times, and differs in each copy of the file. The hash tells
//! an apply whether the content is still what the clone began with, or had at the last apply.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Mode, OFlags};
use sha1::{Digest, Sha1};
use wharfd_protocol::WorkspacePath;

use super::cache::Node;
use super::objects::{Id, Kind, Objects};
use super::plan::stat;
use super::revealed::{self, Revealed};
use super::tree::Entry;
use crate::fs::jail::Jail;
use crate::fs::walk::Walk;

/// Among the objects, so that a fork gets it with them.
const FOLDER: &str = "objects/fingerprints";

/// By the placeholder's id.
pub(super) fn read(objects: &Objects) -> Revealed {
    revealed::read_from(objects, FOLDER)
}

pub(super) fn record(objects: &Objects, fingerprints: &[(Id, Entry)]) -> io::Result<()> {
    revealed::record_in(objects, FOLDER, fingerprints)
}

/// Records all that a limit keeps out of a new clone's first checkpoint.
pub(super) fn record_all(jail: &Jail, objects: &Objects, root: &Node) -> io::Result<()> {
    let (known, mut found) = (read(objects), Vec::new());
    let mut folders = vec![(PathBuf::new(), root)];
    while let Some((folder, node)) = folders.pop() {
        for child in &node.children {
            let path = || folder.join(std::ffi::OsStr::from_bytes(&child.name));
            if child.entry.is_folder() {
                folders.push((path(), child));
            } else if child.entry.is_left_out() && !known.contains_key(&child.entry.id) {
                found.extend(of(jail, &path()).ok().map(|it| (child.entry.id, it)));
            }
        }
    }
    record(objects, &found)
}

/// For a file or link, this is the entry that a checkpoint would have. For a folder, it stands for
/// the files in it that are not ignored.
pub(super) fn of(jail: &Jail, path: &Path) -> io::Result<Entry> {
    let ((stat, folder), name) = (stat(jail, path)?, path.file_name().unwrap_or_default());
    let mut hasher = Sha1::new();
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => {
            let start = WorkspacePath(path.to_str().ok_or(io::ErrorKind::InvalidFilename)?.into());
            for file in Walk::new(jail, Some(start), None, None).map_err(io::Error::other)? {
                let entry = of(jail, &file)?;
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

/// Whether two fingerprints stand for the same content and executable bit.
pub(super) fn agree(one: Entry, other: Entry) -> bool {
    one.id == other.id && one.git_mode() == other.git_mode()
}
