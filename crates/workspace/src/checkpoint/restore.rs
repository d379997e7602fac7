//! Carrying out a plan, all or nothing.
//!
//! What is already done is skipped, so after a crash the plan is simply carried out again.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use cap_std::fs::{Permissions, PermissionsExt};

use super::Restore;
use super::objects::Objects;
use super::plan::{Found, Step, find, parent, steps};
use super::tree::Entry;
use crate::error::IoContext;
use crate::jail::Jail;
use crate::{Error, ErrorKind, Result, atomic};

pub(crate) fn restore(jail: &Jail, Restore { plan, folder }: Restore) -> Result<()> {
    let other = folder.as_deref().map(|folder| jail.elsewhere(folder)).transpose()?;
    let target = other.as_ref().unwrap_or(jail);
    let objects = Objects::open(&jail.workspace.checkpoints).at("the checkpoints")?;
    let steps = steps(&objects, &plan).at("the checkpoints")?;
    let Some(error) = carry_out(target, &objects, &steps).next() else { return Ok(()) };
    let back: Vec<_> =
        steps.into_iter().map(|step| Step { from: step.to, to: step.from, ..step }).collect();
    // Going back, it does what it can.
    let failures: Vec<_> = carry_out(target, &objects, &back).collect();
    let outcome = match failures.first() {
        None => "Nothing was changed".into(),
        Some(second) => format!("It could not all be taken back: {second}"),
    };
    // What stands in the way is someone else's.
    let kind = if error.kind == ErrorKind::Invalid { ErrorKind::Conflict } else { error.kind };
    Err(kind.because(format!("{error}. {outcome}.")))
}

/// The failures. Steps are taken only as far as these are asked for.
fn carry_out(jail: &Jail, objects: &Objects, steps: &[Step]) -> impl Iterator<Item = Error> {
    let removals = steps.iter().rev().map(|step| (step, remove(jail, step)));
    let writes = steps.iter().map(|step| (step, write(jail, objects, step)));
    // Last, since a folder's mode may close it.
    let modes = steps.iter().rev().map(|step| (step, set_folder_mode(jail, step)));
    removals
        .chain(writes)
        .chain(modes)
        .filter_map(|(step, done)| done.at(step.path().display()).err())
}

fn current(jail: &Jail, step: &Step) -> Option<Entry> {
    if let Found::Entry(entry, _) = find(jail, step.path()) { Some(entry) } else { None }
}

/// Removes what cannot be replaced in one move.
fn remove(jail: &Jail, step: &Step) -> io::Result<()> {
    let (Some(from), path) = (step.from, step.path()) else { return Ok(()) };
    let stays = step.to.is_some_and(|to| {
        (to.is_file() && !from.is_folder()) || (to.is_folder() && from.is_folder())
    });
    let name = path.file_name().unwrap_or_default();
    match (!stays).then(|| current(jail, step)).flatten() {
        // A folder that holds something of someone else's stays.
        Some(found) if found.is_folder() && from.is_folder() => {
            drop(parent(jail, path)?.remove_dir(name))
        }
        Some(found) if found == from => parent(jail, path)?.remove_file(name)?,
        _ => return Ok(()),
    }
    atomic::sync_parent(jail, path)
}

fn write(jail: &Jail, objects: &Objects, step: &Step) -> io::Result<()> {
    let (Some(to), path) = (step.to, step.path()) else { return Ok(()) };
    let _lock = atomic::lock(jail, path);
    match current(jail, step) {
        Some(found) if found == to || (found.is_folder() && to.is_folder()) => return Ok(()),
        Some(found) if found.is_folder() => return Err(io::ErrorKind::DirectoryNotEmpty.into()),
        // Someone has changed it since the plan was made, and has the last word.
        Some(found) if Some(found) != step.from => return Ok(()),
        _ => {}
    }
    let (folder, name) = (atomic::make_parent(jail, path)?, path.file_name().unwrap_or_default());
    if to.is_folder() {
        folder.create_dir(name)?;
    } else if to.is_link() {
        folder.symlink_contents(OsStr::from_bytes(&objects.get(to.id)?), name)?;
    } else {
        return atomic::write(jail, path, &objects.get(to.id)?, Some(to.mode & 0o777));
    }
    atomic::sync_parent(jail, path)
}

fn set_folder_mode(jail: &Jail, step: &Step) -> io::Result<()> {
    let Some(to) = step.to.filter(|to| to.is_folder()) else { return Ok(()) };
    match current(jail, step) {
        Some(found) if found.is_folder() && found != to => {
            jail.dir.set_permissions(step.path(), Permissions::from_mode(to.mode & 0o777))
        }
        _ => Ok(()),
    }
}
