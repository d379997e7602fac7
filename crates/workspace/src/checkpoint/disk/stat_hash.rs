//! Detecting that anything in a folder has changed, without reading any content.

use std::collections::VecDeque;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Stat};

use crate::fs::jail::Jail;
use crate::os::stat::stat_hash;

/// The sum of the stat hashes of a path and of everything below it.
pub(crate) struct RecursiveStatHash {
    pub value: u64,
    /// False if the walk stopped before it had seen everything.
    pub is_complete: bool,
}

/// Walks breadth first, and subtracts one from `entries_left` for each entry. In the top folder it
/// skips the names in `except`, which must be sorted. `refresh` is given each folder below
/// the top one, and may return newer metadata for it.
pub(crate) fn recursive_stat_hash(
    jail: &Jail,
    path: &Path,
    stat: &Stat,
    except: &[Vec<u8>],
    entries_left: &mut usize,
    mut refresh: impl FnMut(&Path) -> Option<Stat>,
) -> RecursiveStatHash {
    let is_folder = |stat: &Stat| FileType::from_raw_mode(stat.st_mode).is_dir();
    let mut value = stat_hash(stat);
    let mut folders = VecDeque::from_iter(is_folder(stat).then(|| path.to_owned()));
    let mut except = Some(except);
    while let Some(path) = folders.pop_front() {
        let except = except.take().unwrap_or_default();
        let Ok(folder) = jail.dir.open_dir(&path) else { continue };
        for entry in folder.entries().into_iter().flatten().map_while(Result::ok) {
            let name = entry.file_name();
            if except.binary_search_by(|it| it.as_slice().cmp(name.as_encoded_bytes())).is_ok() {
                continue;
            }
            if *entries_left == 0 || jail.abandoned.is_cancelled() {
                return RecursiveStatHash { value, is_complete: false };
            }
            *entries_left -= 1;
            let found = rustix::fs::statat(&folder, &name, AtFlags::SYMLINK_NOFOLLOW);
            if let Some(stat) = found.ok().filter(|_| name != ".git") {
                let inner = is_folder(&stat).then(|| path.join(name));
                let stat = inner.as_deref().and_then(&mut refresh).unwrap_or(stat);
                value = value.wrapping_add(stat_hash(&stat));
                folders.extend(inner);
            }
        }
    }
    RecursiveStatHash { value, is_complete: true }
}
