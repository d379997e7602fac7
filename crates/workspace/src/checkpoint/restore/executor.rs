//! Carrying out a plan, all or nothing.
//!
//! Steps that are already done are skipped, so after a crash the plan is simply run again. People
//! may keep editing while it runs, so each path is checked again just before it is changed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use cap_std::fs::{Permissions, PermissionsExt};

use super::merge::merge;
use crate::api::Restore;
use crate::checkpoint::MAX_NAMED;
use crate::checkpoint::disk::read::{OnDisk, lstat, open_parent, read_entry};
use crate::checkpoint::disk::stat_hash::stat_hash;
use crate::checkpoint::storage::Kind;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::plan::{Step, read_plan};
use crate::checkpoint::storage::tree::Entry;
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::fs::atomic;
use crate::fs::jail::Jail;

pub(crate) fn restore(jail: &Jail, Restore { plan, folder }: Restore) -> Result<()> {
    let other = folder.as_deref().map(|folder| jail.elsewhere(folder)).transpose()?;
    let objects = Objects::open(&jail.settings.checkpoints).at("the checkpoints")?;
    let steps = read_plan(&objects, &plan).at("the checkpoints")?;
    let mut restorer =
        Restorer { jail: other.as_ref().unwrap_or(jail), objects, found_mergeable_edit: false };
    let mut tasks: Vec<_> = steps
        .into_iter()
        .map(|step| Task { step, merges: other.is_some(), has_written: false })
        .collect();
    let Some((_, error)) = restorer.run(&mut tasks).next() else { return Ok(()) };

    // Roll back every step, because a host that crashed may have done any of them. Merge only where
    // this run wrote: only there is a later edit known to contain the plan's change.
    let has_written: Vec<_> = tasks.iter().map(|task| task.has_written).collect();
    for Task { step, merges, has_written } in &mut tasks {
        (step.from, step.to, *merges) = (step.to, step.from, *has_written);
    }
    restorer.found_mergeable_edit = false;
    let mut failures: Vec<_> = restorer.run(&mut tasks).collect();
    // A conflict at a path that this run did not write is just someone's edit, and is not reported,
    // unless there are signs that an earlier host ran part of the plan.
    let was_resumed = restorer.found_mergeable_edit
        || tasks.iter().zip(&has_written).any(|(task, before)| task.has_written && !before);
    failures.retain(|(number, error)| {
        was_resumed || has_written[*number] || error.kind != ErrorKind::Conflict
    });
    let paths: BTreeSet<_> =
        failures.iter().map(|(number, _)| tasks[*number].step.path()).collect();
    let named: Vec<_> = paths.iter().take(MAX_NAMED).map(|it| it.display().to_string()).collect();
    let outcome = match failures.first() {
        None => "Nothing was changed".into(),
        Some((_, second)) => format!(
            "The rollback also failed: {second}. {} of the paths may still hold its changes: {}",
            paths.len(),
            named.join(", ")
        ),
    };
    Err(error.kind.because(format!("{error}. {outcome}.")))
}

struct Task {
    step: Step,
    /// True if an unexpected edit is merged with the step. Otherwise it is a conflict.
    merges: bool,
    has_written: bool,
}

struct Restorer<'a> {
    jail: &'a Jail<'a>,
    objects: Objects,
    /// True if an edited file was left alone although its step would have merged cleanly. In a
    /// rollback, that suggests that the file contains the plan's change.
    found_mergeable_edit: bool,
}

#[derive(Clone, Copy)]
enum Phase {
    Remove,
    Write,
    /// This comes last, because a folder's new mode may forbid writing in it.
    SetFolderMode,
}

impl Restorer<'_> {
    /// Runs the tasks lazily, and yields each failure with its task's index. So a caller that takes
    /// only the first failure stops the run there.
    fn run(&mut self, tasks: &mut [Task]) -> impl Iterator<Item = (usize, Error)> {
        let numbers = 0..tasks.len();
        let removals = numbers.clone().rev().map(|number| (Phase::Remove, number));
        let writes = numbers.clone().map(|number| (Phase::Write, number));
        let modes = numbers.rev().map(|number| (Phase::SetFolderMode, number));
        removals.chain(writes).chain(modes).filter_map(move |(phase, number)| {
            let task = &mut tasks[number];
            let done = match phase {
                Phase::Remove => self.remove(task),
                Phase::Write => self.write(task),
                Phase::SetFolderMode => self.set_folder_mode(&task.step),
            };
            let mut error = done.at(task.step.path().display()).err()?;
            // Something that someone else created is in the way.
            if error.kind == ErrorKind::Invalid {
                error.kind = ErrorKind::Conflict;
            }
            Some((number, error))
        })
    }

    /// Removes what is at the path, unless it can be replaced atomically.
    fn remove(&self, Task { step, has_written, .. }: &mut Task) -> io::Result<()> {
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
        atomic::sync_parent(self.jail, path)
    }

    fn write(&mut self, task: &mut Task) -> io::Result<()> {
        let (Some(mut to), path) = (task.step.to, &task.step.path().to_owned()) else {
            return Ok(());
        };
        let jail = self.jail;
        let _lock = atomic::lock(jail, path);
        let current_hash = || lstat(jail, path).ok().map(|(stat, _)| stat_hash(&stat));
        let seen = current_hash();
        match read_entry(jail, path) {
            OnDisk::Entry(found, _) if is_done(found, to) => return Ok(()),
            OnDisk::Entry(found, _) if found.is_folder() => {
                return Err(io::ErrorKind::DirectoryNotEmpty.into());
            }
            OnDisk::Entry(found, _) if Some(found) == task.step.from => {}
            OnDisk::Entry(found, bytes) => {
                let base = task.step.from.ok_or_else(changed_meanwhile)?;
                match merge(&mut self.objects, base, to, found, &bytes) {
                    // The file was written before a crash, and has been edited since.
                    Ok(Some(merged)) if merged == found => return Ok(()),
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
        let (folder, name) =
            (atomic::make_parent(jail, path)?, path.file_name().unwrap_or_default());
        if to.is_file() {
            // Writing and syncing the new content takes long enough for someone to save the file.
            let bytes = self.objects.get(to.id)?;
            return atomic::write(jail, path, &bytes, Some(to.mode & 0o777), || {
                let is_as_seen = current_hash() == seen;
                task.has_written |= is_as_seen;
                is_as_seen.then_some(()).ok_or_else(changed_meanwhile)
            });
        }
        if to.is_folder() {
            folder.create_dir(name)?;
        } else {
            folder.symlink_contents(OsStr::from_bytes(&self.objects.get(to.id)?), name)?;
        }
        task.has_written = true;
        atomic::sync_parent(jail, path)
    }

    fn set_folder_mode(&self, step: &Step) -> io::Result<()> {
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
