//! Telling from its metadata whether a file has changed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, SystemTime};

use rustix::fs::Stat;

/// A file that changed this recently could change again without getting new times. The longer margin
/// is for file systems whose times are whole seconds.
const RACY_MARGINS: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(2)];

/// A hash of a file's inode number, mode, size and times. It is never 0.
pub(crate) fn stat_hash(stat: &Stat) -> u64 {
    let mut hasher = DefaultHasher::new();
    (stat.st_ino, stat.st_mode, stat.st_size).hash(&mut hasher);
    (stat.st_mtime, stat.st_mtime_nsec, stat.st_ctime, stat.st_ctime_nsec).hash(&mut hasher);
    hasher.finish() | 1
}

/// The stat hash, if any change to the file after the time `now` is certain to change it.
pub(crate) fn settled_hash(stat: &Stat, now: SystemTime) -> Option<u64> {
    let changed = Duration::new(stat.st_ctime.try_into().unwrap_or(0), stat.st_ctime_nsec as u32);
    let margin = RACY_MARGINS[usize::from(changed.subsec_nanos() == 0)];
    let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    (changed + margin < now).then(|| stat_hash(stat))
}
