//! Walking the workspace in path order, inside the jail, honouring `.gitignore`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::error::IoContext;
use crate::ignores::Ignores;
use crate::jail::{Jail, or_dot};
use crate::{ErrorKind, Result, WorkspacePath};

/// The files and links under a path, relative to the workspace. Links are not followed.
pub(crate) struct Walk<'a> {
    jail: &'a Jail<'a>,
    start: PathBuf,
    glob: Option<Glob>,
    /// Paths up to and including this one are passed over.
    after: Option<PathBuf>,
    ignores: Ignores<'a>,
    /// For each folder being read, what is left to visit and whether it is a folder, last first.
    folders: Vec<Vec<(PathBuf, bool)>>,
}

struct Glob {
    matcher: GlobMatcher,
    by_name: bool,
    negated: bool,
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
        let is_folder = jail.dir.metadata(or_dot(&start)).at(&path)?.is_dir();
        let glob = glob.map(Glob::new).transpose()?;
        let mut ignores = Ignores::new(jail);
        let mut is_hidden = false;
        for part in start.ancestors().collect::<Vec<_>>().into_iter().rev().skip(1) {
            ignores.enter(part.parent().unwrap_or(part), true);
            is_hidden |= ignores.hides(part, is_folder || part != start);
        }
        // What is asked for by name is shown even if it is ignored.
        if is_hidden {
            ignores.forget();
        }
        let mut walk =
            Self { jail, start: start.clone(), glob, after, ignores, folders: Vec::new() };
        if is_folder {
            walk.enter(&start).at(&path)?;
        } else {
            walk.folders.push(vec![(start, false)]);
        }
        Ok(walk)
    }

    fn enter(&mut self, folder: &Path) -> std::io::Result<()> {
        let mut entries = Vec::new();
        for entry in self.jail.dir.read_dir(or_dot(folder))? {
            let entry = entry?;
            entries.push((entry.file_name(), entry.file_type()?.is_dir()));
        }
        entries.sort_unstable_by(|a, b| b.0.cmp(&a.0));
        self.ignores.enter(folder, entries.iter().any(|(name, _)| name == ".gitignore"));
        let visible = entries.into_iter().filter(|(name, _)| name != ".git");
        self.folders
            .push(visible.map(|(name, is_folder)| (folder.join(name), is_folder)).collect());
        Ok(())
    }
}

impl Iterator for Walk<'_> {
    type Item = PathBuf;

    fn next(&mut self) -> Option<PathBuf> {
        while !self.jail.abandoned.is_cancelled() {
            let Some((path, is_folder)) = self.folders.last_mut()?.pop() else {
                self.folders.pop();
                self.ignores.leave();
                continue;
            };
            let passed =
                |after: &PathBuf| path <= *after && !(is_folder && after.starts_with(&path));
            if self.after.as_ref().is_some_and(passed) || self.ignores.hides(&path, is_folder) {
                continue;
            }
            if is_folder {
                // A folder that is closed to this user, or has just gone, holds nothing to show.
                let _ = self.enter(&path);
            } else if self.glob.as_ref().is_none_or(|glob| glob.admits(&path, &self.start)) {
                return Some(path);
            }
        }
        None
    }
}

impl Glob {
    fn new(text: &str) -> Result<Self> {
        let pattern = text.strip_prefix('!').unwrap_or(text);
        let glob =
            GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
        let glob = glob.map_err(|error| ErrorKind::Invalid.because(format!("glob: {error}")))?;
        Ok(Self {
            matcher: glob.compile_matcher(),
            by_name: !pattern.contains('/'),
            negated: pattern != text,
        })
    }

    /// A glob with a slash may start at the workspace or at the folder being walked.
    fn admits(&self, path: &Path, start: &Path) -> bool {
        let matched = if self.by_name {
            path.file_name().is_some_and(|name| self.matcher.is_match(name))
        } else {
            self.matcher.is_match(path)
                || path.strip_prefix(start).is_ok_and(|inner| self.matcher.is_match(inner))
        };
        matched != self.negated
    }
}
