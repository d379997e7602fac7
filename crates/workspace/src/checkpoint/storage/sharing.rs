//! Sharing packs between sessions through hard links. Each repository stays complete by itself, so
//! deleting one session never affects another.
//!
//! A fork links its parent's packs. Sessions on one source share a *pool*: a folder with links to the
//! packs of their first checkpoints. A new session links those, and stores only what they lack.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::durable::{sync_folder, write_durably};
use super::lock::Lock;
use super::objects::{OWN_PACKS, SHARED_PACKS, create_if_missing, loose_folders};
use super::placeholders::{BACKFILLS, CONTENT_HASHES};

/// A first checkpoint is added to the pool if it stored at least the pool's size divided by this.
const GROWTH_DIVISOR: u64 = 8;
/// A pool with this many packs holds mostly content that the source no longer has. It is emptied.
const MAX_POOLED: usize = 8;

/// A session's use of a pool, during its first checkpoint.
pub(crate) struct Pool {
    folder: PathBuf,
    size: u64,
    /// Held if the pool is empty, so that sessions that open together store the files only once.
    filling: Option<Lock>,
}

impl Pool {
    /// Links the pool's packs into the repository.
    pub fn join(folder: &Path, repository: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let lock = Lock::exclusive(folder)?;
        let mut packs = packs_in(folder);
        if packs.len() >= MAX_POOLED {
            packs.drain(..).try_for_each(|pack| unlink_pack(&pack))?;
        }
        borrow_packs(&packs, repository)?;
        let filling = packs.is_empty().then_some(lock);
        Ok(Self { folder: folder.into(), size: size_of(&packs), filling })
    }

    /// Offers what the first checkpoint has stored to later sessions.
    pub fn contribute(self, repository: &Path) -> io::Result<()> {
        let packs = packs_in(&repository.join(OWN_PACKS));
        if size_of(&packs) < self.size / GROWTH_DIVISOR {
            return Ok(());
        }
        let _lock = self.filling.map_or_else(|| Lock::exclusive(&self.folder), Ok)?;
        packs.iter().try_for_each(|pack| link_pack(pack, &self.folder))
    }
}

/// Removes the packs that no session uses, and the pool if that empties it. A pool in use is skipped.
pub fn trim_pool(folder: &Path) -> io::Result<()> {
    let Some(_lock) = Lock::try_exclusive(folder) else { return Ok(()) };
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.metadata()?.nlink() == 1 {
            fs::remove_file(entry.path())?;
        }
    }
    let _only_if_empty = fs::remove_dir(folder);
    Ok(())
}

/// Gives a new repository everything that another one has.
pub(crate) fn share_all(from: &Path, into: &Path) -> io::Result<()> {
    let _locks = (Lock::shared(from)?, create_if_missing(into)?);
    borrow_packs(&[OWN_PACKS, SHARED_PACKS].map(|it| packs_in(&from.join(it))).concat(), into)?;
    let tables = [BACKFILLS, CONTENT_HASHES].map(|table| from.join(table.folder));
    for folder in loose_folders(from).chain(tables).filter(|folder| folder.exists()) {
        let copy = into.join("objects").join(folder.file_name().unwrap_or_default());
        fs::create_dir_all(&copy)?;
        fs::read_dir(folder)?.try_for_each(|entry| link(&entry?.path(), &copy))?;
        sync_folder(&copy)?;
    }
    sync_folder(&into.join("objects"))
}

fn borrow_packs(packs: &[PathBuf], repository: &Path) -> io::Result<()> {
    if packs.is_empty() {
        return Ok(());
    }
    let (_lock, folder) = (create_if_missing(repository)?, repository.join(SHARED_PACKS));
    fs::create_dir_all(&folder)?;
    packs.iter().try_for_each(|pack| link_pack(pack, &folder))?;
    // Wharf does not need this file. With it, git can read the checkpoints too.
    fs::create_dir_all(repository.join("objects/info"))?;
    write_durably(&repository.join("objects/info/alternates"), b"shared\n")?;
    folder.ancestors().take(3).try_for_each(sync_folder)
}

/// The packs that have both of their files.
fn packs_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let packs = paths.filter(|path| path.extension().is_some_and(|it| it == "pack"));
    packs.filter(|pack| pack.with_extension("idx").exists()).collect()
}

fn size_of(packs: &[PathBuf]) -> u64 {
    packs.iter().flat_map(fs::metadata).map(|it| it.len()).sum()
}

/// The index comes last, because it is what makes a pack count.
fn link_pack(pack: &Path, folder: &Path) -> io::Result<()> {
    link(pack, folder).and_then(|()| link(&pack.with_extension("idx"), folder))
}

fn unlink_pack(pack: &Path) -> io::Result<()> {
    fs::remove_file(pack.with_extension("idx")).and_then(|()| fs::remove_file(pack))
}

/// Files are named by their content, so one that is there already is the same.
fn link(file: &Path, folder: &Path) -> io::Result<()> {
    let target = folder.join(file.file_name().unwrap_or_default());
    if fs::hard_link(file, &target).is_ok() || target.exists() {
        return Ok(());
    }
    // The file system has no hard links, or the file has as many as it can.
    let copy = tempfile::NamedTempFile::with_prefix_in("tmp_", folder)?;
    fs::copy(file, &copy)?;
    copy.as_file().sync_data()?;
    Ok(copy.persist(target).map(drop)?)
}
