//! The git ignore rules that apply at a point in a walk of the workspace. They come from
//! `.gitignore` files and, inside a repository, from its `info/exclude` and the user's global
//! ignore file.
//!
//! Only the `ignore` crate's matcher is used. Its walker opens paths outside the jail, and blocks
//! for ever on an ignore file that is a FIFO.

use std::io;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::AtFlags;

use super::jail::Jail;
use crate::git::config::{ExcludesFile, GitFolders, excludes_file, read_unlinked, text_of};
use crate::hidden::Hidden;

pub(crate) struct Ignores<'a> {
    jail: &'a Jail<'a>,
    /// One for each folder from the root down to the one being read.
    inner: Vec<Folder>,
    /// The rules from the work tree's folders above the workspace, highest precedence first.
    outer: Vec<Gitignore>,
}

struct Folder {
    /// Highest precedence first.
    rules: Vec<Gitignore>,
    /// True for the top of a work tree. The rules of the folders above do not apply inside it.
    is_top: bool,
}

impl<'a> Ignores<'a> {
    pub fn new(jail: &'a Jail) -> Self {
        let folders =
            jail.root.ancestors().skip(1).take_while(|folder| folder.starts_with(jail.tree));
        let mut outer: Vec<_> = folders
            .filter_map(|folder| rules(folder, &read_unlinked(&folder.join(".gitignore"))?))
            .collect();
        if jail.tree != jail.root {
            outer.extend(excludes(jail, jail.tree, jail.tree).unwrap_or_default());
        }
        // If the workspace itself is ignored, the user still chose it, so drop the outer rules.
        if outer.iter().any(|rules| rules.matched_path_or_any_parents(jail.root, true).is_ignore())
        {
            outer.clear();
        }
        Self { jail, inner: Vec::new(), outer }
    }

    /// Adds the rules of a folder. Folders must be entered from the root down. Pass false for
    /// `may_have_rules` to skip opening a `.gitignore` that is known to be missing.
    pub fn enter(&mut self, folder: &Path, may_have_rules: bool) {
        let gitignore = || {
            let file = self.jail.open_file(&folder.join(".gitignore"), "").ok()?;
            rules(folder, &text_of(file)?)
        };
        let mut rules = Vec::from_iter(may_have_rules.then(gitignore).flatten());
        let dot_git =
            rustix::fs::statat(&self.jail.dir, folder.join(".git"), AtFlags::SYMLINK_NOFOLLOW);
        let excludes =
            dot_git.ok().and_then(|_| excludes(self.jail, &self.jail.root.join(folder), folder));
        let is_top = excludes.is_some();
        rules.extend(excludes.unwrap_or_default());
        self.inner.push(Folder { rules, is_top });
    }

    pub fn leave(&mut self) {
        self.inner.pop();
    }

    /// Drops the rules of the folders entered so far.
    pub fn clear(&mut self) {
        self.inner.clear();
        self.outer.clear();
    }

    /// Whether `path` is ignored. It must be in the folder that was entered last.
    pub fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let verdict = |rules: &[Gitignore], path: &Path| {
            let mut verdicts = rules.iter().map(|rules| rules.matched(path, is_folder));
            verdicts.find(|verdict| !verdict.is_none()).map(|verdict| verdict.is_ignore())
        };
        for folder in self.inner.iter().rev() {
            match verdict(&folder.rules, path) {
                Some(is_ignored) => return is_ignored,
                None if folder.is_top => return false,
                None => {}
            }
        }
        !self.outer.is_empty() && verdict(&self.outer, &self.jail.root.join(path)) == Some(true)
    }
}

/// The rules of `info/exclude` and then of `core.excludesFile`, if `top` is the top of a work tree.
/// `base` is that folder as it appears in the paths to be matched.
fn excludes(jail: &Jail, top: &Path, base: &Path) -> Option<Vec<Gitignore>> {
    let files = exclude_files(&jail.settings.hidden, top)?.into_iter().flatten();
    Some(files.filter_map(|file| rules(base, &read_unlinked(&file)?)).collect())
}

/// The real paths of `info/exclude` and `core.excludesFile`, if `top` is the top of a work tree.
fn exclude_files(hidden: &Hidden, top: &Path) -> Option<[Option<PathBuf>; 2]> {
    let git = GitFolders::of(top)?;
    let ExcludesFile { of_user, effective } = excludes_file(&git);
    Some([Some(git.common.join("info/exclude")), effective].map(|file| {
        let real = top.join(file.as_ref()?).canonicalize().ok()?;
        // A command can change a repository's config and symlinks. It must not be able to name a
        // secret file outside the sandbox, and then learn that file's lines from which paths are
        // ignored.
        let name = real.file_name()?.to_string_lossy().to_lowercase();
        let is_trusted = (file == of_user && file?.is_absolute())
            || real.starts_with(top)
            || name.contains("ignore")
            || name.contains("exclude");
        (is_trusted && !hidden.covers(&real)).then_some(real)
    }))
}

/// Makes a new clone ignore what its source does, by writing the clone's `info/exclude`.
pub(crate) fn copy_excludes(hidden: &Hidden, source: &Path, clone: &Path) -> io::Result<()> {
    let [exclude, global] = exclude_files(hidden, source).unwrap_or_default();
    let [_, clones_global] = exclude_files(hidden, clone).unwrap_or_default();
    // Within one file, later rules take precedence.
    let files = [global.filter(|it| Some(it) != clones_global.as_ref()), exclude];
    let texts: Vec<_> = files.iter().flatten().filter_map(|file| read_unlinked(file)).collect();
    let clone = cap_std::fs::Dir::open_ambient_dir(clone, cap_std::ambient_authority())?;
    clone.create_dir_all(".git/info")?;
    clone.write(".git/info/exclude", texts.join("\n"))
}

pub(crate) fn rules(folder: &Path, text: &str) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in text.lines() {
        // Like git, skip an invalid pattern.
        let _ = builder.add_line(None, &escape_braces(line));
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}

/// Braces are ordinary characters to git, but the matcher reads them as alternatives.
fn escape_braces(pattern: &str) -> String {
    let (mut escaped, mut is_escaped) = (String::new(), false);
    for character in pattern.chars() {
        escaped.extend((matches!(character, '{' | '}') && !is_escaped).then_some('\\'));
        escaped.push(character);
        is_escaped = character == '\\' && !is_escaped;
    }
    escaped
}

#[cfg(test)]
mod tests;
