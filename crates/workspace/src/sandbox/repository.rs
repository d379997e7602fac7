//! Finding the repository that a workspace belongs to, without running git or trusting a `.git`
//! file, which a command may have written.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The work tree and git's folder, if `workspace` is a subfolder, a linked worktree or a submodule.
pub fn find_repository(workspace: &Path) -> Option<(PathBuf, PathBuf)> {
    let (tree, found) = workspace
        .ancestors()
        .find_map(|folder| Some((folder, folder.join(".git").symlink_metadata().ok()?)))?;
    // A home that is kept in git is no reason to open it.
    if std::env::home_dir()
        .and_then(|home| home.canonicalize().ok())
        .is_some_and(|home| home.starts_with(tree))
    {
        return None;
    }
    let git = if found.is_dir() { tree.join(".git") } else { linked(tree)? };
    let is_repository = git.join("HEAD").is_file() && git.join("objects").is_dir();
    (is_repository && !git.starts_with(workspace) && git.to_str().is_some())
        .then(|| (tree.to_owned(), git))
}

/// Where the `.git` file of `tree` leads, if that place names `tree` in return.
fn linked(tree: &Path) -> Option<PathBuf> {
    let link = tree.join(".git");
    let own = tree.join(read(&link)?.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    if own.starts_with(tree) {
        return None;
    }
    let leads_to_tree = |path: &Path| own.join(path).canonicalize().is_ok_and(|path| path == tree);
    if let Some(back) = read(&own.join("gitdir")) {
        let worktrees = own.parent().filter(|parent| parent.ends_with("worktrees"))?;
        return leads_to_tree(Path::new(back.trim()).parent()?)
            .then(|| worktrees.parent())?
            .map(Path::to_owned);
    }
    let settings = read(&own.join("config"))?;
    let back = settings.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    leads_to_tree(Path::new(back)).then_some(own)
}

/// The start of a regular file.
fn read(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    std::io::read_to_string(fs::File::open(path).ok()?.take(64 << 10)).ok()
}
