//! Finds the repository that a workspace belongs to. It neither runs git nor trusts a `.git` file,
//! which a command may have written.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Returns the top of the work tree and the git folder, if `workspace` is a subfolder of a
/// repository, a linked worktree or a submodule.
pub fn find_repository(workspace: &Path) -> Option<(PathBuf, PathBuf)> {
    let (tree, found) = workspace
        .ancestors()
        .find_map(|folder| Some((folder, folder.join(".git").symlink_metadata().ok()?)))?;
    // Some users keep their home in git. That must not make the whole home readable.
    if std::env::home_dir()
        .and_then(|home| home.canonicalize().ok())
        .is_some_and(|home| home.starts_with(tree))
    {
        return None;
    }
    let git = if found.is_dir() { tree.join(".git") } else { linked_git_folder(tree)? };
    let is_repository = git.join("HEAD").is_file() && git.join("objects").is_dir();
    (is_repository && !git.starts_with(workspace) && git.to_str().is_some())
        .then(|| (tree.to_owned(), git))
}

/// The git folder that the `.git` file of `tree` points to, if that folder points back to `tree`.
fn linked_git_folder(tree: &Path) -> Option<PathBuf> {
    let link = tree.join(".git");
    let own = tree.join(read_start(&link)?.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    if own.starts_with(tree) {
        return None;
    }
    let leads_to_tree = |path: &Path| own.join(path).canonicalize().is_ok_and(|path| path == tree);
    if let Some(back) = read_start(&own.join("gitdir")) {
        let worktrees = own.parent().filter(|parent| parent.ends_with("worktrees"))?;
        return leads_to_tree(Path::new(back.trim()).parent()?)
            .then(|| worktrees.parent())?
            .map(Path::to_owned);
    }
    let settings = read_start(&own.join("config"))?;
    let back = settings.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    leads_to_tree(Path::new(back)).then_some(own)
}

/// Reads the first 64 KiB of a regular file.
fn read_start(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    std::io::read_to_string(fs::File::open(path).ok()?.take(64 << 10)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn a_git_file_counts_only_if_its_git_folder_points_back() {
        let fixture = Fixture::new();
        for git in ["main/.git", "main/.git/modules/module"] {
            fixture.write(&format!("{git}/HEAD"), "");
            fixture.write(&format!("{git}/objects/object"), "");
        }
        fixture.write("main/.git/worktrees/linked/gitdir", "../../../../linked/.git\n");
        fixture.write("main/.git/modules/module/config", "\tworktree = ../../../module\n");
        fixture.write("main/module/.git", "gitdir: ../.git/modules/module\n");
        fixture.write("linked/.git", "gitdir: ../main/.git/worktrees/linked\n");
        fixture.write("forged/.git", "gitdir: ../main/.git/worktrees/linked\n");
        fixture.write("forged-module/.git", "gitdir: ../main/.git/modules/module\n");
        for (workspace, expected) in [
            ("main", None),
            ("main/folder", Some(("main", "main/.git"))),
            ("main/module", Some(("main/module", "main/.git/modules/module"))),
            ("linked", Some(("linked", "main/.git"))),
            ("forged", None),
            ("forged-module", None),
        ] {
            let expected = expected.map(|(tree, git)| (fixture.path(tree), fixture.path(git)));
            assert_eq!(find_repository(&fixture.path(workspace)), expected, "{workspace}");
        }
    }
}
