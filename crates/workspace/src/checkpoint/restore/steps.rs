//! Changing one path as a step of a plan says.
//!
//! People may keep editing while a plan runs, so each path is checked again just before it is changed.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_std::fs::{Dir, Permissions, PermissionsExt};

use super::merge::merge;
use crate::checkpoint::disk::read::{OnDisk, lstat, open_parent, read_entry};
use crate::checkpoint::storage::Kind;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::plan::Step;
use crate::checkpoint::storage::tree::Entry;
use crate::fs::atomic;
use crate::fs::jail::Jail;
use crate::fs::staged::StagedFile;
use crate::os::stat::stat_hash;

pub(super) struct Task {
    pub step: Step,
    /// True if an unexpected edit is merged with the step. Otherwise it is a conflict.
    pub merges: bool,
    pub has_written: bool,
}

/// A file's new content, which is not yet at its path.
pub(super) struct Staged<'a> {
    pub content: StagedFile<'a>,
    /// The stat hash of what was at the path when the content was chosen.
    seen: Option<u64>,
}

pub(super) struct Restorer<'a> {
    pub jail: &'a Jail<'a>,
    pub objects: Objects,
    /// If true, the caller syncs the file system, and no step syncs its own change.
    pub syncs_in_bulk: bool,
    /// True if an edited file was left alone although its step would have merged cleanly. In a
    /// rollback, that suggests that the file contains the plan's change.
    pub found_mergeable_edit: bool,
}

impl Restorer<'_> {
    /// Removes what is at the path, unless it can be replaced atomically.
    pub fn remove(&self, Task { step, has_written, .. }: &mut Task) -> io::Result<()> {
        let Some(from) = step.from.filter(|_| !is_replaced_in_place(step)) else { return Ok(()) };
        let (path, name) = (step.path(), step.path().file_name().unwrap_or_default());
        let _lock = atomic::lock(self.jail, path);
        let OnDisk::Entry(found, _) = read_entry(self.jail, path) else { return Ok(()) };
        if from.is_folder() {
            // A folder that still contains someone else's files is kept.
            if open_parent(self.jail, path)?.remove_dir(name).is_err() {
                return Ok(());
            }
        } else if found == from {
            open_parent(self.jail, path)?.remove_file(name)?;
        } else if step.to.is_some_and(|to| is_done(found, to)) {
            return Ok(());
        } else {
            return Err(changed_meanwhile());
        }
        *has_written = true;
        self.sync_parent(path)
    }

    fn sync_parent(&self, path: &Path) -> io::Result<()> {
        if self.syncs_in_bulk { Ok(()) } else { atomic::sync_parent(self.jail, path) }
    }

    /// Writes one path from start to end.
    pub fn write(&mut self, task: &mut Task) -> io::Result<()> {
        let (_lock, folder) = (atomic::lock(self.jail, task.step.path()), OnceCell::new());
        let Some(staged) = self.stage(task, &folder)? else { return Ok(()) };
        staged.content.file.sync_all()?;
        self.replace(task, staged)?.then_some(()).ok_or_else(changed_meanwhile)
    }

    /// Puts a file whose content is synced at its path. Returns false if the path has changed since it was
    /// staged, which takes long enough for someone to save the file. The caller holds the path's lock.
    pub fn replace(&self, task: &mut Task, Staged { content, seen }: Staged) -> io::Result<bool> {
        let path = task.step.path();
        if self.current_hash(path) != seen {
            return Ok(false);
        }
        task.has_written = true;
        content.replace(path.file_name().unwrap_or_default())?;
        self.sync_parent(path).map(|()| true)
    }

    fn current_hash(&self, path: &Path) -> Option<u64> {
        lstat(self.jail, path).ok().map(|(stat, _)| stat_hash(&stat))
    }

    /// Makes a folder or a symlink at once, and returns a file for `replace`. It opens the path's folder
    /// in `folder`.
    pub fn stage<'a>(
        &mut self,
        task: &mut Task,
        folder: &'a OnceCell<Dir>,
    ) -> io::Result<Option<Staged<'a>>> {
        let (Some(mut to), path) = (task.step.to, &task.step.path().to_owned()) else {
            return Ok(None);
        };
        let (jail, seen) = (self.jail, self.current_hash(path));
        match read_entry(jail, path) {
            OnDisk::Entry(found, _) if is_done(found, to) => return Ok(None),
            OnDisk::Entry(found, _) if found.is_folder() => {
                return Err(io::ErrorKind::DirectoryNotEmpty.into());
            }
            OnDisk::Entry(found, _) if Some(found) == task.step.from => {}
            OnDisk::Entry(found, bytes) => {
                let base = task.step.from.ok_or_else(changed_meanwhile)?;
                match merge(&mut self.objects, base, to, found, &bytes) {
                    // The file was written before a crash, and has been edited since.
                    Ok(Some(merged)) if merged == found => return Ok(None),
                    Ok(Some(merged)) if task.merges => to = merged,
                    Err(error) if task.merges => return Err(error),
                    outcome => {
                        self.found_mergeable_edit |= matches!(outcome, Ok(Some(_)));
                        return Err(changed_meanwhile());
                    }
                }
                // Store the edited content, so that the step can be rolled back.
                self.objects.put(Kind::Blob, bytes)?;
                self.objects.sync()?;
                (task.step.from, task.step.to) = (Some(found), Some(to));
            }
            OnDisk::Nothing if to.is_folder() || !is_replaced_in_place(&task.step) => {}
            OnDisk::Nothing => return Err(changed_meanwhile()),
            OnDisk::Blocked => return open_parent(jail, path).and(Err(changed_meanwhile())),
        }
        let (opened, name) =
            (atomic::make_parent(jail, path)?, path.file_name().unwrap_or_default());
        let folder = folder.get_or_init(|| opened);
        if to.is_file() {
            let content =
                atomic::stage(folder, name, &self.objects.get(to.id)?, Some(to.mode & 0o777))?;
            return Ok(Some(Staged { content, seen }));
        }
        if to.is_folder() {
            folder.create_dir(name)?;
        } else {
            folder.symlink_contents(OsStr::from_bytes(&self.objects.get(to.id)?), name)?;
        }
        task.has_written = true;
        self.sync_parent(path).map(|()| None)
    }

    pub fn set_folder_mode(&self, step: &Step) -> io::Result<()> {
        let Some(to) = step.to.filter(|to| to.is_folder()) else { return Ok(()) };
        match read_entry(self.jail, step.path()) {
            OnDisk::Entry(found, _) if found.is_folder() && found != to => {
                self.jail.dir.set_permissions(step.path(), Permissions::from_mode(to.mode & 0o777))
            }
            _ => Ok(()),
        }
    }
}

/// Whether the path exists throughout: a folder stays a folder, or a file is renamed over a file or
/// link.
fn is_replaced_in_place(step: &Step) -> bool {
    step.from.zip(step.to).is_some_and(|(from, to)| match from.is_folder() {
        true => to.is_folder(),
        false => to.is_file(),
    })
}

/// Any folder counts as done, because its mode is set in a later phase.
fn is_done(found: Entry, to: Entry) -> bool {
    found == to || (found.is_folder() && to.is_folder())
}

fn changed_meanwhile() -> io::Error {
    io::Error::new(io::ErrorKind::AlreadyExists, "someone else changed it meanwhile")
}
