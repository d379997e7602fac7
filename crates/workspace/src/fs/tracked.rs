//! Which paths git tracks, at a point in a walk of the workspace.

use std::cell::OnceCell;
use std::collections::hash_map::{Entry, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::jail::Jail;
use crate::git::config::GitFolders;
use crate::git::index::Index;

/// The repositories around a point in a scan. Each index is read when it is first needed.
pub(crate) struct Tracked<'a> {
    jail: &'a Jail<'a>,
    /// The folders that may be the top of a work tree, outermost first.
    tops: Vec<(PathBuf, OnceCell<Option<Arc<Index>>>)>,
    indexes: Indexes,
}

impl<'a> Tracked<'a> {
    pub fn new(jail: &'a Jail) -> Self {
        Self::with(jail, Indexes::default())
    }

    /// Uses the indexes that have been read already, and adds to them.
    pub fn with(jail: &'a Jail, indexes: Indexes) -> Self {
        let above = (jail.tree != jail.root).then(|| (jail.tree.into(), OnceCell::new()));
        Self { jail, tops: Vec::from_iter(above), indexes }
    }

    /// Notes that the scan is in a folder that may have a `.git`.
    pub fn enter(&mut self, folder: &Path) {
        self.tops.push((self.jail.root.join(folder), OnceCell::new()));
    }

    pub fn leave(&mut self) {
        self.tops.pop();
    }

    /// Whether git tracks this path or anything below it.
    pub fn has(&self, path: &Path) -> bool {
        let path = self.jail.root.join(path);
        self.innermost().is_some_and(|(top, index)| {
            path.strip_prefix(top).is_ok_and(|path| index.has(path.as_os_str().as_bytes()))
        })
    }

    /// The names in a folder at or below which git tracks something. A name may come twice.
    pub fn names_in(&self, folder: &Path) -> Vec<Vec<u8>> {
        let folder = self.jail.root.join(folder);
        let names = self.innermost().and_then(|(top, index)| {
            Some(index.names_in(folder.strip_prefix(top).ok()?.as_os_str().as_bytes()))
        });
        names.unwrap_or_default()
    }

    pub fn count(&self) -> usize {
        self.innermost().map_or(0, |(_, index)| index.count())
    }

    fn innermost(&self) -> Option<(&Path, &Index)> {
        self.tops.iter().rev().find_map(|(top, index)| {
            Some((
                top.as_path(),
                &**index.get_or_init(|| self.indexes.get(self.jail, top)).as_ref()?,
            ))
        })
    }
}

/// The indexes that a workspace's scans have needed, by the top of their work tree. A copy shares them.
#[derive(Clone, Default)]
pub(crate) struct Indexes(Arc<Mutex<HashMap<PathBuf, Arc<Index>>>>);

impl Indexes {
    fn get(&self, jail: &Jail, top: &Path) -> Option<Arc<Index>> {
        Some(match self.0.lock().entry(top.into()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(Index::read(&trusted(jail, top)?).into()).clone(),
        })
    }

    /// Reads the indexes that may have changed. Returns the absolute paths that git has begun or ceased
    /// to track.
    pub fn refresh(&self, jail: &Jail) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        self.0.lock().retain(|top, known| {
            let git = trusted(jail, top);
            if !git.as_ref().is_some_and(|git| known.is_current(git)) {
                let now = git.as_ref().map(Index::read).unwrap_or_default();
                changed.extend(known.differences(&now).map(|it| top.join(OsStr::from_bytes(it))));
                *known = now.into();
            }
            git.is_some()
        });
        changed
    }
}

/// A command can make a `.git` file name any folder, also one that it may not read.
fn trusted(jail: &Jail, top: &Path) -> Option<GitFolders> {
    let known = jail.settings.repository.as_ref().map(|(_, git)| &**git);
    GitFolders::of(top)
        .filter(|git| known.into_iter().chain([jail.tree]).any(|it| git.own.starts_with(it)))
}
