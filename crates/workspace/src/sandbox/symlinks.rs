//! Resolves the symlinks in a path that is to be granted, and remembers them, so that a program whose file
//! system has only the granted paths can still reach them by their usual names.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::mounts::Symlink;

const MAX_LINKS: u32 = 8;

pub(super) struct Resolver<'a> {
    /// The workspaces of all sessions.
    pub workspaces: &'a BTreeSet<PathBuf>,
    /// Other paths that programs may write, which count as workspaces too.
    pub writable: &'a [PathBuf],
    pub followed: Vec<Symlink>,
    /// The folders that were passed through in order to grant only some of their entries.
    pub split: Vec<PathBuf>,
}

impl<'a> Resolver<'a> {
    pub fn new(workspaces: &'a BTreeSet<PathBuf>) -> Self {
        Self { workspaces, writable: &[], followed: Vec::new(), split: Vec::new() }
    }

    /// Returns `None` if the path is missing, or goes through a symlink in a workspace, which a command
    /// may have created.
    pub fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        self.follow(Some(path).filter(|path| path.exists())?, MAX_LINKS)
    }

    pub fn is_in_workspace(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.workspaces.contains(it))
            || self.writable.iter().any(|it| path.starts_with(it))
    }

    fn follow(&mut self, path: &Path, links_left: u32) -> Option<PathBuf> {
        let mut reached = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                reached.pop();
                continue;
            }
            reached.push(part);
            if let Ok(target) = reached.read_link() {
                let links_left =
                    links_left.checked_sub(1).filter(|_| !self.is_in_workspace(&reached))?;
                self.followed.push((reached.clone(), target.clone()));
                reached = self.follow(&reached.with_file_name("").join(target), links_left)?;
            }
        }
        Some(reached)
    }
}
