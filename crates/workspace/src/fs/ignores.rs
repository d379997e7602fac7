//! The git ignore rules that apply at a point in a walk of the workspace. They come from
//! `.gitignore` files and, inside a repository, from its `info/exclude` and the user's global
//! ignore file.
//!
//! Only the `ignore` crate's matcher is used. Its walker opens paths outside the jail, and blocks
//! for ever on an ignore file that is a FIFO.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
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
    /// What `outer_hash` returned when those were read.
    pub outer_hash: u64,
}

struct Folder {
    /// Highest precedence first.
    rules: Vec<Gitignore>,
    /// True for the top of a work tree. The rules of the folders above do not apply inside it.
    is_top: bool,
}

impl<'a> Ignores<'a> {
    pub fn new(jail: &'a Jail) -> Self {
        let texts = outer_texts(jail);
        let mut outer = Vec::from_iter(texts.iter().filter_map(|(base, text)| rules(base, text)));
        // If the workspace itself is ignored, the user still chose it, so drop the outer rules.
        if outer.iter().any(|rules| rules.matched_path_or_any_parents(jail.root, true).is_ignore())
        {
            outer.clear();
        }
        Self { jail, inner: Vec::new(), outer, outer_hash: hash(texts) }
    }

    /// Adds the rules of a folder. Folders must be entered from the root down. A name for which
    /// `may_have` is false is known to be missing, and is not looked for. If the folder
    /// has a `.git`, this returns its `excludes_hash`.
    pub fn enter(&mut self, folder: &Path, may_have: impl Fn(&str) -> bool) -> Option<u64> {
        let gitignore = || {
            let file = self.jail.open_file(&folder.join(".gitignore"), "").ok()?;
            rules(folder, &text_of(file)?)
        };
        let mut rules = Vec::from_iter(may_have(".gitignore").then(gitignore).flatten());
        let excludes = may_have(".git").then(|| excludes_of(self.jail, folder)).flatten();
        let texts = excludes.iter().flatten();
        let is_top = texts.clone().next().is_some();
        rules.extend(texts.flatten().filter_map(|text| self::rules(folder, text)));
        self.inner.push(Folder { rules, is_top });
        excludes.map(hash)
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

/// Changes with the rules that come from the folders above the workspace.
pub(crate) fn outer_hash(jail: &Jail) -> u64 {
    hash(outer_texts(jail))
}

/// Changes with the rules of the repository in `folder`. `None` if the folder has no `.git`.
pub(crate) fn excludes_hash(jail: &Jail, folder: &Path) -> Option<u64> {
    excludes_of(jail, folder).map(hash)
}

fn hash(texts: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(texts)
}

/// Each text with the folder that its patterns start from, highest precedence first.
fn outer_texts<'a>(jail: &Jail<'a>) -> Vec<(&'a Path, String)> {
    let folders = jail.root.ancestors().skip(1).take_while(|folder| folder.starts_with(jail.tree));
    let gitignores = folders.filter_map(|it| Some((it, read_unlinked(&it.join(".gitignore"))?)));
    let excludes = (jail.tree != jail.root).then(|| exclude_texts(jail, jail.tree)).flatten();
    gitignores.chain(excludes.into_iter().flatten().map(|text| (jail.tree, text))).collect()
}

/// `None` if the folder has no `.git`, and `Some(None)` if that is not a repository.
fn excludes_of(jail: &Jail, folder: &Path) -> Option<Option<Vec<String>>> {
    rustix::fs::statat(&jail.dir, folder.join(".git"), AtFlags::SYMLINK_NOFOLLOW).ok()?;
    Some(exclude_texts(jail, &jail.root.join(folder)))
}

/// The text of `info/exclude` and then of `core.excludesFile`, if `top` is the top of a work tree.
fn exclude_texts(jail: &Jail, top: &Path) -> Option<Vec<String>> {
    let files = exclude_files(&jail.settings.hidden, top)?.into_iter().flatten();
    Some(files.filter_map(|file| read_unlinked(&file)).collect())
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
