//! Syncing a clone's files to disk. A file that came back empty after a power cut would look like
//! the session's work, and an apply would then empty the source's file too.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::os::linux;

/// Up to this many files and folders are synced one by one. For more, one sync of the whole file
/// system is much faster, although it also waits for whatever other programs have written.
pub(crate) const MAX_SYNCED_SINGLY: usize = 64;

/// Syncs a folder, its contents and its parent. Nothing may be writing to the folder.
pub(crate) fn sync_tree(top: &Path) -> io::Result<()> {
    let paths = list_if_small(top);
    let opened = paths.map(|paths| {
        let paths = paths.iter().map(PathBuf::as_path).chain(top.parent());
        paths.map(File::open).collect::<io::Result<Vec<_>>>()
    });
    match opened {
        Some(Ok(files)) => files.iter().try_for_each(File::sync_all),
        // There are too many paths, or one of them cannot be opened even by its owner.
        _ => linux::sync_file_system(&File::open(top)?),
    }
}

/// Does the slow part of a later `sync_tree`.
pub(crate) fn sync_if_large(top: &Path) -> io::Result<()> {
    list_if_small(top).map_or_else(|| linux::sync_file_system(&File::open(top)?), |_| Ok(()))
}

/// Syncs these files and folders below `top`, and the folders that lead to them.
pub(crate) fn sync_paths(top: &Path, paths: &[PathBuf]) -> io::Result<()> {
    let paths: BTreeSet<_> = paths.iter().flat_map(|path| path.ancestors()).collect();
    if paths.len() > MAX_SYNCED_SINGLY {
        return linux::sync_file_system(&File::open(top)?);
    }
    // Failures to open are expected: a symlink is synced with its folder, and other paths may have
    // been deleted since the scan.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
    let opened = paths.iter().flat_map(|path| linux::open_without_links(&top.join(path), flags));
    opened.map(File::from).try_for_each(|file| file.sync_all())
}

/// `top` and the files and folders below it. `None` if there are too many, or a listing fails.
fn list_if_small(top: &Path) -> Option<Vec<PathBuf>> {
    let (mut paths, mut folders) = (vec![top.to_owned()], vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).ok()? {
            let entry = entry.ok().filter(|_| paths.len() < MAX_SYNCED_SINGLY)?;
            let kind = entry.file_type().ok()?;
            folders.extend(kind.is_dir().then(|| entry.path()));
            paths.extend((kind.is_dir() || kind.is_file()).then(|| entry.path()));
        }
    }
    Some(paths)
}
