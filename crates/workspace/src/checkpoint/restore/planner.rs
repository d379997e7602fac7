//! Planning an undo or a merge. Nothing is written to the target folder.

use std::collections::HashSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::merge::merge;
use super::pending::Pending;
use super::{count_paths, ignored, skipped};
use crate::api::{MakePlan, Merge, ObjectName, Planned};
use crate::checkpoint::MAX_NAMED;
use crate::checkpoint::diff::compare::{Change, Changes, Ignored, compare, describe};
use crate::checkpoint::disk::read::{OnDisk, read_entry};
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::plan::{Step, write_plan};
use crate::checkpoint::storage::tree::{self, non_folder};
use crate::checkpoint::storage::{Id, Kind};
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::jail::Jail;

pub(crate) fn plan(jail: &Jail, request: MakePlan) -> Result<Planned> {
    let mut objects = Objects::open(&jail.settings.checkpoints).at("the checkpoints")?;
    let into = if let MakePlan::Merge(merge) = &request { Some(&*merge.into) } else { None };
    let other = into.map(|folder| jail.elsewhere(folder)).transpose()?;
    let target = other.as_ref().unwrap_or(jail);
    let (changes, applied, discarded) = match &request {
        MakePlan::Merge(merge) => to_merge(jail, target, &mut objects, merge)?,
        MakePlan::Undo(spans) => (
            compare(jail, &objects, spans, Ignored::WasThere).at("the checkpoints")?,
            None,
            Vec::new(),
        ),
    };

    let (mut steps, mut conflicts, mut replaced) = (Vec::new(), Vec::new(), HashSet::new());
    for (path, change) in &changes.paths {
        let step = step(target, &mut objects, path, *change, into.is_some(), &replaced)
            .at(path.display())?;
        match step {
            None => conflicts.push(path.display().to_string()),
            Some(step) if step.from == step.to => {}
            Some(step) => {
                replaced.extend(non_folder(step.from).map(|_| path.as_path()));
                steps.push(step);
            }
        }
    }
    if !conflicts.is_empty() {
        let count = conflicts.len();
        let named = conflicts[..conflicts.len().min(MAX_NAMED)].join(", ");
        return Err(ErrorKind::Conflict.because(match into {
            Some(folder) => format!(
                "Nothing was changed. What is now in {} conflicts with {}: {named}. Make the two \
                 sides agree, then apply again. If the other side is committed, session_sync brings it in.",
                folder.display(),
                count_paths(count)
            ),
            None => format!(
                "Nothing was changed. Someone else has changed {count} of the paths since this \
                 session did: {named}. Rewind less far, or use session_fork."
            ),
        }));
    }
    let plan = write_plan(&mut objects, &steps).at("the checkpoints")?.name();
    let files = steps.iter().filter_map(|step| describe(step.path(), step.from, step.to));
    let total_files = files.clone().count();
    Ok(Planned {
        plan,
        applied,
        total_files,
        files: files.take(MAX_NAMED).collect(),
        left_out: changes.left_out(Path::new("")),
        discarded: discarded.iter().take(MAX_NAMED).map(|it| it.display().to_string()).collect(),
    })
}

/// The changes that an apply makes, where the next one is to start if not at the span's end, and the paths
/// that the source has discarded.
fn to_merge(
    clone: &Jail,
    source: &Jail,
    objects: &mut Objects,
    request: &Merge,
) -> Result<(Changes, Option<ObjectName>, Vec<PathBuf>)> {
    let pending = Pending::new(clone, source, objects, request)?;
    let span = std::slice::from_ref(&pending.span);
    let mut changes = compare(clone, objects, span, Ignored::WasMissing).at("the checkpoints")?;
    let new = ignored::exclude(clone, source, &mut changes);
    let mut applied = pending.select(objects, &mut changes).at("the checkpoints")?;
    skipped::resolve(clone, source, objects, &mut changes)?;
    if applied.is_none() && !new.is_empty() {
        let new = Vec::from_iter(new.iter().map(AsRef::as_ref));
        let tree = Id::parse(&pending.span.1).and_then(|tree| tree::without(objects, tree, &new));
        applied = Some(tree.at("the checkpoints")?);
    }
    Ok((changes, applied.map(Id::name), pending.discarded))
}

/// The step for one path, or `None` for a conflict. `replaced` has the files and symlinks that
/// earlier steps remove or replace, so they do not block the paths below them.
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
    let (from, bytes) = match read_entry(target, path) {
        OnDisk::Nothing => (None, Vec::new()),
        OnDisk::Blocked if wanted.is_none() || path.ancestors().any(|it| replaced.contains(it)) => {
            (None, Vec::new())
        }
        OnDisk::Blocked => return Ok(None),
        OnDisk::Entry(entry, bytes) => (Some(entry), bytes),
    };
    let only_folders =
        [from, expected, wanted].into_iter().all(|entry| non_folder(entry).is_none());
    let to = match (expected, wanted, from) {
        _ if from == wanted => wanted,
        // A folder that someone has removed is not recreated just to change its mode.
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
    if from != to && non_folder(from).is_some() {
        // Store the current content, so that the plan can be rolled back.
        objects.put(Kind::Blob, bytes)?;
    }
    Ok(Some(Step { path: path.as_os_str().as_bytes().into(), from, to }))
}
