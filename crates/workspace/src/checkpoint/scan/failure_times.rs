//! Separating the changes that a failed checkpoint would have recorded from later changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Stat};

use crate::checkpoint::MAX_NAMED;

/// The time at which each path failed to be recorded. Changes at or below the path until then are
/// the session's, and later ones may be anyone's.
#[derive(Default)]
pub(super) struct FailureTimes {
    times: BTreeMap<PathBuf, SystemTime>,
    /// The paths that the catch-up did not record, because they changed after their time.
    pub disputed: Vec<String>,
}

impl FailureTimes {
    pub fn add(&mut self, path: PathBuf, time: SystemTime) {
        let kept = self.times.entry(path).or_insert(time);
        *kept = time.max(*kept);
    }

    /// Whether the inode with this `stat` has changed since the time that applies to `path`.
    pub fn changed_after_failure(&self, path: &Path, stat: &Stat) -> bool {
        let above = path.ancestors().filter_map(|it| self.times.get(it)).max();
        // An ancestor of the paths has no time of its own, so it takes the latest one below it.
        let below = || {
            let from_here = self.times.range(path.to_owned()..);
            from_here.take_while(|(it, _)| it.starts_with(path)).map(|(_, time)| time).max()
        };
        // A file system that counts whole seconds has rounded the time down.
        let seconds = stat.st_ctime.unsigned_abs() + u64::from(stat.st_ctime_nsec == 0);
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds, stat.st_ctime_nsec as u32);
        above.or_else(below).is_some_and(|failed| changed > *failed)
    }

    /// Whether everything at `path` may be someone else's work.
    ///
    /// Files keep their times when their folder is moved. So the scan enters a folder that changed
    /// after the failure only if the folder is known to have existed, and its last change was to
    /// its entries.
    pub fn excludes(&self, path: &Path, stat: &Stat, is_known_folder: bool) -> bool {
        let is_entered = FileType::from_raw_mode(stat.st_mode).is_dir()
            && is_known_folder
            && (stat.st_ctime, stat.st_ctime_nsec) == (stat.st_mtime, stat.st_mtime_nsec);
        !is_entered && self.changed_after_failure(path, stat)
    }

    pub fn dispute(&mut self, path: &Path) {
        if self.disputed.len() < MAX_NAMED {
            self.disputed.push(path.display().to_string());
        }
    }
}
