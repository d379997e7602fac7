//! Walking the workspace in path order, inside the jail, honouring `.gitignore`.
//!
//! The `ignore` crate's own walker opens paths by name, outside the jail, and waits for ever on an
//! ignore file that is a FIFO; only its matcher is used.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::IoContext;
use crate::jail::{Jail, or_dot};
use crate::{ErrorKind, Result, WorkspacePath};

const LARGEST_IGNORE_FILE: u64 = 1 << 20;

/// The files and links under a path, relative to the workspace. Links are not followed.
pub(crate) struct Walk<'a> {
    jail: &'a Jail<'a>,
    start: PathBuf,
    glob: Option<Glob>,
    /// Paths up to and including this one are passed over.
    after: Option<PathBuf>,
    /// The folders from the root down to the one being read.
    folders: Vec<Folder>,
    /// The rules of the folders above the workspace in its work tree, innermost first.
    outer: Vec<Gitignore>,
}

struct Folder {
    rules: Gitignore,
    /// What is left to visit and whether it is a folder, last first.
    entries: Vec<(PathBuf, bool)>,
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
        let mut walk = Self {
            jail,
            start: start.clone(),
            glob,
            after,
            folders: Vec::new(),
            outer: outer_rules(jail),
        };

        walk.push(Path::new(""), ".git/info/exclude", Vec::new());
        for ancestor in start.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            walk.push(ancestor, ".gitignore", Vec::new());
        }
        // What is asked for by name is shown even if it is ignored.
        if start.ancestors().any(|part| walk.is_ignored(part, is_folder || part != start)) {
            walk.folders.clear();
            walk.outer.clear();
        }
        if is_folder {
            walk.enter(&start).at(&path)?;
        } else {
            walk.folders.push(Folder { rules: Gitignore::empty(), entries: vec![(start, false)] });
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
        let visible = entries.into_iter().filter(|(name, _)| name != ".git");
        let entries = visible.map(|(name, is_folder)| (folder.join(name), is_folder)).collect();
        self.push(folder, ".gitignore", entries);
        Ok(())
    }

    fn push(&mut self, folder: &Path, ignore_file: &str, entries: Vec<(PathBuf, bool)>) {
        let file = self.jail.open_file(&folder.join(ignore_file), ignore_file).ok();
        let rules = file.and_then(|file| rules(folder, file)).unwrap_or_else(Gitignore::empty);
        self.folders.push(Folder { rules, entries });
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let rules = self.folders.iter().rev().map(|folder| &folder.rules);
        let outer =
            self.outer.iter().map(|rules| rules.matched(self.jail.root.join(path), is_folder));
        let mut verdicts = rules
            .filter(|rules| {
                !rules.is_empty() && path.parent().is_some_and(|up| up.starts_with(rules.path()))
            })
            .map(|rules| rules.matched(path, is_folder))
            .chain(outer);
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

fn rules(folder: &Path, file: File) -> Option<Gitignore> {
    let mut bytes = Vec::new();
    file.take(LARGEST_IGNORE_FILE).read_to_end(&mut bytes).ok()?;
    let mut builder = GitignoreBuilder::new(folder);
    for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
        // Git, too, passes over a pattern that it cannot read.
        let _ = builder.add_line(None, line);
    }
    builder.build().ok()
}

/// None if they ignore the workspace itself, which was asked for by name.
fn outer_rules(jail: &Jail) -> Vec<Gitignore> {
    let folders = jail.root.ancestors().skip(1).take_while(|folder| folder.starts_with(jail.tree));
    let files = folders.map(|folder| (folder, folder.join(".gitignore")));
    let files = files.filter(|(_, file)| file.symlink_metadata().is_ok_and(|it| it.is_file()));
    let mut all: Vec<_> =
        files.filter_map(|(folder, file)| rules(folder, File::open(file).ok()?)).collect();
    if all.iter().any(|rules| rules.matched_path_or_any_parents(jail.root, true).is_ignore()) {
        all.clear();
    }
    all
}

impl Iterator for Walk<'_> {
    type Item = PathBuf;

    fn next(&mut self) -> Option<PathBuf> {
        while !self.jail.abandoned.is_cancelled() {
            let Some((path, is_folder)) = self.folders.last_mut()?.entries.pop() else {
                self.folders.pop();
                continue;
            };
            let passed =
                |after: &PathBuf| path <= *after && !(is_folder && after.starts_with(&path));
            if self.after.as_ref().is_some_and(passed) || self.is_ignored(&path, is_folder) {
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
