//! Writing checkpointed content into a folder, all or nothing.
//!
//! First comes a plan, which is stored: for each path, what is there and what is to be. Carrying it
//! out skips what is already done, so after a crash it is simply carried out again.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Permissions, PermissionsExt};
use rustix::fs::{AtFlags, FileType};
use serde::{Deserialize, Serialize};

use super::compare::{Change, MOST_NAMED, Revealed, compare, describe, leaf};
use super::merge::merge;
use super::objects::{Id, Kind, Objects};
use super::scan::content;
use super::tree::Entry;
use super::{MakePlan, Planned, Restore};
use crate::error::IoContext;
use crate::jail::Jail;
use crate::{ErrorKind, Result, atomic};

#[derive(Clone, Serialize, Deserialize)]
struct Step {
    path: Vec<u8>,
    from: Option<Entry>,
    to: Option<Entry>,
}

impl Step {
    fn path(&self) -> &Path {
        OsStr::from_bytes(&self.path).as_ref()
    }
}

fn steps(objects: &Objects, plan: &str) -> io::Result<Vec<Step>> {
    Ok(serde_json::from_slice(&objects.get(Id::parse(plan)?)?)?)
}

/// The paths of a plan, but for folders that may hold what others have changed.
pub(super) fn paths(objects: &Objects, plan: &str) -> io::Result<Vec<PathBuf>> {
    let steps = steps(objects, plan)?;
    // No name has a NUL, so this visits a folder and nothing in it.
    let path = |step: &Step| {
        if step.to.is_some_and(Entry::is_folder) || step.from.is_some_and(Entry::is_folder) {
            step.path().join("\0")
        } else {
            step.path().into()
        }
    };
    Ok(steps.iter().map(path).collect())
}

pub(crate) fn plan(jail: &Jail, request: MakePlan) -> Result<Planned> {
    let (spans, into) = match request {
        MakePlan::Undo(spans) => (spans, None),
        MakePlan::Merge { span, into } => (vec![span], Some(into)),
    };
    let other = into.as_deref().map(|folder| jail.elsewhere(folder)).transpose()?;
    let mut objects = Objects::open(&jail.workspace.checkpoints).at("the checkpoints")?;
    let revealed = if into.is_some() { Revealed::IsNew } else { Revealed::WasThere };
    let changes = compare(&objects, &spans, revealed).at("the checkpoints")?;
    let target = other.as_ref().unwrap_or(jail);

    let (mut steps, mut conflicts, mut replaced) = (Vec::new(), Vec::new(), HashSet::new());
    for (path, change) in &changes.paths {
        let step = step(target, &mut objects, path, *change, into.is_some(), &replaced)
            .at(path.display())?;
        match step {
            None => conflicts.push(path.display().to_string()),
            Some(step) if step.from == step.to => {}
            Some(step) => {
                replaced.extend(leaf(step.from).map(|_| path.as_path()));
                steps.push(step);
            }
        }
    }
    if !conflicts.is_empty() {
        let (count, named) =
            (conflicts.len(), conflicts[..conflicts.len().min(MOST_NAMED)].join(", "));
        return Err(ErrorKind::Conflict.because(match into {
            Some(folder) => format!(
                "Nothing was changed. {count} paths conflict with what is now in {}: {named}. Make \
                 them agree on either side, then apply again.",
                folder.display()
            ),
            None => format!(
                "Nothing was changed. Someone else has changed {count} of the paths since this \
                 session did: {named}. Rewind less far, or use session_fork."
            ),
        }));
    }
    let stored = serde_json::to_vec(&steps)
        .map_err(io::Error::from)
        .and_then(|json| objects.put(Kind::Blob, json));
    let plan = stored.and_then(|id| objects.sync().map(|()| id.name())).at("the checkpoints")?;
    let files = steps.iter().filter_map(|step| describe(step.path(), step.from, step.to));
    let total_files = files.clone().count();
    Ok(Planned {
        plan,
        total_files,
        files: files.take(MOST_NAMED).collect(),
        left_out: changes.left_out,
    })
}

/// What to do at one path, or `None` for a conflict. `replaced` has the files that go earlier.
fn step(
    target: &Jail,
    objects: &mut Objects,
    path: &Path,
    change: Change,
    merges: bool,
    replaced: &HashSet<&Path>,
) -> io::Result<Option<Step>> {
    let (expected, wanted) =
        if merges { (change.before, change.after) } else { (change.after, change.before) };
    let (from, bytes) = match find(target, path) {
        Found::Nothing => (None, Vec::new()),
        Found::Blocked if wanted.is_none() || path.ancestors().any(|it| replaced.contains(it)) => {
            (None, Vec::new())
        }
        Found::Blocked => return Ok(None),
        Found::Entry(entry, bytes) => (Some(entry), bytes),
    };
    let only_folders = [from, expected, wanted].into_iter().all(|entry| leaf(entry).is_none());
    let to = match (expected, wanted, from) {
        _ if from == wanted => wanted,
        // A folder that someone has removed is not brought back for its mode.
        (Some(_), Some(_), None) if only_folders => None,
        _ if only_folders || from == change.interleaved.unwrap_or(expected) => wanted,
        (Some(base), Some(ours), Some(theirs)) if merges => {
            match merge(objects, base, ours, theirs, &bytes)? {
                None => return Ok(None),
                merged => merged,
            }
        }
        _ => return Ok(None),
    };
    if from != to && leaf(from).is_some() {
        // Kept, so that the plan can be taken back.
        objects.put(Kind::Blob, bytes)?;
    }
    Ok(Some(Step { path: path.as_os_str().as_bytes().into(), from, to }))
}

enum Found {
    Nothing,
    /// What should be a folder above it is a file or a link.
    Blocked,
    Entry(Entry, Vec<u8>),
}

/// The folder that holds `path`, reached through no link.
fn parent(jail: &Jail, path: &Path) -> io::Result<Dir> {
    let flags =
        rustix::fs::OFlags::DIRECTORY | rustix::fs::OFlags::NOFOLLOW | rustix::fs::OFlags::CLOEXEC;
    path.parent().into_iter().flatten().try_fold(jail.dir.try_clone()?, |folder, name| {
        Ok(Dir::from(rustix::fs::openat(&folder, name, flags, rustix::fs::Mode::empty())?))
    })
}

fn find(jail: &Jail, path: &Path) -> Found {
    let name = path.file_name().unwrap_or_default();
    let found = parent(jail, path)
        .and_then(|it| Ok((rustix::fs::statat(&it, name, AtFlags::SYMLINK_NOFOLLOW)?, it)));
    let (stat, folder) = match found {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Found::Nothing,
        Err(_) => return Found::Blocked,
        Ok(found) => found,
    };
    let bytes = match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => {
            return Found::Entry(Entry::new(stat.st_mode, Id::default()), Vec::new());
        }
        FileType::RegularFile | FileType::Symlink => {
            content(folder.as_fd(), name, &stat, jail.workspace.limits.checkpoint_file_bytes)
        }
        _ => None,
    };
    match bytes {
        Some(bytes) => Found::Entry(Entry::new(stat.st_mode, Id::of(Kind::Blob, &bytes)), bytes),
        None => Found::Entry(Entry::left_out(Id::default()), Vec::new()),
    }
}

pub(crate) fn restore(jail: &Jail, Restore { plan, folder }: Restore) -> Result<()> {
    let other = folder.as_deref().map(|folder| jail.elsewhere(folder)).transpose()?;
    let target = other.as_ref().unwrap_or(jail);
    let objects = Objects::open(&jail.workspace.checkpoints).at("the checkpoints")?;
    let steps = steps(&objects, &plan).at("the checkpoints")?;
    let Err(error) = carry_out(target, &objects, &steps, true) else { return Ok(()) };
    let back: Vec<_> =
        steps.into_iter().map(|step| Step { from: step.to, to: step.from, ..step }).collect();
    let outcome = match carry_out(target, &objects, &back, false) {
        Ok(()) => "Nothing was changed".into(),
        Err(second) => format!("It could not all be taken back: {second}"),
    };
    // What stands in the way is someone else's.
    let kind = if error.kind == ErrorKind::Invalid { ErrorKind::Conflict } else { error.kind };
    Err(kind.because(format!("{error}. {outcome}.")))
}

/// With `strict` it stops at the first failure. Without, it does what it can and returns that.
fn carry_out(jail: &Jail, objects: &Objects, steps: &[Step], strict: bool) -> Result<()> {
    let removals = steps.iter().rev().map(|step| (step, remove(jail, step)));
    let writes = steps.iter().map(|step| (step, write(jail, objects, step)));
    // Last, since a folder's mode may close it.
    let modes = steps.iter().rev().map(|step| (step, set_folder_mode(jail, step)));
    let mut failures = removals
        .chain(writes)
        .chain(modes)
        .filter_map(|(step, done)| done.at(step.path().display()).err());
    let first = failures.next();
    if !strict {
        failures.for_each(drop);
    }
    first.map_or(Ok(()), Err)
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
