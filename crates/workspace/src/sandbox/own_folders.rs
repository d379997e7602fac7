//! The folders that a session with namespaces has of its own, in place of the machine's.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::mounts::Symlink;
use crate::os::{MemoryFolders, Mount, Rules};
use crate::settings::Settings;

/// Each folder, with the place where it appears.
pub(super) fn own_folders(
    settings: &Settings,
    private: &Path,
    home: &Path,
) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    fs::create_dir_all(private.join("home"))?;
    let memory = MemoryFolders::in_run_folder(&settings.run_folder);
    Ok(vec![
        (private.join("home"), home.into()),
        (private.join("tmp"), "/tmp".into()),
        (memory.run(), "/run".into()),
        (memory.shared_memory(), "/dev/shm".into()),
        // The holder has mounted the session's own PTYs here.
        ("/dev/pts".into(), "/dev/pts".into()),
    ])
}

/// The path by which programs know the `real` temporary folder. It is short, because sockets are made in it.
pub(super) fn short_temporary_folder(real: PathBuf, mounts: &[Mount]) -> PathBuf {
    match Vec::from_iter(mounts.iter().filter(|mount| mount.at().starts_with("/tmp")))[..] {
        [Mount::Bind { source, .. }] if *source == real => "/tmp".into(),
        // Something such as the workspace is in `/tmp`, and must survive a clean-up of `$TMPDIR`.
        [Mount::Bind { source, .. }, ..] if *source == real => {
            // This fails if the folder exists, or a program has put something else in its place.
            let _ = fs::create_dir(real.join("tmp"));
            "/tmp/tmp".into()
        }
        _ => real,
    }
}

/// The symlinks in the user's home that lead to something granted.
pub(super) fn links_to_grants(home: &Path, rules: &Rules) -> Vec<Symlink> {
    let entries = fs::read_dir(home).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let targets = links.filter_map(|link| Some((link.path(), link.path().canonicalize().ok()?)));
    targets.filter(|(_, target)| rules.grants(target)).collect()
}
