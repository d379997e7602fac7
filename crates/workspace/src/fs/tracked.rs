//! Which paths git tracks, at a point in a walk of the workspace.

use std::cell::OnceCell;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::jail::Jail;
use crate::git::config::GitFolders;
use crate::git::index::Index;

/// The repositories around a point in a scan. Each index is read when it is first needed.
pub(crate) struct Tracked<'a> {
    jail: &'a Jail<'a>,
    /// The folders that may be the top of a work tree, outermost first.
    tops: Vec<(PathBuf, OnceCell<Option<Index>>)>,
}

impl<'a> Tracked<'a> {
    pub fn new(jail: &'a Jail) -> Self {
        let above = (jail.tree != jail.root).then(|| (jail.tree.into(), OnceCell::new()));
        Self { jail, tops: Vec::from_iter(above) }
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
            Some((top.as_path(), index.get_or_init(|| self.read(top)).as_ref()?))
        })
    }

    fn read(&self, top: &Path) -> Option<Index> {
        let git = GitFolders::of(top)?;
        // A command can make a `.git` file name any folder, also one that it may not read.
        let known = self.jail.settings.repository.as_ref();
        if !git.own.starts_with(self.jail.tree) && !git.own.starts_with(&known?.1) {
            return None;
        }
        Some(Index::read(&git))
    }
}
