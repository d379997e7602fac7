//! Deciding what to record for one path: its content, a placeholder, or nothing.

use std::ffi::OsStr;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, FileType};

use super::{Scanner, Visit};
use crate::checkpoint::disk::read::read_content;
use crate::checkpoint::marks::{MAX_DEPTH, Marks};
use crate::checkpoint::scan::node::Node;
use crate::checkpoint::storage::tree::Entry;
use crate::checkpoint::storage::{Id, Kind};
use crate::fs::{mirror, staged};
use crate::os::stat::{settled_hash, stat_hash};

impl Scanner<'_> {
    /// Scans one path. Returns `None` if it is hidden or missing, or is an unfinished write, FIFO, socket or
    /// device.
    pub(super) fn entry(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        path: &mut PathBuf,
        old: Option<Node>,
        marks: &Marks,
        in_ignored: bool,
    ) -> io::Result<Option<Node>> {
        if self.jail.hides(path) {
            return Ok(None);
        }
        if staged::is_temporary_name(name) {
            staged::remove_if_abandoned(parent, name);
            return Ok(None);
        }
        if let Some(outcome) = self.scope.outcomes.get(path) {
            let is_ignored = in_ignored || self.ignores.is_ignored(path, false);
            return Ok(outcome.map(|entry| Node::new(name.as_bytes(), (entry, 0, is_ignored))));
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
            // The copy of the log is not sampled, because logging a checkpoint changes it.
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
                let entry = self.placeholders.ignored(self.watcher, path, stat, in_ignored);
                return Ok(Some(visit.node(entry, 0)));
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
        let is_too_large = kind.is_file()
            && stat.st_size.unsigned_abs() > self.jail.settings.limits.checkpoint_file_bytes;
        let needs_room = (old.is_none() || placeholder.is_some()) && !is_written && !is_too_large;
        if needs_room && !self.budget.try_add_path(path, kind.is_dir(), &self.tracked) {
            return Ok(Some(visit.node(self.placeholders.skipped(self.watcher, path, &stat), 0)));
        }

        let node = if kind.is_dir() {
            let access = Access::READ_OK | Access::EXEC_OK;
            let opens = rustix::fs::accessat(parent, name, access, AtFlags::empty());
            if opens.is_err() || path.iter().count() > MAX_DEPTH {
                return Ok(Some(
                    visit.node(self.placeholders.skipped(self.watcher, path, &stat), 0),
                ));
            }
            // Scan all of a folder that had a placeholder, or its other paths would look deleted. And
            // in an ignored folder, a change to one path may change how the others are recorded.
            let needs_all =
                placeholder.is_some() || (self.scope.only.is_none() && (is_ignored || !was_folder));
            match self.folder(&visit, path, old, if needs_all { &Marks::All } else { marks }) {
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
            && self.placeholders.is_unchanged(placeholder, path, &stat)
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
        // A scan of named paths leaves this to the next whole one, which then looks for the other names.
        if stat.st_nlink > 1 && self.scope.only.is_none() {
            self.watcher.note_linked(path, stat);
        }
        if let Some(old) = old.filter(|old| old.stat_hash == hash) {
            return Ok(Node { is_ignored: visit.is_ignored, ..old });
        }
        if self.jail.abandoned.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let (size, skipped) = (stat.st_size.unsigned_abs(), Entry::skipped(hash));
        let has_priority = || is_written || self.tracked.has(path);
        let fits = self.budget.fits(self.objects, path, size, has_priority);
        // Content that is stored already needs no room, so each version is read once to find out.
        let max = self.jail.settings.limits.checkpoint_file_bytes;
        let bytes = (fits || old_entry != Some(skipped))
            .then(|| read_content(visit.parent, visit.name, stat, max))
            .flatten()
            .filter(|bytes| fits || self.objects.has(Id::of(Kind::Blob, bytes)));
        let Some(bytes) = bytes else {
            // Unless it is too large, the next scan may be able to read it or have room for it.
            if size <= max {
                self.watcher.marks.add(path);
            }
            return Ok(visit.node(skipped, 0));
        };

        let id = self.objects.put(Kind::Blob, bytes)?;
        self.budget.note_new_content(path, id, size);
        if !is_written && old_entry.is_none_or(|old| old.id != id) {
            self.unsynced.push(path.into());
        }
        let settled = settled_hash(stat, self.started);
        self.watcher.unsettled.extend(settled.is_none().then(|| path.into()));
        Ok(visit.node(Entry::new(stat.st_mode, id), settled.unwrap_or(0)))
    }
}
