//! What changed between checkpoints, path by path.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::objects::{Id, Objects};
use super::tree::{self, Entry};
use super::{ChangedFile, FileStatus, Span};

/// How many paths a result names.
pub(super) const MOST_NAMED: usize = 200;

/// A folder's own change is only its coming, going or mode.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    /// If it also changed between the spans, what it was just before it first did.
    pub interleaved: Option<Option<Entry>>,
}

pub(super) struct Changes {
    /// A folder comes before what is in it.
    pub paths: BTreeMap<PathBuf, Change>,
    pub left_out: Vec<String>,
}

/// How to take a path that `.gitignore` has stopped hiding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Revealed {
    WasThere,
    /// For a clone's source, which has none of the clone's ignored files.
    IsNew,
}

/// The net effect of the spans, in order.
pub(super) fn compare(
    objects: &Objects,
    spans: &[Span],
    revealed: Revealed,
) -> io::Result<Changes> {
    let mut paths = BTreeMap::<PathBuf, Change>::new();
    let mut note = |path: &Path, before, after: Option<Entry>| {
        if before == Some(Entry::IGNORED) && after.is_some() {
            return;
        }
        let unchanged = Change { before, after: before, interleaved: None };
        let change = paths.entry(path.into()).or_insert(unchanged);
        if change.after != before {
            change.interleaved.get_or_insert(change.after);
        }
        change.after = after;
        if change.before == after {
            paths.remove(path);
        }
    };
    for (from, to) in spans {
        let trees = [Some(Id::parse(from)?), Some(Id::parse(to)?)];
        walk(objects, Path::new(""), trees, revealed, &mut note)?;
    }
    let (mut left_out, mut hidden) = (Vec::new(), None::<PathBuf>);
    paths.retain(|path, Change { before, after, .. }| {
        if hidden.as_ref().is_some_and(|folder| path.starts_with(folder)) {
            return false;
        }
        if ![*before, *after].into_iter().flatten().any(Entry::is_placeholder) {
            return true;
        }
        hidden = Some(path.clone());
        if left_out.len() < MOST_NAMED && !path.starts_with(crate::mirror::FOLDER) {
            left_out.push(path.display().to_string());
        }
        false
    });
    Ok(Changes { paths, left_out })
}

fn walk(
    objects: &Objects,
    folder: &Path,
    trees: [Option<Id>; 2],
    revealed: Revealed,
    found: &mut impl FnMut(&Path, Option<Entry>, Option<Entry>),
) -> io::Result<()> {
    if trees[0] == trees[1] {
        return Ok(());
    }
    let mut names = BTreeMap::<_, [Option<Entry>; 2]>::new();
    for (side, id) in trees.into_iter().enumerate() {
        for (name, entry) in id.map(|id| tree::read(objects, id)).transpose()?.unwrap_or_default() {
            names.entry(name).or_default()[side] = Some(entry);
        }
    }
    for (name, mut sides) in names.into_iter().filter(|(_, [before, after])| before != after) {
        let path = folder.join(OsStr::from_bytes(&name));
        if revealed == Revealed::IsNew {
            sides[0].take_if(|before| *before == Entry::IGNORED);
        }
        let [before, after] = sides.map(|side| side.map(Entry::shallow));
        if before != after {
            found(&path, before, after);
        }
        if !sides.into_iter().flatten().any(Entry::is_placeholder) {
            walk(
                objects,
                &path,
                sides.map(|side| side.filter(|it| it.is_folder()).map(|it| it.id)),
                revealed,
                found,
            )?;
        }
    }
    Ok(())
}

/// An entry, unless it is a folder.
pub(super) fn leaf(entry: Option<Entry>) -> Option<Entry> {
    entry.filter(|entry| !entry.is_folder())
}

/// `None` if only a folder changed.
pub(super) fn describe(
    path: &Path,
    before: Option<Entry>,
    after: Option<Entry>,
) -> Option<ChangedFile> {
    let status = match (leaf(before), leaf(after)) {
        (None, None) => return None,
        (None, _) => FileStatus::Added,
        (_, None) => FileStatus::Deleted,
        _ => FileStatus::Modified,
    };
    Some(ChangedFile { path: path.display().to_string(), status })
}
