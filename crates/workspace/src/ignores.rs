//! The `.gitignore` rules that hold at a point in a walk of the workspace.
//!
//! The `ignore` crate's own walker opens paths by name, outside the jail, and waits for ever on an
//! ignore file that is a FIFO; only its matcher is used.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::jail::Jail;

const LARGEST_FILE: u64 = 1 << 20;

pub(crate) struct Ignores<'a> {
    jail: &'a Jail<'a>,
    /// One for each folder from the root down to the one being read.
    inner: Vec<Option<Gitignore>>,
    /// Those of the folders above the workspace in its work tree, innermost first.
    outer: Vec<Gitignore>,
}

impl<'a> Ignores<'a> {
    pub fn new(jail: &'a Jail) -> Self {
        let folders =
            jail.root.ancestors().skip(1).take_while(|folder| folder.starts_with(jail.tree));
        let files = folders.map(|folder| (folder, folder.join(".gitignore")));
        let files = files.filter(|(_, file)| file.symlink_metadata().is_ok_and(|it| it.is_file()));
        let mut outer: Vec<_> =
            files.filter_map(|(folder, file)| rules(folder, File::open(file).ok()?)).collect();
        // A workspace that is itself ignored was asked for by name.
        if outer.iter().any(|rules| rules.matched_path_or_any_parents(jail.root, true).is_ignore())
        {
            outer.clear();
        }
        let mut ignores = Self { jail, inner: Vec::new(), outer };
        ignores.inner.push(ignores.read(Path::new(""), ".git/info/exclude"));
        ignores
    }

    fn read(&self, folder: &Path, name: &str) -> Option<Gitignore> {
        rules(folder, self.jail.open_file(&folder.join(name), name).ok()?)
    }

    /// `may_have_rules` spares a look for a file that the caller knows is missing.
    pub fn enter(&mut self, folder: &Path, may_have_rules: bool) {
        self.inner.push(may_have_rules.then(|| self.read(folder, ".gitignore")).flatten());
    }

    pub fn leave(&mut self) {
        self.inner.pop();
    }

    /// Drops the rules of the folders entered so far.
    pub fn forget(&mut self) {
        self.inner.clear();
        self.outer.clear();
    }

    /// For a path in the folder that was entered last.
    pub fn hides(&self, path: &Path, is_folder: bool) -> bool {
        let inner = self.inner.iter().rev().flatten().map(|rules| rules.matched(path, is_folder));
        let outer =
            self.outer.iter().map(|rules| rules.matched(self.jail.root.join(path), is_folder));
        inner
            .chain(outer)
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}

fn rules(folder: &Path, file: File) -> Option<Gitignore> {
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    let mut builder = GitignoreBuilder::new(folder);
    for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
        // Git, too, passes over a pattern that it cannot read.
        let _ = builder.add_line(None, line);
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}
