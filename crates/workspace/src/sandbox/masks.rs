//! Keeping a session's hidden paths from one program.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::git::config::{ExcludesFile, GitFolders, excludes_file, read_unlinked};
use crate::os::{Grant, Mount, Rules};
use crate::settings::Settings;

/// Where programs find the text of [`git_excludes`].
pub(super) const EXCLUDES_PATH: &str = "/.wharf/exclude";
const PINS: &str = "/.wharf/pinned";

/// The hidden paths that exist now, and that the program could otherwise reach.
pub(super) fn masked_paths(settings: &Settings, rules: &Rules) -> io::Result<Vec<PathBuf>> {
    let mut found = settings.hidden.find();
    found.retain(|it| rules.grants(it) || rules.paths.iter().any(|(path, _)| path.starts_with(it)));
    match found.iter().find(|path| path.to_str().is_none()) {
        Some(path) => Err(io::Error::other(format!("{path:?} cannot be hidden: it is not UTF-8"))),
        None => Ok(found),
    }
}

/// These come after all other mounts.
///
/// A program must not rename a folder above a hidden path, or the next program would find the path under
/// its new name. The kernel refuses to rename a folder that is a mount point anywhere in the view. So
/// those folders are stacked in a place of their own, under an empty folder. Mounting them where they
/// are would also keep files from being renamed into and out of them.
pub(super) fn mounts(masked: &[PathBuf], rules: &Rules) -> Vec<Mount> {
    let can_be_renamed = |folder: &&Path| {
        let mut writable = rules.paths.iter().filter(|(_, grant)| *grant == Grant::Write);
        writable.any(|(path, _)| folder.parent().is_some_and(|parent| parent.starts_with(path)))
    };
    let above = masked.iter().flat_map(|path| path.ancestors().skip(1));
    let pinned: BTreeSet<_> = above.filter(can_be_renamed).collect();
    let pin =
        |folder: &&Path| Mount::Bind { at: PINS.into(), source: folder.into(), writable: false };
    let cover = (!pinned.is_empty()).then(|| Mount::Folder { at: PINS.into() });
    let masks = masked.iter().map(|path| Mount::Mask { at: path.clone() });
    pinned.iter().map(pin).chain(cover).chain(masks).collect()
}

/// The text of git's `core.excludesFile`, with the masked paths added. Without them, `git add -A` would
/// fail on a hidden path that is not ignored. `None` if nothing in a repository is masked.
pub(super) fn git_excludes(
    settings: &Settings,
    masked: &[PathBuf],
    rules: &Rules,
) -> Option<String> {
    let top = settings.top();
    let inside = Vec::from_iter(masked.iter().filter_map(|it| it.strip_prefix(top).ok()?.to_str()));
    inside.first()?;
    let ExcludesFile { of_user, effective } = excludes_file(&GitFolders::of(top)?);
    // A program can make the repository's config name any file.
    let is_users = effective == of_user && of_user.is_some_and(|it| it.is_absolute());
    let file = effective.and_then(|file| top.join(file).canonicalize().ok());
    let file = file.filter(|it| (is_users || rules.grants(it)) && !settings.hidden.covers(it));
    let mut text = file.and_then(|file| read_unlinked(&file)).unwrap_or_default();
    for path in inside {
        text += "\n/";
        text.extend(
            path.chars()
                .flat_map(|it| "\\*?[ ".contains(it).then_some('\\').into_iter().chain([it])),
        );
    }
    Some(text + "\n")
}
