//! Making the placeholders for paths that are left out.
//!
//! To *sample* an entry is to put its stat hash into a placeholder, so that the placeholder changes
//! when the entry does. That costs a `stat`, and a watch for each folder, so the number of entries is
//! limited.

use std::path::Path;

use rustix::fs::{FileType, Stat};

use crate::checkpoint::disk::stat_hash::recursive_stat_hash;
use crate::checkpoint::scan::watcher::Watcher;
use crate::checkpoint::storage::tree::Entry;
use crate::fs::jail::Jail;
use crate::os::stat::stat_hash;

/// How many entries of one ignored folder are sampled.
const MAX_PER_IGNORED: usize = 512;
/// The same for a folder inside another ignored one, such as a package in `node_modules`.
const MAX_PER_NESTED: usize = 32;
/// The limit for all ignored folders together. Past it, only a folder's own times are sampled.
const MAX_IN_ALL_IGNORED: usize = 2048;
/// The limit for all skipped folders together.
const MAX_IN_ALL_SKIPPED: usize = 1_000_000;

/// Makes one scan's placeholders, and counts how many more entries it may sample.
pub(super) struct Placeholders<'a> {
    jail: &'a Jail<'a>,
    left_for_ignored: usize,
    left_for_skipped: usize,
    /// A number that differs for every scan.
    nonce: u64,
}

impl<'a> Placeholders<'a> {
    pub fn new(jail: &'a Jail) -> Self {
        Self {
            jail,
            left_for_ignored: MAX_IN_ALL_IGNORED,
            left_for_skipped: MAX_IN_ALL_SKIPPED,
            nonce: fastrand::u64(..),
        }
    }

    /// The placeholder for an ignored path. `is_nested` says that its folder is ignored too.
    pub fn ignored(
        &mut self,
        watcher: &mut Watcher,
        path: &Path,
        stat: Stat,
        is_nested: bool,
    ) -> Entry {
        let is_folder = FileType::from_raw_mode(stat.st_mode).is_dir();
        let newer = is_folder.then(|| watcher.watch_left_out(self.jail, path, path)).flatten();
        let max = if is_nested { MAX_PER_NESTED } else { MAX_PER_IGNORED };
        self.sample(watcher, path, &newer.unwrap_or(stat), &[], max)
    }

    /// The one placeholder for everything in a crowded folder except the sorted names in `listed`.
    pub fn unlisted(
        &mut self,
        watcher: &mut Watcher,
        folder: &Path,
        stat: &Stat,
        listed: &[Vec<u8>],
    ) -> Entry {
        self.sample(watcher, folder, stat, listed, MAX_PER_IGNORED)
    }

    /// A folder gets its whole allowance of `max` entries or none of it, so that its hash does not
    /// depend on how much the folders before it have used.
    fn sample(
        &mut self,
        watcher: &mut Watcher,
        path: &Path,
        stat: &Stat,
        except: &[Vec<u8>],
        max: usize,
    ) -> Entry {
        let is_file = !FileType::from_raw_mode(stat.st_mode).is_dir();
        let (mut left, watch) =
            (max, |inner: &Path| watcher.watch_left_out(self.jail, inner, path));
        let contents = (is_file || self.left_for_ignored > 0)
            .then(|| recursive_stat_hash(self.jail, path, stat, except, &mut left, watch).value);
        self.left_for_ignored = self.left_for_ignored.saturating_sub(max - left);
        Entry::ignored(stat_hash(stat), contents)
    }

    /// The placeholder for a path that is unreadable or beyond a limit. It is not watched but marked,
    /// because the next scan may have room for it.
    pub fn skipped(&mut self, watcher: &mut Watcher, path: &Path, stat: &Stat) -> Entry {
        watcher.marks.add(path);
        let hash =
            recursive_stat_hash(self.jail, path, stat, &[], &mut self.left_for_skipped, |_| None);
        // A folder too large to sample counts as changed in every scan, so no change goes
        // unreported.
        Entry::skipped(hash.value ^ if hash.is_complete { 0 } else { self.nonce })
    }

    /// Whether a path is certain to be as it was when it got this placeholder.
    pub fn is_unchanged(&mut self, placeholder: Entry, path: &Path, stat: &Stat) -> bool {
        let mut if_ignored = MAX_PER_IGNORED;
        let left =
            if placeholder.is_ignored() { &mut if_ignored } else { &mut self.left_for_skipped };
        let hash = recursive_stat_hash(self.jail, path, stat, &[], left, |_| None);
        let now = [Entry::ignored(stat_hash(stat), Some(hash.value)), Entry::skipped(hash.value)];
        hash.is_complete && now.contains(&placeholder)
    }
}
