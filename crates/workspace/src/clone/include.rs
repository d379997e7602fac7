//! Copying ignored paths, such as `.env` and `node_modules`, into a new clone.

use std::path::{Component, Path, PathBuf};

use super::files::{all_below, copy_files};
use crate::api::CopyIncluded;
use crate::error::Result;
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
    let mut files = Vec::from_iter(named.flat_map(|path| all_below(&source, path.into())));
    files.extend(listed_files(&source)?);
    let has_files = !files.is_empty();
    copy_files(&source, files.into_iter(), clone.tree).map(|()| has_files)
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

/// The ignored files that `.worktreeinclude` matches. A folder that is ignored is searched only if a
/// pattern starts with its path, because it may be `node_modules`.
fn listed_files(source: &Jail) -> Result<Vec<PathBuf>> {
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
    let files = candidates.flat_map(|(path, _)| all_below(source, path));
    Ok(files.filter(|file| is_listed(file, false)).collect())
}
