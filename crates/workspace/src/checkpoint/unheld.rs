//! What an apply does about changes that checkpoints do not hold: it leaves none out in silence.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Mode, OFlags};

use super::compare::{Change, Changes, MOST_NAMED};
use super::plan::{Found, find, stat};
use super::tree::Entry;
use crate::jail::Jail;
use crate::walk::Walk;
use crate::{ErrorKind, Result, WorkspacePath};

/// Empties `changes.unheld`, or fails with the paths that cannot be applied.
pub(super) fn resolve(
    clone: &Jail,
    source: &Jail,
    changes: &mut Changes,
    copied_at: Option<SystemTime>,
) -> Result<()> {
    let mut missing = Vec::new();
    for (path, change) in std::mem::take(&mut changes.unheld) {
        let lacks_only_base = change.after.is_none_or(|after| after.is_file() || after.is_link());
        let base = copied_at.filter(|_| lacks_only_base).and_then(|at| original(source, &path, at));
        if base.is_some() {
            changes.paths.insert(path, Change { before: base, ..change });
        } else if !is_same([clone, source], &path).unwrap_or(false) {
            missing.push(path.display().to_string());
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    Err(ErrorKind::TooLarge.because(format!(
        "Nothing was changed. The session changed {} paths that checkpoints do not hold, as they \
         are unreadable or beyond a limit: {}. Raise limits.checkpoint_file_bytes, checkpoint_files \
         or checkpoint_bytes; or make them the same in {} by hand; or, if they are not wanted there, \
         add them to .gitignore. Then apply again.",
        missing.len(),
        missing[..missing.len().min(MOST_NAMED)].join(", "),
        source.root.display()
    )))
}

/// The source's file, if it has not changed since the clone was made and so is what the clone began with.
fn original(source: &Jail, path: &Path, copied_at: SystemTime) -> Option<Entry> {
    let Found::Entry(entry, _) = find(source, path) else { return None };
    let (stat, _) = stat(source, path).ok()?;
    let changed = Duration::new(stat.st_ctime.try_into().ok()?, stat.st_ctime_nsec as u32);
    (entry.is_file() && SystemTime::UNIX_EPOCH + changed < copied_at).then_some(entry)
}

/// Whether both folders have the same at `path`, apart from ignored files.
fn is_same(jails: [&Jail; 2], path: &Path) -> io::Result<bool> {
    let [(ours, our_folder), (theirs, their_folder)] = match jails.map(|jail| stat(jail, path)) {
        [Ok(ours), Ok(theirs)] => [ours, theirs],
        [Err(ours), Err(theirs)] => {
            return Ok([ours, theirs].iter().all(|it| it.kind() == io::ErrorKind::NotFound));
        }
        _ => return Ok(false),
    };
    let (name, folders) = (path.file_name().unwrap_or_default(), [our_folder, their_folder]);
    match [ours, theirs].map(|stat| FileType::from_raw_mode(stat.st_mode)) {
        [FileType::Directory, FileType::Directory] => {
            let start = WorkspacePath(path.to_str().ok_or(io::ErrorKind::InvalidFilename)?.into());
            let walk = |jail| Walk::new(jail, Some(start.clone()), None, None);
            let [ours, theirs] = jails.map(|jail| walk(jail).map_err(io::Error::other));
            let mut theirs = theirs?;
            for path in ours? {
                if theirs.next().as_ref() != Some(&path) || !is_same(jails, &path)? {
                    return Ok(false);
                }
            }
            Ok(theirs.next().is_none())
        }
        [FileType::Symlink, FileType::Symlink] => {
            let [ours, theirs] = folders.map(|folder| folder.read_link_contents(name));
            Ok(ours? == theirs?)
        }
        [FileType::RegularFile, FileType::RegularFile]
            if ours.st_size == theirs.st_size && (ours.st_mode ^ theirs.st_mode) & 0o100 == 0 =>
        {
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let [ours, theirs] =
                folders.map(|folder| rustix::fs::openat(folder, name, flags, Mode::empty()));
            has_same_bytes(ours?.into(), theirs?.into())
        }
        _ => Ok(false),
    }
}

fn has_same_bytes(one: File, other: File) -> io::Result<bool> {
    let [mut one, mut other] = [one, other].map(|file| BufReader::with_capacity(1 << 16, file));
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let len = left.len().min(right.len());
        if len == 0 || left[..len] != right[..len] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(len);
        other.consume(len);
    }
}
