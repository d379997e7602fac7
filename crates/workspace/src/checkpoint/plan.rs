//! Working out an undo or a merge, with nothing written to its folder.
//!
//! A plan is stored as an object: for each path, what is there and what is to be.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_std::fs::Dir;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use serde::{Deserialize, Serialize};

use super::compare::{Change, Ignored, MOST_NAMED, compare, count_paths, describe, leaf};
use super::merge::merge;
use super::objects::{Id, Kind, Objects};
use super::scan::content;
use super::tree::Entry;
use super::{left_behind, unheld};
use crate::api::{MakePlan, Planned};
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::jail::Jail;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Step {
    pub path: Vec<u8>,
    pub from: Option<Entry>,
    pub to: Option<Entry>,
}

impl Step {
    pub fn path(&self) -> &Path {
        OsStr::from_bytes(&self.path).as_ref()
    }
}

pub(super) fn steps(objects: &Objects, plan: &str) -> io::Result<Vec<Step>> {
    Ok(serde_json::from_slice(&objects.get(Id::parse(plan)?)?)?)
}

pub(crate) fn plan(jail: &Jail, request: MakePlan) -> Result<Planned> {
    let (spans, into) = match request {
        MakePlan::Undo(spans) => (spans, None),
        MakePlan::Merge { span, into } => (vec![span], Some(into)),
    };
    let other = into.as_deref().map(|folder| jail.elsewhere(folder)).transpose()?;
    let mut objects = Objects::open(&jail.settings.checkpoints).at("the checkpoints")?;
    let ignored = if into.is_some() { Ignored::WasMissing } else { Ignored::WasThere };
    let mut changes = compare(jail, &objects, &spans, ignored).at("the checkpoints")?;
    let mut applied = None;
    if let Some(source) = &other {
        let new = left_behind::set_aside(jail, source, &mut changes);
        unheld::resolve(jail, source, &objects, &mut changes)?;
        if !new.is_empty() {
            let new = Vec::from_iter(new.iter().map(AsRef::as_ref));
            let tree = Id::parse(&spans[0].1)
                .and_then(|tree| left_behind::without(&mut objects, tree, &new));
            applied = Some(tree.at("the checkpoints")?.name());
        }
    }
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
        let count = conflicts.len();
        let named = conflicts[..conflicts.len().min(MOST_NAMED)].join(", ");
        return Err(ErrorKind::Conflict.because(match into {
            Some(folder) => format!(
                "Nothing was changed. What is now in {} conflicts with {}: {named}. Make the two \
                 sides agree, then apply again.",
                folder.display(),
                count_paths(count)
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
        applied,
        total_files,
        files: files.take(MOST_NAMED).collect(),
        left_out: changes.left_out(Path::new("")),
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

pub(super) enum Found {
    Nothing,
    /// What should be a folder above it is a file or a link.
    Blocked,
    Entry(Entry, Vec<u8>),
}

/// The folder that holds `path`, reached through no link.
pub(super) fn parent(jail: &Jail, path: &Path) -> io::Result<Dir> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    path.parent().into_iter().flatten().try_fold(jail.dir.try_clone()?, |folder, name| {
        Ok(Dir::from(rustix::fs::openat(&folder, name, flags, Mode::empty())?))
    })
}

/// What is at `path`, reached through no link, and the folder that holds it.
pub(super) fn stat(jail: &Jail, path: &Path) -> io::Result<(Stat, Dir)> {
    let (folder, name) = (parent(jail, path)?, path.file_name().unwrap_or_default());
    Ok((rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?, folder))
}

pub(super) fn find(jail: &Jail, path: &Path) -> Found {
    let name = path.file_name().unwrap_or_default();
    let (stat, folder) = match stat(jail, path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Found::Nothing,
        Err(_) => return Found::Blocked,
        Ok(found) => found,
    };
    let bytes = match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => {
            return Found::Entry(Entry::new(stat.st_mode, Id::default()), Vec::new());
        }
        FileType::RegularFile | FileType::Symlink => {
            content(folder.as_fd(), name, &stat, jail.settings.limits.checkpoint_file_bytes)
        }
        _ => None,
    };
    match bytes {
        Some(bytes) => Found::Entry(Entry::new(stat.st_mode, Id::of(Kind::Blob, &bytes)), bytes),
        None => Found::Entry(Entry::left_out(0), Vec::new()),
    }
}
