//! What changed between checkpoints, path by path.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wharfd_protocol::tools::{ChangedFile, FileStatus};

use super::objects::{Id, Objects};
use super::plan::{Found, find};
use super::revealed::{self, Revealed};
use super::tree::{self, Entry, OTHERS};
use crate::api::Span;
use crate::fs::jail::Jail;
use crate::fs::mirror;

/// How many paths a result names.
pub(super) const MOST_NAMED: usize = 200;

pub(super) fn count_paths(count: usize) -> String {
    format!("{count} path{}", if count == 1 { "" } else { "s" })
}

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
    /// Changes to what is unreadable or beyond a limit, on either side.
    pub unheld: Vec<(PathBuf, Change)>,
    pub ignored: Vec<PathBuf>,
}

impl Changes {
    /// The changed paths below `folder` whose content no checkpoint holds, as a result names them.
    pub fn left_out(&self, folder: &Path) -> Vec<String> {
        let paths = self.unheld.iter().map(|(path, _)| path).chain(&self.ignored);
        let paths = paths.filter(|it| it.starts_with(folder) && !it.starts_with(mirror::FOLDER));
        paths.take(MOST_NAMED).map(|path| path.display().to_string()).collect()
    }
}

/// How to take a path that is ignored at the start of a span.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ignored {
    WasThere,
    /// For a clone's source, which has none of the clone's ignored files.
    WasMissing,
}

/// The net effect of the spans, in order.
pub(super) fn compare(
    jail: &Jail,
    objects: &Objects,
    spans: &[Span],
    ignored: Ignored,
) -> io::Result<Changes> {
    let mut comparison =
        Comparison { jail, objects, ignored, revealed: OnceCell::new(), paths: BTreeMap::new() };
    for (from, to) in spans {
        comparison.walk(Path::new(""), [Some(Id::parse(from)?), Some(Id::parse(to)?)])?;
    }
    let mut changes = Changes { paths: BTreeMap::new(), unheld: Vec::new(), ignored: Vec::new() };
    let mut hidden = None::<PathBuf>;
    for (path, change) in comparison.paths {
        let either = |is: fn(Entry) -> bool| change.before.into_iter().chain(change.after).any(is);
        if hidden.as_ref().is_some_and(|folder| path.starts_with(folder)) {
            continue;
        }
        if path.file_name().is_some_and(|name| name.as_bytes() == OTHERS) {
            changes.ignored.extend(path.parent().map(Path::to_owned));
            continue;
        }
        if !either(Entry::is_placeholder) {
            changes.paths.insert(path, change);
            continue;
        }
        // A change in a folder that was ignored from the start is to a file that is held regardless.
        if !change.before.is_some_and(Entry::is_ignored) {
            hidden = Some(path.clone());
        }
        match either(Entry::is_ignored) {
            true => changes.ignored.push(path),
            false => changes.unheld.push((path, change)),
        }
    }
    changes.ignored.sort();
    changes.ignored.dedup();
    Ok(changes)
}

struct Comparison<'a> {
    jail: &'a Jail<'a>,
    objects: &'a Objects,
    ignored: Ignored,
    /// Read when the first placeholder is met.
    revealed: OnceCell<Revealed>,
    paths: BTreeMap<PathBuf, Change>,
}

impl Comparison<'_> {
    fn walk(&mut self, folder: &Path, trees: [Option<Id>; 2]) -> io::Result<()> {
        if trees[0] == trees[1] {
            return Ok(());
        }
        let mut names = BTreeMap::<_, [Option<Entry>; 2]>::new();
        for (side, id) in trees.into_iter().enumerate() {
            let entries = id.map(|id| tree::read(self.objects, id)).transpose()?;
            for (name, entry) in entries.unwrap_or_default() {
                names.entry(name).or_default()[side] = Some(entry);
            }
        }
        let had_others = names.get(OTHERS).is_some_and(|[before, _]| before.is_some());
        for (name, mut sides) in names.into_iter().filter(|(_, [before, after])| before != after) {
            let path = folder.join(OsStr::from_bytes(&name));
            // A name that a crowded folder did not list may have been there all the same.
            if had_others && sides[0].is_none() && sides[1] != Some(Entry::ABSENT) {
                sides[0] = Some(Entry::IGNORED);
            }
            sides = sides.map(|side| side.filter(|entry| *entry != Entry::ABSENT));
            if let [Some(before), Some(after)] = sides
                && after.is_ignored()
                && (before.differs_only_in_watch(after) || self.is_still(&path, before)?)
            {
                continue;
            }
            if self.ignored == Ignored::WasMissing {
                sides[0].take_if(|before| before.is_ignored());
            }
            let sides = sides.map(|side| side.map(|entry| self.reveal(entry)));
            let [before, after] = sides.map(|side| side.map(Entry::shallow));
            // Without a stamp, nothing shows that it has changed.
            if before != after && (before != Some(Entry::IGNORED) || after.is_none()) {
                self.note(&path, before, after);
            }
            if !sides.into_iter().flatten().any(Entry::is_placeholder) {
                let trees = sides.map(|side| side.filter(|it| it.is_folder()).map(|it| it.id));
                self.walk(&path, trees)?;
            }
        }
        Ok(())
    }

    /// Whether the workspace has just what was held at a path, so that coming to be ignored is all
    /// that has happened to it.
    fn is_still(&self, path: &Path, held: Entry) -> io::Result<bool> {
        if held.is_placeholder()
            || !matches!(find(self.jail, path), Found::Entry(now, _) if now == held.shallow())
        {
            return Ok(false);
        }
        if !held.is_folder() {
            return Ok(true);
        }
        let entries = tree::read(self.objects, held.id)?;
        for (name, entry) in &entries {
            if !self.is_still(&path.join(OsStr::from_bytes(name)), *entry)? {
                return Ok(false);
            }
        }
        Ok(self.jail.dir.read_dir(path).is_ok_and(|listing| listing.count() == entries.len()))
    }

    /// What a placeholder stood for, if a later checkpoint has found that out.
    fn reveal(&self, entry: Entry) -> Entry {
        // A clone's source gets nothing that is ignored at the end of the span.
        if !entry.is_placeholder() || (entry.is_ignored() && self.ignored == Ignored::WasMissing) {
            return entry;
        }
        let revealed = self.revealed.get_or_init(|| revealed::read(self.objects));
        revealed.get(&entry.id).copied().unwrap_or(entry)
    }

    fn note(&mut self, path: &Path, before: Option<Entry>, after: Option<Entry>) {
        let unchanged = Change { before, after: before, interleaved: None };
        let change = self.paths.entry(path.into()).or_insert(unchanged);
        if change.after != before {
            change.interleaved.get_or_insert(change.after);
        }
        change.after = after;
        if change.before == after {
            self.paths.remove(path);
        }
    }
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
