//! Walks the workspace in path order, inside the jail, and skips what git ignores.

use std::path::{Path, PathBuf};

use wharfd_protocol::WorkspacePath;

use super::glob::Glob;
use super::ignores::Ignores;
use super::jail::{Jail, or_dot};
use super::nearest::Suggest;
use super::tracked::Tracked;
use crate::error::{IoContext, Result};

const IGNORED_HINT: &str = "What git ignores was left out; name it in path to look there";

/// The files and links under a path, relative to the workspace. Links are not followed.
pub(crate) struct Walk<'a> {
    jail: &'a Jail<'a>,
    glob: Option<Glob>,
    /// Paths up to and including this one are skipped.
    after: Option<PathBuf>,
    ignores: Ignores<'a>,
    tracked: Tracked<'a>,
    /// The folders that are being read, outermost first.
    folders: Vec<Folder>,
    has_found: bool,
    /// The ignored paths that have been skipped, each with whether it is a folder.
    ignored: Vec<(PathBuf, bool)>,
}

#[derive(Default)]
struct Folder {
    /// The entries still to visit, in reverse order, each with whether it is a folder.
    entries: Vec<(PathBuf, bool)>,
    /// True for an ignored folder, which is read only for the files that git tracks in it.
    is_ignored: bool,
    has_git: bool,
}

impl<'a> Walk<'a> {
    pub fn new(
        jail: &'a Jail,
        path: Option<WorkspacePath>,
        glob: Option<&str>,
        after: Option<PathBuf>,
    ) -> Result<Self> {
        let path = path.unwrap_or_default();
        let start = jail.resolve(&path)?;
        let is_folder =
            jail.dir.metadata(or_dot(&start)).at(&path).or_suggest(jail, &path)?.is_dir();
        let glob = glob.map(|glob| Glob::new(jail, &start, glob)).transpose()?;
        let (mut ignores, mut tracked) = (Ignores::new(jail), Tracked::new(jail));
        let mut start_is_ignored = false;
        for part in start.ancestors().collect::<Vec<_>>().into_iter().rev().skip(1) {
            ignores.enter(part.parent().unwrap_or(part), |_| true);
            tracked.enter(part.parent().unwrap_or(part));
            start_is_ignored |= ignores.is_ignored(part, is_folder || part != start);
        }
        // A path that the caller names is walked even if it is ignored.
        if start_is_ignored {
            ignores.clear();
        }
        let (folders, has_found, ignored) = (Vec::new(), after.is_some(), Vec::new());
        let mut walk = Self { jail, glob, after, ignores, tracked, folders, has_found, ignored };
        if is_folder {
            walk.enter(&start, false).at(&path)?;
        } else {
            walk.folders.push(Folder { entries: vec![(start, false)], ..Folder::default() });
        }
        Ok(walk)
    }

    /// After the walk has ended, returns a hint if it found no file and the reason is not obvious.
    /// Returns an error if the glob is invalid and also matched no file literally.
    pub fn why_empty(&self) -> Result<Option<String>> {
        let glob = match &self.glob {
            _ if self.has_found => return Ok(None),
            None => return Ok(self.ignored_hint()),
            Some(glob) => glob,
        };
        glob.syntax_error.clone().map_or(Ok(()), Err)?;
        let unmatched = format!(
            "The glob matches no file. With a slash it is a path from the workspace, {}",
            self.jail.root.display()
        );
        Ok(Some(if self.ignored.is_empty() {
            unmatched
        } else {
            format!("{unmatched}. {IGNORED_HINT}")
        }))
    }

    /// A hint that ignored files were skipped, if any were.
    pub fn ignored_hint(&self) -> Option<String> {
        (!self.ignored.is_empty()).then(|| IGNORED_HINT.into())
    }

    /// Walks to the end, and returns what was skipped as ignored.
    pub fn into_ignored(mut self) -> Vec<(PathBuf, bool)> {
        self.by_ref().for_each(drop);
        self.ignored
    }

    fn enter(&mut self, folder: &Path, is_ignored: bool) -> std::io::Result<()> {
        let mut entries = Vec::new();
        for entry in self.jail.dir.read_dir(or_dot(folder))? {
            let entry = entry?;
            entries.push((entry.file_name(), entry.file_type()?.is_dir()));
        }
        entries.sort_unstable_by(|a, b| b.0.cmp(&a.0));
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        self.ignores.enter(folder, has);
        let has_git = has(".git");
        if has_git {
            self.tracked.enter(folder);
        }
        let visible = entries.into_iter().filter(|(name, _)| name != ".git");
        let entries = visible.map(|(name, is_folder)| (folder.join(name), is_folder));
        let entries = entries.filter(|(path, _)| !self.jail.hides(path)).collect();
        self.folders.push(Folder { entries, is_ignored, has_git });
        Ok(())
    }
}

impl Iterator for Walk<'_> {
    type Item = PathBuf;

    fn next(&mut self) -> Option<PathBuf> {
        while !self.jail.abandoned.is_cancelled() {
            let folder = self.folders.last_mut()?;
            let in_ignored = folder.is_ignored;
            let Some((path, is_folder)) = folder.entries.pop() else {
                if folder.has_git {
                    self.tracked.leave();
                }
                self.folders.pop();
                self.ignores.leave();
                continue;
            };
            let was_returned =
                |after: &PathBuf| path <= *after && !(is_folder && after.starts_with(&path));
            if self.after.as_ref().is_some_and(was_returned) {
                continue;
            }
            let is_ignored = (in_ignored || self.ignores.is_ignored(&path, is_folder))
                && !self.glob.as_ref().is_some_and(|glob| glob.names(&path));
            if is_ignored && !self.tracked.has(&path) {
                self.ignored.push((path, is_folder));
                continue;
            }
            if is_folder {
                // Skip a folder that this user cannot read, or that has just been removed.
                let _ = self.enter(&path, is_ignored);
            } else if self.glob.as_ref().is_none_or(|glob| glob.matches(&path)) {
                self.has_found = true;
                return Some(path);
            }
        }
        None
    }
}
