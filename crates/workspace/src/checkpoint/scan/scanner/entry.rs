//! Deciding what to record for one path: its content, a placeholder, or nothing.

use std::ffi::OsStr;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Access, AtFlags, FileType};

use super::{Scanner, Visit};
use crate::checkpoint::disk::read::read_content;
use crate::checkpoint::disk::stat_hash::stat_hash;
use crate::checkpoint::scan::cache::Node;
use crate::checkpoint::storage::tree::Entry;
use crate::checkpoint::storage::{Id, Kind};
use crate::fs::mirror;

const MAX_DEPTH: usize = 100;
/// A file that changed this recently could change again without getting new times, so its stat hash
/// is not cached. The longer margin is for file systems whose times are whole seconds.
const RACY_MARGINS: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(2)];

impl Scanner<'_> {
    /// Scans one path. Returns `None` if it is hidden or missing, or is a FIFO, socket or device.
    pub(super) fn entry(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        path: &mut PathBuf,
        old: Option<Node>,
        only: Option<Vec<&Path>>,
        in_ignored: bool,
    ) -> io::Result<Option<Node>> {
        if self.jail.hides(path) {
            return Ok(None);
        }
        if let Some(outcome) = self.scope.outcomes.get(path) {
            let (name, children) = (name.as_bytes().into(), Vec::new());
            let is_ignored = in_ignored || self.ignores.is_ignored(path, false);
            return Ok(outcome.map(|entry| Node {
                name,
                entry,
                stat_hash: 0,
                is_ignored,
                children,
            }));
        }
        let Ok(stat) = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) else {
            return self.missing(parent, path, old);
        };
        let kind = FileType::from_raw_mode(stat.st_mode);
        if !kind.is_dir() && !kind.is_file() && !kind.is_symlink() {
            return self.missing(parent, path, old);
        }
        let is_ignored = in_ignored || self.ignores.is_ignored(path, kind.is_dir());
        let visit = Visit { parent, name, stat, is_ignored };
        let is_written = self.scope.writes(path, kind.is_dir());

        if is_ignored {
            // The copy of the log is not watched, because logging a checkpoint changes it.
            if path.starts_with(mirror::FOLDER) {
                return Ok(Some(visit.node(Entry::IGNORED, 0)));
            }
            let was_included =
                old.as_ref().is_some_and(|it| it.is_ignored && !it.entry.is_ignored())
                    && !self.scope.forgotten.contains(path);
            if !(was_included
                || is_written
                || self.scope.includes_ignored
                || self.tracked.has(path))
            {
                return Ok(Some(visit.node(self.watcher.ignored(path, &stat, in_ignored), 0)));
            }
        }
        let was_folder = old.as_ref().is_some_and(|old| old.entry.is_folder());
        let is_known_folder = was_folder || self.scope.writes(path, false);
        if let Some(failure_times) = &mut self.scope.failure_times
            && failure_times.excludes(path, &stat, is_known_folder)
        {
            failure_times.dispute(path);
            return Ok(old);
        }
        let placeholder = old.as_ref().map(|old| old.entry).filter(|it| it.is_placeholder());
        let is_new = old.is_none() || placeholder.is_some();
        if is_new && !is_written && !self.budget.try_add_path(path, kind.is_dir(), &self.tracked) {
            return Ok(Some(visit.node(self.watcher.skipped(path, &stat), 0)));
        }

        let node = if kind.is_dir() {
            let access = Access::READ_OK | Access::EXEC_OK;
            let opens = rustix::fs::accessat(parent, name, access, AtFlags::empty());
            if opens.is_err() || path.iter().count() > MAX_DEPTH {
                return Ok(Some(visit.node(self.watcher.skipped(path, &stat), 0)));
            }
            // Scan all of a folder that had a placeholder, or its other paths would look deleted.
            match self.folder(&visit, path, old, only.filter(|_| placeholder.is_none())) {
                // The folder was removed during the scan.
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) =>
                {
                    return Ok(None);
                }
                node => node?,
            }
        } else {
            self.file(&visit, path, old, is_written)?
        };
        if let Some(placeholder) = placeholder
            && !node.entry.is_placeholder()
            && self.watcher.is_unchanged(placeholder, path, &stat)
        {
            self.backfills.push((placeholder.id, node.entry));
        }
        Ok(Some(node))
    }

    /// Handles a path that does not exist. Only its folder's time shows when it was deleted, so a
    /// catch-up keeps the old node if the folder changed after the failure.
    fn missing(
        &mut self,
        parent: BorrowedFd,
        path: &Path,
        old: Option<Node>,
    ) -> io::Result<Option<Node>> {
        if let Some(failure_times) = &mut self.scope.failure_times
            && old.as_ref().is_some_and(|old| !old.entry.is_ignored())
            && failure_times.changed_after_failure(path, &rustix::fs::fstat(parent)?)
        {
            failure_times.dispute(path);
            return Ok(old);
        }
        Ok(None)
    }

    /// Scans a file or a symlink.
    fn file(
        &mut self,
        visit: &Visit,
        path: &Path,
        old: Option<Node>,
        is_written: bool,
    ) -> io::Result<Node> {
        let (stat, hash) = (&visit.stat, stat_hash(&visit.stat));
        let old_entry = old.as_ref().map(|old| old.entry);
        if let Some(old) = old.filter(|old| old.stat_hash == hash) {
            return Ok(Node { is_ignored: visit.is_ignored, ..old });
        }
        if self.jail.abandoned.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let (size, skipped) = (stat.st_size.unsigned_abs(), Entry::skipped(hash));
        let has_priority = || is_written || self.tracked.has(path);
        let fits = self.budget.fits(&self.objects, path, size, has_priority);
        // Content that is stored already needs no room, so each version is read once to find out.
        let max = self.jail.settings.limits.checkpoint_file_bytes;
        let bytes = (fits || old_entry != Some(skipped))
            .then(|| read_content(visit.parent, visit.name, stat, max))
            .flatten()
            .filter(|bytes| fits || self.objects.has(Id::of(Kind::Blob, bytes)));
        let Some(bytes) = bytes else { return Ok(visit.node(skipped, 0)) };

        let id = self.objects.put(Kind::Blob, bytes)?;
        self.budget.note_new_content(path, id, size);
        if !is_written && old_entry.is_none_or(|old| old.id != id) {
            self.unsynced.push(path.into());
        }
        let changed =
            Duration::new(stat.st_ctime.try_into().unwrap_or(0), stat.st_ctime_nsec as u32);
        let is_settled =
            changed + RACY_MARGINS[usize::from(changed.subsec_nanos() == 0)] < self.started;
        Ok(visit.node(Entry::new(stat.st_mode, id), if is_settled { hash } else { 0 }))
    }
}
