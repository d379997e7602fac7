//! Keeping a clone's ignored files out of its source, though its checkpoints hold them.

use std::io;
use std::path::{Path, PathBuf};

use super::compare::{Change, Changes, leaf};
use super::objects::{Id, Kind, Objects};
use super::tree::{self, Entry};
use crate::fs::ignores::Ignores;
use crate::fs::jail::Jail;
use crate::fs::tracked::Tracked;

/// Moves the changes to ignored paths that git does not track to `changes.ignored`. Returns those
/// that are new in the clone.
pub(super) fn set_aside(clone: &Jail, source: &Jail, changes: &mut Changes) -> Vec<PathBuf> {
    let (mut ours, mut theirs, mut new) = (Rules::new(clone), Rules::new(source), Vec::new());
    let mut is_applied = |path: &PathBuf, change: &Change| {
        let is_folder = change.after.or(change.before).is_some_and(Entry::is_folder);
        // The clone stops tracking a file that `git rm` removes, but the source still tracks it.
        if !ours.excludes(path, is_folder)
            || (change.before.is_some() && !theirs.excludes(path, is_folder))
        {
            return true;
        }
        if leaf(change.before).or(leaf(change.after)).is_some() {
            changes.ignored.push(path.clone());
        }
        new.extend(change.before.is_none().then(|| path.clone()));
        false
    };
    changes.paths.retain(|path, change| is_applied(path, change));
    changes.unheld.retain(|(path, change)| is_applied(path, change));
    changes.ignored.sort();
    new.sort();
    new
}

/// A tree without these paths, which are in order.
pub(super) fn without(objects: &mut Objects, id: Id, paths: &[&Path]) -> io::Result<Id> {
    let mut entries = tree::read(objects, id)?;
    for group in paths.chunk_by(|a, b| a.iter().next() == b.iter().next()) {
        let name = group[0].iter().next().unwrap_or_default();
        let Some(at) = entries.iter().position(|it| it.0 == name.as_encoded_bytes()) else {
            continue;
        };
        if group[0] == name {
            entries.swap_remove(at);
        } else if entries[at].1.is_folder() {
            let below = Vec::from_iter(group.iter().filter_map(|it| it.strip_prefix(name).ok()));
            entries[at].1.id = without(objects, entries[at].1.id, &below)?;
        }
    }
    objects.put(Kind::Tree, tree::encode(entries.iter().map(|(name, entry)| (&**name, *entry))))
}

/// Git's view of single paths. It is quickest if they come in order.
struct Rules<'a> {
    ignores: Ignores<'a>,
    tracked: Tracked<'a>,
    /// The folders above the last path, outermost first, and whether each is ignored.
    entered: Vec<(PathBuf, bool)>,
}

impl<'a> Rules<'a> {
    fn new(jail: &'a Jail) -> Self {
        Self { ignores: Ignores::new(jail), tracked: Tracked::new(jail), entered: Vec::new() }
    }

    /// Whether a path is ignored and not tracked.
    fn excludes(&mut self, path: &Path, is_folder: bool) -> bool {
        let mut folders = Vec::from_iter(path.ancestors().skip(1));
        while self.entered.pop_if(|(folder, _)| !folders.contains(&folder.as_path())).is_some() {
            self.ignores.leave();
            self.tracked.leave();
        }
        folders.truncate(folders.len() - self.entered.len());
        for folder in folders.into_iter().rev() {
            self.entered.push((folder.into(), self.is_ignored(folder, true)));
            self.ignores.enter(folder, true);
            self.tracked.enter(folder);
        }
        self.is_ignored(path, is_folder) && !self.tracked.has(path)
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let parent = self.entered.last();
        parent.is_some_and(|(_, is_ignored)| *is_ignored || self.ignores.hides(path, is_folder))
    }
}
