//! Carrying out a plan, all or nothing.
//!
//! What is already done is skipped, so after a crash the plan is simply carried out again. People go
//! on working meanwhile, so each path is checked again just before it is changed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use cap_std::fs::{Permissions, PermissionsExt};

use super::compare::MOST_NAMED;
use super::merge::merge;
use super::objects::{Kind, Objects};
use super::plan::{Found, Step, find, parent, stat, steps};
use super::stamp::stamp;
use super::tree::Entry;
use crate::api::Restore;
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::fs::atomic;
use crate::fs::jail::Jail;

pub(crate) fn restore(jail: &Jail, Restore { plan, folder }: Restore) -> Result<()> {
    let other = folder.as_deref().map(|folder| jail.elsewhere(folder)).transpose()?;
    let objects = Objects::open(&jail.settings.checkpoints).at("the checkpoints")?;
    let steps = steps(&objects, &plan).at("the checkpoints")?;
    let mut restorer =
        Restorer { jail: other.as_ref().unwrap_or(jail), objects, has_met_change: false };
    let mut tasks: Vec<_> = steps
        .into_iter()
        .map(|step| Task { step, merges: other.is_some(), has_written: false })
        .collect();
    let Some((_, error)) = restorer.carry_out(&mut tasks).next() else { return Ok(()) };

    // An earlier host may have taken any step, so all are taken back. But only where this one has
    // written is it known that a change stands, which must then be taken out of any later edit.
    let has_written: Vec<_> = tasks.iter().map(|task| task.has_written).collect();
    for Task { step, merges, has_written } in &mut tasks {
        (step.from, step.to, *merges) = (step.to, step.from, *has_written);
    }
    restorer.has_met_change = false;
    let mut failures: Vec<_> = restorer.carry_out(&mut tasks).collect();
    // Unless an earlier host has left a trace, an edited path that this one did not write is untouched.
    let was_resumed = restorer.has_met_change
        || tasks.iter().zip(&has_written).any(|(task, before)| task.has_written && !before);
    failures.retain(|(number, error)| {
        was_resumed || has_written[*number] || error.kind != ErrorKind::Conflict
    });
    let paths: BTreeSet<_> =
        failures.iter().map(|(number, _)| tasks[*number].step.path()).collect();
    let named: Vec<_> = paths.iter().take(MOST_NAMED).map(|it| it.display().to_string()).collect();
    let outcome = match failures.first() {
        None => "Nothing was changed".into(),
        Some((_, second)) => format!(
            "It could not all be taken back: {second}. {} of the paths may still hold its changes: {}",
            paths.len(),
            named.join(", ")
        ),
    };
    Err(error.kind.because(format!("{error}. {outcome}.")))
}

struct Task {
    step: Step,
    /// Whether an edit that the step does not expect is merged with it, or is a conflict.
    merges: bool,
    has_written: bool,
}

struct Restorer<'a> {
    jail: &'a Jail<'a>,
    objects: Objects,
    /// Whether an edited file was left alone although a step could have been merged into it.
    has_met_change: bool,
}

#[derive(Clone, Copy)]
enum Phase {
    Remove,
    Write,
    /// Last, since a folder's mode may close it.
    SetFolderMode,
}

impl Restorer<'_> {
    /// The failures, each with its task's number. Tasks are done only as far as these are asked for.
    fn carry_out(&mut self, tasks: &mut [Task]) -> impl Iterator<Item = (usize, Error)> {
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
            // What stands in the way is someone else's.
            if error.kind == ErrorKind::Invalid {
                error.kind = ErrorKind::Conflict;
            }
            Some((number, error))
        })
    }

    /// Removes what cannot be replaced in one move.
    fn remove(&self, Task { step, has_written, .. }: &mut Task) -> io::Result<()> {
        let Some(from) = step.from.filter(|_| !is_replaced_in_place(step)) else { return Ok(()) };
        let (path, name) = (step.path(), step.path().file_name().unwrap_or_default());
        let _lock = atomic::lock(self.jail, path);
        let Found::Entry(found, _) = find(self.jail, path) else { return Ok(()) };
        if from.is_folder() {
            // A folder that holds something of someone else's stays.
            if parent(self.jail, path)?.remove_dir(name).is_err() {
                return Ok(());
            }
        } else if found == from {
            parent(self.jail, path)?.remove_file(name)?;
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
        let current_stamp = || stat(jail, path).ok().map(|(stat, _)| stamp(&stat));
        let seen = current_stamp();
        match find(jail, path) {
            Found::Entry(found, _) if is_done(found, to) => return Ok(()),
            Found::Entry(found, _) if found.is_folder() => {
                return Err(io::ErrorKind::DirectoryNotEmpty.into());
            }
            Found::Entry(found, _) if Some(found) == task.step.from => {}
            Found::Entry(found, bytes) => {
                let base = task.step.from.ok_or_else(changed_meanwhile)?;
                match merge(&mut self.objects, base, to, found, &bytes) {
                    // It was written before a crash, and has been edited since.
                    Ok(Some(merged)) if merged == found => return Ok(()),
                    Ok(Some(merged)) if task.merges => to = merged,
                    Err(error) if task.merges => return Err(error),
                    outcome => {
                        self.has_met_change |= matches!(outcome, Ok(Some(_)));
                        return Err(changed_meanwhile());
                    }
                }
                // Kept, so that the step can be taken back.
                self.objects.put(Kind::Blob, bytes)?;
                self.objects.sync()?;
                (task.step.from, task.step.to) = (Some(found), Some(to));
            }
            Found::Nothing if to.is_folder() || !is_replaced_in_place(&task.step) => {}
            Found::Nothing => return Err(changed_meanwhile()),
            Found::Blocked => return parent(jail, path).and(Err(changed_meanwhile())),
        }
        let (folder, name) =
            (atomic::make_parent(jail, path)?, path.file_name().unwrap_or_default());
        if to.is_file() {
            // Writing and syncing the new content takes long enough for someone to save the file.
            let bytes = self.objects.get(to.id)?;
            return atomic::write(jail, path, &bytes, Some(to.mode & 0o777), || {
                let is_as_seen = current_stamp() == seen;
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
        match find(self.jail, step.path()) {
            Found::Entry(found, _) if found.is_folder() && found != to => {
                self.jail.dir.set_permissions(step.path(), Permissions::from_mode(to.mode & 0o777))
            }
            _ => Ok(()),
        }
    }
}

/// Whether the path exists throughout: a folder stays, and a file is renamed over a file or link.
fn is_replaced_in_place(step: &Step) -> bool {
    step.from.zip(step.to).is_some_and(|(from, to)| match from.is_folder() {
        true => to.is_folder(),
        false => to.is_file(),
    })
}

/// A folder's mode is set later.
fn is_done(found: Entry, to: Entry) -> bool {
    found == to || (found.is_folder() && to.is_folder())
}

fn changed_meanwhile() -> io::Error {
    io::Error::new(io::ErrorKind::AlreadyExists, "someone else changed it meanwhile")
}
