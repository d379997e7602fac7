//! Copying ignored paths, such as `.env` and `node_modules`, into a new clone.

use std::io::Write;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::OpenOptions;

use super::files::{all_below, copy_files};
use crate::api::CopyIncluded;
use crate::error::{IoContext, Result};
use crate::fs::ignores::rules;
use crate::fs::jail::Jail;
use crate::fs::walk::Walk;
use crate::git::config::{settings, text_of};
use crate::hidden::expand;
use crate::settings::Settings;

/// Lists ignored paths to copy, in the format of `.gitignore`. Other tools that make work trees read it too.
const WORKTREE_INCLUDE: &str = ".worktreeinclude";

pub(crate) fn copy_included(
    clone: &Jail,
    CopyIncluded { tree, patterns }: CopyIncluded,
) -> Result<bool> {
    let mut settings = Settings::clone(clone.settings);
    settings.hidden.tops.push(tree.clone());
    let source = Jail::at(&settings, &tree)?;
    let mut named = Vec::new();
    let hooks = hooks_folder(clone.tree);
    for parts in patterns.iter().map(|pattern| pattern.parts()).chain(hooks.as_deref()) {
        expand(tree.clone(), parts, &|folder| !folder.is_symlink(), &mut named);
    }
    let named = named.iter().filter_map(|path| path.strip_prefix(&tree).ok());
    let named =
        named.filter(|path| path.file_name().is_some() && !path.iter().any(|it| it == ".git"));
    let mut groups =
        Vec::from_iter(named.map(|path| (path.to_owned(), all_below(&source, path.into()))));
    groups.extend(listed_files(&source)?);
    let top = Jail::at(&settings, clone.tree)?;
    let is_new = |path: &&PathBuf| top.dir.symlink_metadata(path).is_err();
    let new = groups.iter().flat_map(|(path, files)| match is_new(&path) {
        true => vec![path],
        false => files.iter().filter(is_new).collect(),
    });
    let excludes = String::from_iter(
        new.filter_map(|path| path.to_str()).map(|it| format!("\n{}", exact_pattern(it))),
    );
    if excludes.is_empty() {
        return Ok(false);
    }
    // These stay ignored whatever becomes of `.gitignore`, so that a land never commits a secret in them.
    if let Ok(mut file) = top.dir.open_with(".git/info/exclude", OpenOptions::new().append(true)) {
        writeln!(file, "{excludes}").at("the repository's info/exclude")?;
    }
    copy_files(&source, groups.into_iter().flat_map(|(_, files)| files), clone.tree).map(|()| true)
}

/// The line of an ignore file that matches only this path.
fn exact_pattern(path: &str) -> String {
    let escape = |it: char| {
        r"\*?[ ".contains(it).then_some('\\').into_iter().chain([if it == '\n' { '?' } else { it }])
    };
    String::from_iter(['/'].into_iter().chain(path.chars().flat_map(escape)))
}

/// The names in the path of `core.hooksPath`, if that is in the work tree. Husky's is ignored by git.
fn hooks_folder(top: &Path) -> Option<Vec<String>> {
    let setting =
        settings(&top.join(".git/config")).into_iter().rfind(|it| it.key == "hookspath")?;
    let whole = top.join(setting.value);
    let names = whole.strip_prefix(top).ok()?.components().map(|part| match part {
        Component::Normal(name) => name.to_str().map(String::from),
        _ => None,
    });
    names.collect()
}

/// Each ignored path with the files at or below it that `.worktreeinclude` matches.
///
/// A folder that is ignored is searched only if a pattern starts with its path, because it may be
/// `node_modules`.
fn listed_files(source: &Jail) -> Result<Vec<(PathBuf, Vec<PathBuf>)>> {
    let text = source.open_file(WORKTREE_INCLUDE.as_ref(), "").ok().and_then(text_of);
    let Some((text, rules)) = text.and_then(|text| rules("".as_ref(), &text).map(|it| (text, it)))
    else {
        return Ok(Vec::new());
    };
    let is_listed =
        |path: &PathBuf, is_folder| rules.matched_path_or_any_parents(path, is_folder).is_ignore();
    let may_be_inside = |folder: &PathBuf| {
        let mut patterns = text.lines().map(|line| Path::new(line.trim_start_matches('/')));
        patterns.any(|it| {
            it.starts_with(folder)
                || it.strip_prefix("**").is_ok_and(|it| it.iter().next() == folder.file_name())
        })
    };
    let ignored = Walk::new(source, None, None, None)?.into_ignored();
    let candidates = ignored
        .into_iter()
        .filter(|(path, is_folder)| is_listed(path, *is_folder) || may_be_inside(path));
    let group = |(path, _): (PathBuf, bool)| {
        let mut files = all_below(source, path.clone());
        files.retain(|file| is_listed(file, false));
        (!files.is_empty()).then_some((path, files))
    };
    Ok(candidates.filter_map(group).collect())
}
