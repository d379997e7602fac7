//! Making a clone's files outlast a power cut. One that came back empty would be taken for the
//! session's work, and an apply would empty the source's too.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::os::linux;

/// Up to this many files and folders are synced one by one. One sync of the whole file system is far
/// quicker for more, but it also waits for whatever other programs have written.
const MOST_SYNCED_SINGLY: usize = 64;

/// Syncs a folder, all that is in it, and its name in its parent. Nothing may be writing to it.
pub(crate) fn sync_tree(top: &Path) -> io::Result<()> {
    let paths = few_paths(top);
    let opened = paths.map(|paths| {
        let paths = paths.iter().map(PathBuf::as_path).chain(top.parent());
        paths.map(File::open).collect::<io::Result<Vec<_>>>()
    });
    match opened {
        Some(Ok(files)) => files.iter().try_for_each(File::sync_all),
        // There are many, or one is closed even to its owner.
        _ => linux::sync_file_system(&File::open(top)?),
    }
}

/// Syncs these files and folders below `top`, and the folders that lead to them.
pub(super) fn sync_paths(top: &Path, paths: &[PathBuf]) -> io::Result<()> {
    let paths: BTreeSet<_> = paths.iter().flat_map(|path| path.ancestors()).collect();
    if paths.len() > MOST_SYNCED_SINGLY {
        return linux::sync_file_system(&File::open(top)?);
    }
    // A link cannot be opened, and is synced with its folder. Others may have gone meanwhile.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
    let opened = paths.iter().flat_map(|path| linux::open_without_links(&top.join(path), flags));
    opened.map(File::from).try_for_each(|file| file.sync_all())
}

/// The files and folders from `top` down, unless there are many or some cannot be listed.
fn few_paths(top: &Path) -> Option<Vec<PathBuf>> {
    let (mut paths, mut folders) = (vec![top.to_owned()], vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).ok()? {
            let entry = entry.ok().filter(|_| paths.len() < MOST_SYNCED_SINGLY)?;
            let kind = entry.file_type().ok()?;
            folders.extend(kind.is_dir().then(|| entry.path()));
            paths.extend((kind.is_dir() || kind.is_file()).then(|| entry.path()));
        }
    }
    Some(paths)
}
