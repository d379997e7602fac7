//! Keeping a session's hidden paths from one program.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::user_settings::Copies;
use crate::git::config::{ExcludesFile, GitFolders, excludes_file, read_unlinked};
use crate::os::{Grant, Mount, Rules};
use crate::settings::Settings;

const GIT_CONFIG: &str = "/.wharf/gitconfig";
const GIT_EXCLUDES: &str = "/.wharf/exclude";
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

/// Makes git ignore the hidden paths, in the session's repository and in no other. Otherwise `git add -A`
/// would fail on a mask, or add a hidden path that the same program has created. Returns the setting that
/// does so, quoted as for `GIT_CONFIG_PARAMETERS`.
pub(super) fn ignore_in_git(
    settings: &Settings,
    rules: &Rules,
    copies: &mut Copies,
) -> io::Result<Option<String>> {
    let (top, hidden) = (settings.top(), &settings.hidden);
    let Some(git) = (!hidden.is_empty()).then(|| GitFolders::of(top)).flatten() else {
        return Ok(None);
    };
    let ExcludesFile { of_user, effective } = excludes_file(&git);
    // A program can make the repository's config name any file.
    let is_users = effective == of_user && of_user.is_some_and(|it| it.is_absolute());
    let file = effective.and_then(|file| top.join(file).canonicalize().ok());
    let file = file.filter(|it| (is_users || rules.grants(it)) && !hidden.covers(it));
    let mut text = file.and_then(|file| read_unlinked(&file)).unwrap_or_default();
    for pattern in &hidden.patterns {
        let escaped =
            pattern.to_string().replace('\\', r"\\").replace('[', r"\[").replace(' ', r"\ ");
        text += &format!("\n/{escaped}");
    }
    copies.add(GIT_EXCLUDES, &text)?;
    copies.add(GIT_CONFIG, &format!("[core]\nexcludesFile = {GIT_EXCLUDES}\n"))?;
    // The condition is a glob, so `?` can stand for each character that would need quoting.
    let folder = git.own.to_string_lossy().replace(['\'', '=', '[', '*', '\\', '\n'], "?");
    Ok(Some(format!("'includeIf.gitdir:{folder}.path={GIT_CONFIG}'")))
}
