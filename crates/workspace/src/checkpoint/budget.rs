//! Sharing out the limits on a session's checkpoints, so that bulk cannot crowd out the work.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::objects::{Id, Objects};
use crate::fs::tracked::Tracked;
use crate::settings::Limits;

/// One part in this many of `checkpoint_bytes` is kept for tracked files and those of file tools.
const RESERVED: u64 = 8;
/// Bounds how many files have an account of their own. Smaller versions go only into the total.
const MOST_ACCOUNTS: u64 = 1 << 16;

/// The size on disk of the file contents that a session's checkpoints hold.
#[derive(Default)]
pub(super) struct Spent {
    pub total: u64,
    /// All the versions of each large file, by path.
    pub by_file: BTreeMap<Vec<u8>, u64>,
}

pub(super) struct Budget {
    limits: Limits,
    /// What the last checkpoint held, and what this one has added.
    files: usize,
    spent: Spent,
    /// The large contents that this checkpoint stores, with their paths.
    large: Vec<(Vec<u8>, Id)>,
}

impl Budget {
    pub fn new(limits: Limits, files: usize, spent: Spent) -> Self {
        Self { limits, files, spent, large: Vec::new() }
    }

    /// Counts a path that the last checkpoint did not hold, if there is room for it.
    ///
    /// Past the limit there is room for as many again: first for what git tracks, and then for new
    /// files in the same folders. What is held is never dropped, which would look like a change.
    pub fn admit(&mut self, path: &Path, is_folder: bool, tracked: &Tracked) -> bool {
        let most = self.limits.checkpoint_files.saturating_mul(2);
        let is_beside_tracked = || !is_folder && path.parent().is_some_and(|it| tracked.has(it));
        let has_room = self.files < self.limits.checkpoint_files
            || (self.files < most && tracked.has(path))
            || (self.files + tracked.count() < most && is_beside_tracked());
        self.files += usize::from(has_room);
        has_room
    }

    /// Whether a new version of a file may be stored. A file's versions may take no more room than
    /// they leave for other files.
    pub fn fits(
        &self,
        objects: &Objects,
        path: &Path,
        size: u64,
        has_priority: impl FnOnce() -> bool,
    ) -> bool {
        let limit = self.limits.checkpoint_bytes;
        let room = limit.saturating_sub(self.spent.total + objects.added_content());
        let earlier = self.spent.by_file.get(path.as_os_str().as_bytes()).unwrap_or(&0);
        let needed = earlier.saturating_add(size.saturating_mul(2));
        needed <= room.saturating_sub(limit / RESERVED) || (needed <= room && has_priority())
    }

    /// Notes whose a new content is.
    pub fn charge(&mut self, path: &Path, id: Id, size: u64) {
        if size > self.limits.checkpoint_bytes / MOST_ACCOUNTS {
            self.large.push((path.as_os_str().as_bytes().into(), id));
        }
    }

    /// What has been spent, once the objects are synced and their sizes known.
    pub fn settle(mut self, objects: &Objects) -> Spent {
        self.spent.total += objects.added_content();
        for (path, id) in self.large {
            let size = objects.added_size(id);
            if size > self.limits.checkpoint_bytes / MOST_ACCOUNTS {
                *self.spent.by_file.entry(path).or_default() += size;
            }
        }
        self.spent
    }
}
