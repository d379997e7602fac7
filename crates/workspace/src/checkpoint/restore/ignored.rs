//! Keeping a clone's ignored files out of its source, even when its checkpoints include them.

use std::path::{Path, PathBuf};

use crate::checkpoint::diff::compare::{Change, Changes};
use crate::checkpoint::storage::tree::{Entry, non_folder};
use crate::fs::ignores::Ignores;
use crate::fs::jail::Jail;
use crate::fs::tracked::Tracked;

/// Moves the changes to ignored paths that git does not track to `changes.ignored`. Returns the
/// sorted paths among them that are new in the clone.
pub(super) fn exclude(clone: &Jail, source: &Jail, changes: &mut Changes) -> Vec<PathBuf> {
    let (mut ours, mut theirs, mut new) = (Rules::new(clone), Rules::new(source), Vec::new());
    let mut is_applied = |path: &PathBuf, change: &Change| {
        let is_folder = change.after.or(change.before).is_some_and(Entry::is_folder);
        // The clone stops tracking a file that `git rm` removes, but the source still tracks it.
        if !ours.excludes(path, is_folder)
            || (change.before.is_some() && !theirs.excludes(path, is_folder))
        {
            return true;
        }
        if non_folder(change.before).or(non_folder(change.after)).is_some() {
            changes.ignored.push(path.clone());
        }
        new.extend(change.before.is_none().then(|| path.clone()));
        false
    };
    changes.paths.retain(|path, change| is_applied(path, change));
    changes.skipped.retain(|(path, change)| is_applied(path, change));
    changes.ignored.sort();
    new.sort();
    new
}

/// Answers whether git ignores a path. It is fastest if the paths are asked for in sorted order.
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
            self.ignores.enter(folder, |_| true);
            self.tracked.enter(folder);
        }
        self.is_ignored(path, is_folder) && !self.tracked.has(path)
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let parent = self.entered.last();
        parent
            .is_some_and(|(_, is_ignored)| *is_ignored || self.ignores.is_ignored(path, is_folder))
    }
}
