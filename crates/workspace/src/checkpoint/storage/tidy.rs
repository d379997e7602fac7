//! Merging small packs, because each pack slows down every look-up, and removing what a crash left.
//!
//! A merge stores the new pack before it removes any old one. So a crash leaves every object readable,
//! and at worst stored twice until the next merge.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::durable::sync_folder;
use super::lock::Lock;
use super::objects::OWN_PACKS;
use super::pack::{Pack, PackWriter};
use crate::fs::managed::remove_tree;

/// Packs are merged when more than this many could be.
const MAX_PACKS: usize = 12;
/// A larger pack is left alone. This bounds the time and the memory that a merge takes.
const MAX_MERGED_BYTES: u64 = 16 << 20;
/// Merging a pack that another session shares stores its objects twice. That is worth it up to this size.
const MAX_UNSHARED_BYTES: u64 = 256 << 10;

/// Does nothing if the repository is in use.
pub(crate) fn tidy(repository: &Path) -> io::Result<()> {
    let Some(_lock) = Lock::try_exclusive(repository) else { return Ok(()) };
    let folder = repository.join(OWN_PACKS);
    let mut packs = Vec::new();
    for entry in fs::read_dir(repository)?.chain(fs::read_dir(&folder)?) {
        let entry = entry?;
        let path = entry.path();
        let is_pack = path.extension().is_some_and(|it| it == "pack");
        if entry.file_name().as_encoded_bytes().starts_with(b"tmp_")
            || (is_pack && !path.with_extension("idx").try_exists()?)
        {
            if entry.file_type()?.is_dir() { remove_tree(&path) } else { fs::remove_file(path) }?;
        } else if is_pack {
            let stat = entry.metadata()?;
            let max = if stat.nlink() == 1 { MAX_MERGED_BYTES } else { MAX_UNSHARED_BYTES };
            packs.extend((stat.len() <= max).then_some((stat.len(), path)));
        }
    }
    packs.sort();
    let (sizes, paths): (Vec<_>, Vec<_>) = packs.into_iter().unzip();
    match count_to_merge(&sizes) {
        0 => Ok(()),
        count => merge(&folder, &paths[..count]),
    }
}

/// How many of the smallest packs to merge, given their sizes in rising order. A pack that is much larger
/// than all smaller ones together is spared, so that an object is copied only a few times in its life.
fn count_to_merge(sizes: &[u64]) -> usize {
    if sizes.len() <= MAX_PACKS {
        return 0;
    }
    let is_comparable = |at: &usize| sizes[*at] <= 2 * sizes[..*at].iter().sum::<u64>();
    (1..sizes.len()).rfind(is_comparable).map_or(0, |last| last + 1)
}

fn merge(folder: &Path, paths: &[PathBuf]) -> io::Result<()> {
    let mut merged = PackWriter::new(folder)?;
    for path in paths {
        merged.copy_from(&Pack::open(path.with_extension("idx"))?)?;
    }
    // After a crash, one of the old packs may be the result of this very merge.
    let merged = merged.finish()?;
    let old = || paths.iter().filter(|path| **path != merged.path);
    old().try_for_each(|path| fs::remove_file(path.with_extension("idx")))?;
    // An index without its pack would hide the objects in the new one.
    sync_folder(folder)?;
    old().try_for_each(fs::remove_file)
}

#[cfg(test)]
mod tests;
