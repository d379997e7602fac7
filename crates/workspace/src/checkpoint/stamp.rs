//! Telling whether a file or folder has changed, without reading any content.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Stat};

use crate::fs::jail::Jail;

/// Stands for a file's size and times. It is never 0.
pub(super) fn stamp(stat: &Stat) -> u64 {
    let mut hasher = DefaultHasher::new();
    (stat.st_ino, stat.st_mode, stat.st_size).hash(&mut hasher);
    (stat.st_mtime, stat.st_mtime_nsec, stat.st_ctime, stat.st_ctime_nsec).hash(&mut hasher);
    hasher.finish() | 1
}

/// The stamp of a path together with those of everything below it.
pub(super) struct DeepStamp {
    pub value: u64,
    /// False if there was more below it than could be looked at.
    pub is_complete: bool,
}

/// Looks at the entries nearest the top first, and takes each one off `entries_left`. It passes
/// over the names in `except`, which are in order, at the top.
pub(super) fn deep_stamp(
    jail: &Jail,
    path: &Path,
    stat: &Stat,
    except: &[Vec<u8>],
    entries_left: &mut usize,
) -> DeepStamp {
    let is_folder = |stat: &Stat| FileType::from_raw_mode(stat.st_mode).is_dir();
    let mut value = stamp(stat);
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
                return DeepStamp { value, is_complete: false };
            }
            *entries_left -= 1;
            let found = rustix::fs::statat(&folder, &name, AtFlags::SYMLINK_NOFOLLOW);
            if let Some(stat) = found.ok().filter(|_| name != ".git") {
                value = value.wrapping_add(stamp(&stat));
                folders.extend(is_folder(&stat).then(|| path.join(name)));
            }
        }
    }
    DeepStamp { value, is_complete: true }
}
