//! Enforcing the limits on the number and size of the files in a session's checkpoints. Some room
//! is reserved, so that generated files cannot crowd out source files.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::checkpoint::storage::Id;
use crate::checkpoint::storage::objects::Objects;
use crate::fs::tracked::Tracked;
use crate::settings::Limits;

/// An eighth of `checkpoint_bytes` is reserved for tracked files and for those that file tools
/// write.
const RESERVE_DIVISOR: u64 = 8;
/// A version of a file is *large* if it takes more than `checkpoint_bytes` divided by this. Only
/// large versions are counted by path, which bounds the size of `SizesByFile`.
const MAX_LARGE_FILES: u64 = 1 << 16;

/// The total size on disk of each path's large versions.
pub(super) type SizesByFile = BTreeMap<Vec<u8>, u64>;

pub(super) struct Budget<'a> {
    limits: Limits,
    /// The number of paths that the last checkpoint included, plus those that this one has added.
    files: usize,
    /// The size on disk of what the session had stored before this checkpoint.
    stored: u64,
    by_file: &'a SizesByFile,
    /// The large versions that this checkpoint stores, with their paths.
    large: Vec<(Vec<u8>, Id)>,
}

impl<'a> Budget<'a> {
    pub fn new(limits: Limits, files: usize, stored: u64, by_file: &'a SizesByFile) -> Self {
        Self { limits, files, stored, by_file, large: Vec::new() }
    }

    /// Counts a path that the last checkpoint did not include. Returns false if there is no room.
    ///
    /// Up to twice the limit, there is still room for tracked paths, and after them for new files
    /// in the same folders. An included path is never dropped, because that would look like a
    /// change.
    pub fn try_add_path(&mut self, path: &Path, is_folder: bool, tracked: &Tracked) -> bool {
        let max = self.limits.checkpoint_files.saturating_mul(2);
        let is_beside_tracked = || !is_folder && path.parent().is_some_and(|it| tracked.has(it));
        let has_room = self.files < self.limits.checkpoint_files
            || (self.files < max && tracked.has(path))
            || (self.files + tracked.count() < max && is_beside_tracked());
        self.files += usize::from(has_room);
        has_room
    }

    /// Whether a new version of a file may be stored. The versions of one file may not take more
    /// room than they leave for other files. A file with priority may use the reserve.
    pub fn fits(
        &self,
        objects: &Objects,
        path: &Path,
        size: u64,
        has_priority: impl FnOnce() -> bool,
    ) -> bool {
        let limit = self.limits.checkpoint_bytes;
        let room = limit.saturating_sub(self.stored + objects.added());
        let earlier = self.by_file.get(path.as_os_str().as_bytes()).unwrap_or(&0);
        let needed = earlier.saturating_add(size.saturating_mul(2));
        needed <= room.saturating_sub(limit / RESERVE_DIVISOR) || (needed <= room && has_priority())
    }

    /// Notes which path a new blob belongs to, so that `finish` can count it for that path.
    pub fn note_new_content(&mut self, path: &Path, id: Id, size: u64) {
        if size > self.limits.checkpoint_bytes / MAX_LARGE_FILES {
            self.large.push((path.as_os_str().as_bytes().into(), id));
        }
    }

    /// The totals that have changed. Call it after the objects are synced, when their sizes are known.
    pub fn finish(self, objects: &Objects) -> SizesByFile {
        let large = self.large.into_iter().map(|(path, id)| (path, objects.added_size(id)));
        let large =
            large.filter(|(_, size)| *size > self.limits.checkpoint_bytes / MAX_LARGE_FILES);
        large
            .map(|(path, size)| (path.clone(), size + self.by_file.get(&path).unwrap_or(&0)))
            .collect()
    }
}

#[cfg(test)]
mod tests;
