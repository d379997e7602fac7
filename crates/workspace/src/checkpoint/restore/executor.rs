//! Carrying out a plan, all or nothing.
//!
//! Steps that are already done are skipped, so after a crash the plan is simply run again. A file's
//! content is on disk before it gets its name, so a power cut leaves either the old file or the new one.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt as _;

use cap_std::fs::MetadataExt as _;

use super::steps::{Restorer, Task};
use crate::api::Restore;
use crate::checkpoint::MAX_NAMED;
use crate::checkpoint::disk::fsync::MAX_SYNCED_SINGLY;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::plan::read_plan;
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::fs::atomic;
use crate::fs::jail::Jail;
use crate::os::linux;

/// A large plan writes this many files between two syncs. Each takes two descriptors meanwhile.
const BATCH: usize = 256;

pub(crate) fn restore(jail: &Jail, Restore { plan, folder }: Restore) -> Result<()> {
    let other = folder.as_deref().map(|folder| jail.elsewhere(folder)).transpose()?;
    let objects = Objects::open(&jail.settings.checkpoints).at("the checkpoints")?;
    let steps = read_plan(&objects, &plan).at("the checkpoints")?;
    let jail = other.as_ref().unwrap_or(jail);
    let syncs_in_bulk = steps.len() > MAX_SYNCED_SINGLY && linux::is_local(&jail.dir);
    let mut restorer = Restorer { jail, objects, syncs_in_bulk, found_mergeable_edit: false };
    let mut tasks: Vec<_> = steps
        .into_iter()
        .map(|step| Task { step, merges: other.is_some(), has_written: false })
        .collect();
    let Err(error) = run(&mut restorer, &mut tasks, |_, error| Err(error)) else { return Ok(()) };

    // Roll back every step, because a host that crashed may have done any of them. Merge only where
    // this run wrote: only there is a later edit known to contain the plan's change.
    let has_written: Vec<_> = tasks.iter().map(|task| task.has_written).collect();
    for Task { step, merges, has_written } in &mut tasks {
        (step.from, step.to, *merges) = (step.to, step.from, *has_written);
    }
    restorer.found_mergeable_edit = false;
    let mut failures = Vec::new();
    run(&mut restorer, &mut tasks, |number, error| {
        failures.push((number, error));
        Ok(())
    })?;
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

/// Runs the tasks. `failed` gets each failure with its task's index, and stops the run by returning it.
fn run(
    restorer: &mut Restorer,
    tasks: &mut [Task],
    mut failed: impl FnMut(usize, Error) -> Result<()>,
) -> Result<()> {
    let mut check = |number: usize, task: &Task, done: io::Result<()>| {
        done.at(task.step.path().display()).or_else(|mut error| {
            // Something that someone else created is in the way.
            if error.kind == ErrorKind::Invalid {
                error.kind = ErrorKind::Conflict;
            }
            failed(number, error)
        })
    };
    for (number, task) in tasks.iter_mut().enumerate().rev() {
        let done = restorer.remove(task);
        check(number, task, done)?;
    }
    for (round, batch) in tasks.chunks_mut(BATCH).enumerate() {
        // A task that the batch leaves undone meets its error again here.
        let is_done =
            if restorer.syncs_in_bulk { write_together(restorer, batch) } else { Vec::new() };
        for (at, task) in
            batch.iter_mut().enumerate().filter(|(at, _)| is_done.get(*at) != Some(&true))
        {
            let done = restorer.write(task);
            check(round * BATCH + at, task, done)?;
        }
    }
    // This comes last, because a folder's new mode may forbid writing in it.
    for (number, task) in tasks.iter().enumerate().rev() {
        check(number, task, restorer.set_folder_mode(&task.step))?;
    }
    if restorer.syncs_in_bulk { check(0, &tasks[0], sync_all(restorer.jail)) } else { Ok(()) }
}

/// Writes as many of the tasks as it can with one sync, and says which. It leaves the rest from the first
/// problem on, and a file that was edited meanwhile.
fn write_together(restorer: &mut Restorer, tasks: &mut [Task]) -> Vec<bool> {
    let folders = Vec::from_iter(tasks.iter().map(|_| OnceCell::new()));
    let (mut is_done, mut staged) = (vec![false; tasks.len()], Vec::new());
    let device = restorer.jail.dir.dir_metadata().ok().map(|it| it.dev());
    for (at, (task, folder)) in tasks.iter_mut().zip(&folders).enumerate() {
        match restorer.stage(task, folder) {
            Ok(None) => is_done[at] = true,
            // The sync does not cover another file system. And where a staged file needs a name, a
            // crash would leave a whole batch of them.
            Ok(Some(it))
                if !it.content.has_name()
                    && it.content.file.metadata().is_ok_and(|it| Some(it.dev()) == device) =>
            {
                staged.push((at, it));
            }
            _ => break,
        }
    }
    if !staged.is_empty() && sync_all(restorer.jail).is_ok() {
        for (at, staged) in staged {
            let _lock = atomic::lock(restorer.jail, tasks[at].step.path());
            is_done[at] = matches!(restorer.replace(&mut tasks[at], staged), Ok(true));
        }
    }
    is_done
}

fn sync_all(jail: &Jail) -> io::Result<()> {
    linux::sync_file_system(&File::open(jail.root)?)
}
