//! Telling what a failed checkpoint would have recorded from what has changed since.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Stat};

use super::compare::MOST_NAMED;

/// For each path, the time until which changes at and below it are the session's.
#[derive(Default)]
pub(super) struct Cutoffs {
    times: BTreeMap<PathBuf, SystemTime>,
    /// The paths that were passed over because they have changed since.
    pub disputed: Vec<String>,
}

impl Cutoffs {
    pub fn add(&mut self, path: PathBuf, time: SystemTime) {
        let kept = self.times.entry(path).or_insert(time);
        *kept = time.min(*kept);
    }

    /// Whether the inode with this `stat` has changed since the cutoff of `path`.
    pub fn is_past(&self, path: &Path, stat: &Stat) -> bool {
        let above = path.ancestors().filter_map(|it| self.times.get(it)).min();
        // A folder that only leads to the paths has no time of its own.
        let below = || {
            let from_here = self.times.range(path.to_owned()..);
            from_here.take_while(|(it, _)| it.starts_with(path)).map(|(_, time)| time).min()
        };
        // A file system that counts whole seconds has rounded the time down.
        let seconds = stat.st_ctime.unsigned_abs() + u64::from(stat.st_ctime_nsec == 0);
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds, stat.st_ctime_nsec as u32);
        above.or_else(below).is_some_and(|cutoff| changed > *cutoff)
    }

    /// Whether all that is at `path` may be someone else's. Files keep their times when their folder
    /// is moved, so a newer folder is entered only if it is known to have been there, and its last
    /// change was to its entries.
    pub fn excludes(&self, path: &Path, stat: &Stat, is_known_folder: bool) -> bool {
        let is_entered = FileType::from_raw_mode(stat.st_mode).is_dir()
            && is_known_folder
            && (stat.st_ctime, stat.st_ctime_nsec) == (stat.st_mtime, stat.st_mtime_nsec);
        !is_entered && self.is_past(path, stat)
    }

    pub fn dispute(&mut self, path: &Path) {
        if self.disputed.len() < MOST_NAMED {
            self.disputed.push(path.display().to_string());
        }
    }
}
