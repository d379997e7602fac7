//! Finding the paths that changed between checkpoints.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wharfd_protocol::tools::{ChangedFile, FileStatus};

use crate::api::Span;
use crate::checkpoint::MAX_NAMED;
use crate::checkpoint::disk::read::{OnDisk, read_entry};
use crate::checkpoint::marks::Marks;
use crate::checkpoint::storage::Id;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::placeholders::BACKFILLS;
use crate::checkpoint::storage::plan::Step;
use crate::checkpoint::storage::tree::{self, Differences, Entry, UNLISTED, non_folder};
use crate::fs::jail::Jail;
use crate::fs::mirror;

/// The net change at one path. A folder changes only if it is created, deleted or given a new mode.
#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    /// Set if the path also changed in a gap between two spans: its entry just before the first
    /// such gap.
    pub interleaved: Option<Option<Entry>>,
}

pub(crate) struct Changes {
    /// The changes to included paths. A folder sorts before its contents.
    pub paths: BTreeMap<PathBuf, Change>,
    /// The changes to paths that were unreadable or beyond a limit, before or after.
    pub skipped: Vec<(PathBuf, Change)>,
    pub ignored: Vec<PathBuf>,
}

impl Changes {
    pub fn of_plan(steps: Vec<Step>) -> Self {
        let change = |step: &Step| Change { before: step.from, after: step.to, interleaved: None };
        let paths = steps.iter().map(|step| (step.path().into(), change(step))).collect();
        Self { paths, skipped: Vec::new(), ignored: Vec::new() }
    }

    /// The changed paths below `folder` that checkpoints leave out, for a result's `left_out`.
    pub fn left_out(&self, folder: &Path) -> Vec<String> {
        let paths = self.skipped.iter().map(|(path, _)| path).chain(&self.ignored);
        let paths = paths.filter(|it| it.starts_with(folder) && !it.starts_with(mirror::FOLDER));
        paths.take(MAX_NAMED).map(|path| path.display().to_string()).collect()
    }
}

/// How to treat a path that is ignored at the start of a span.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ignored {
    WasThere,
    /// For a clone's source, which has none of the clone's ignored files.
    WasMissing,
}

/// The net effect of the spans, taken in order.
pub(crate) fn compare(
    jail: &Jail,
    objects: &Objects,
    spans: &[Span],
    ignored: Ignored,
) -> io::Result<Changes> {
    let mut changes = compare_marked(jail, objects, spans, ignored, &Marks::All)?;
    if jail.settings.is_clone {
        // A clone starts with no hidden path, so any that it has is work that stays behind.
        let found = jail.settings.hidden.find().into_iter();
        changes
            .ignored
            .extend(found.filter_map(|it| Some(it.strip_prefix(jail.root).ok()?.into())));
    }
    changes.ignored.sort();
    changes.ignored.dedup();
    Ok(changes)
}

/// Like `compare`, for the marked paths and their ancestors. `ignored` is neither complete nor sorted.
pub(super) fn compare_marked(
    jail: &Jail,
    objects: &Objects,
    spans: &[Span],
    ignored: Ignored,
    marks: &Marks,
) -> io::Result<Changes> {
    let mut comparison =
        Comparison { jail, objects, ignored, backfills: OnceCell::new(), paths: BTreeMap::new() };
    for (from, to) in spans {
        comparison.walk(Path::new(""), [Some(Id::parse(from)?), Some(Id::parse(to)?)], marks)?;
    }
    let mut changes = Changes { paths: BTreeMap::new(), skipped: Vec::new(), ignored: Vec::new() };
    let mut left_out = None::<PathBuf>;
    for (path, change) in comparison.paths {
        let either = |is: fn(Entry) -> bool| change.before.into_iter().chain(change.after).any(is);
        // A path is in earlier checkpoints if the config has hidden it since.
        if jail.hides(&path) || left_out.as_ref().is_some_and(|folder| path.starts_with(folder)) {
            continue;
        }
        if path.file_name().is_some_and(|name| name.as_bytes() == UNLISTED) {
            changes.ignored.extend(path.parent().map(Path::to_owned));
            continue;
        }
        if !either(Entry::is_placeholder) {
            changes.paths.insert(path, change);
            continue;
        }
        // The placeholder stands for the changes below it, unless the folder was ignored from the start.
        // A change in such a folder is to a file that is included although it is ignored.
        if !change.before.is_some_and(Entry::is_ignored) {
            left_out = Some(path.clone());
        }
        match either(Entry::is_ignored) {
            true => changes.ignored.push(path),
            false => changes.skipped.push((path, change)),
        }
    }
    Ok(changes)
}

struct Comparison<'a> {
    jail: &'a Jail<'a>,
    objects: &'a Objects,
    ignored: Ignored,
    /// Loaded when the first placeholder is found.
    backfills: OnceCell<HashMap<Id, Entry>>,
    paths: BTreeMap<PathBuf, Change>,
}

impl Comparison<'_> {
    fn walk(&mut self, folder: &Path, trees: [Option<Id>; 2], marks: &Marks) -> io::Result<()> {
        let Differences { entries, had_unlisted } = tree::differences(self.objects, trees)?;
        for (name, mut sides) in entries {
            let Some(marks) = marks.below(&name) else { continue };
            let path = folder.join(OsStr::from_bytes(&name));
            // A name that a crowded folder did not list may still have existed.
            if had_unlisted && sides[0].is_none() && sides[1] != Some(Entry::ABSENT) {
                sides[0] = Some(Entry::IGNORED);
            }
            sides = sides.map(|side| side.filter(|entry| *entry != Entry::ABSENT));
            if let [Some(before), Some(after)] = sides
                && after.is_ignored()
                && (before.differs_only_in_sampling(after) || self.is_on_disk(&path, before)?)
            {
                continue;
            }
            if self.ignored == Ignored::WasMissing {
                sides[0].take_if(|before| before.is_ignored());
            }
            let sides = sides.map(|side| side.map(|entry| self.backfill(entry)));
            let [before, after] = sides.map(|side| side.map(Entry::shallow));
            // `Entry::IGNORED` has no stat hash, so the only change that it can show is a deletion.
            if before != after && (before != Some(Entry::IGNORED) || after.is_none()) {
                self.note(&path, before, after);
            }
            if !sides.into_iter().flatten().any(Entry::is_placeholder) {
                let trees = sides.map(|side| side.filter(|it| it.is_folder()).map(|it| it.id));
                self.walk(&path, trees, marks)?;
            }
        }
        Ok(())
    }

    /// Whether the workspace has exactly `stored` at `path`. If so, the path has only become
    /// ignored, and has not changed.
    fn is_on_disk(&self, path: &Path, stored: Entry) -> io::Result<bool> {
        if stored.is_placeholder()
            || !matches!(read_entry(self.jail, path), OnDisk::Entry(now, _) if now == stored.shallow())
        {
            return Ok(false);
        }
        if !stored.is_folder() {
            return Ok(true);
        }
        let entries = tree::read(self.objects, stored.id)?;
        for (name, entry) in &entries {
            if !self.is_on_disk(&path.join(OsStr::from_bytes(name)), *entry)? {
                return Ok(false);
            }
        }
        Ok(self.jail.dir.read_dir(path).is_ok_and(|listing| listing.count() == entries.len()))
    }

    /// Replaces a placeholder with its content, if a later checkpoint has stored that.
    fn backfill(&self, entry: Entry) -> Entry {
        // A clone's source gets nothing that is ignored at the end of the span.
        if !entry.is_placeholder() || (entry.is_ignored() && self.ignored == Ignored::WasMissing) {
            return entry;
        }
        let backfills = self.backfills.get_or_init(|| BACKFILLS.read(self.objects));
        backfills.get(&entry.id).copied().unwrap_or(entry)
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

/// A change as results list it. `None` if it involves only folders.
pub(crate) fn describe(
    path: &Path,
    before: Option<Entry>,
    after: Option<Entry>,
) -> Option<ChangedFile> {
    let status = match (non_folder(before), non_folder(after)) {
        (None, None) => return None,
        (None, _) => FileStatus::Added,
        (_, None) => FileStatus::Deleted,
        _ => FileStatus::Modified,
    };
    Some(ChangedFile { path: path.display().to_string(), status })
}
