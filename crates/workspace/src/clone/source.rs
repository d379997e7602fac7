//! Describing a source's repository and its submodules.

use std::path::{Path, PathBuf};

use super::script::{Results, Script};
use crate::error::{ErrorKind, Result};
use crate::fs::jail::goes_down;
use crate::git::head::object_id;

/// A source's repository, or one of its submodules.
pub(super) struct Repository {
    /// Its work tree, from the top. It is empty for the source's own.
    pub path: PathBuf,
    /// The git folder of this one work tree, and the one that all of its work trees share.
    pub own: PathBuf,
    pub common: PathBuf,
    /// Where its LFS objects are, if it has any that can be reached.
    pub lfs: Option<PathBuf>,
    pub head: Option<String>,
}

/// `revision` is looked up, and is `HEAD` by default. If `is_whole`, the results also have each
/// repository's `N.settings` and `N.refs`.
pub(super) fn describe<'a>(
    (top, git): (&'a Path, &'a Path),
    revision: &Option<String>,
    is_whole: bool,
) -> Script<'a> {
    Script::in_source(include_str!("scripts/describe.sh"), top, git)
        .with_optional("REVISION", revision)
        .with("IS_WHOLE", if is_whole { "1" } else { "" })
}

/// The source's own repository is first. Wharf itself reads the folders that git has named, and a program
/// may have chosen them, so they must be inside the source.
pub(super) fn repositories(results: &Results, top: &Path, git: &Path) -> Result<Vec<Repository>> {
    let inside = |folder: &Path| {
        folder.canonicalize().ok().filter(|it| it.starts_with(top) || it.starts_with(git))
    };
    let fields = results.paths("repositories");
    let repository = |[path, own, common, lfs, head]: &[PathBuf; 5]| {
        let folders = inside(own).zip(inside(common)).filter(|_| goes_down(path));
        let (own, common) = folders.ok_or_else(|| {
            ErrorKind::Invalid.because(format!(
                "The git folder of {} is outside the repository, so it cannot be cloned.",
                top.join(path).display()
            ))
        })?;
        let (path, head) = (path.components().collect(), object_id(&head.to_string_lossy()));
        Ok(Repository { path, own, common, lfs: inside(lfs), head })
    };
    fields.as_chunks().0.iter().map(repository).collect()
}
