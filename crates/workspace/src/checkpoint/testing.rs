//! What the tests of checkpoints share: changing a folder, and comparing folders.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::api::{Checkpoint, ObjectName, Span};
use crate::fixture::Fixture;
pub(super) use crate::git::testing::shell;

/// Takes a checkpoint of the whole workspace.
pub(super) fn take(fixture: &Fixture) -> ObjectName {
    super::checkpoint(&fixture.jail(), Checkpoint::Whole).unwrap()
}

/// Runs a script in the workspace, between two checkpoints.
pub(super) fn record(fixture: &Fixture, script: &str) -> Span {
    let before = take(fixture);
    shell(&fixture.settings.root, script);
    (before, take(fixture))
}

/// The mode and content of every file, symlink and folder, except `.git`.
pub(super) type Contents = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub(super) fn contents(top: &Path) -> Contents {
    let (mut found, mut folders) = (Contents::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().flatten().filter(|it| it.file_name() != ".git") {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let bytes = if metadata.is_dir() {
                folders.push(path.clone());
                Vec::new()
            } else if metadata.is_symlink() {
                path.read_link().unwrap().into_os_string().into_vec()
            } else {
                fs::read(&path).unwrap()
            };
            found.insert(path.strip_prefix(top).unwrap().into(), (metadata.mode(), bytes));
        }
    }
    found
}

/// Makes `count` random changes. It uses few names, so that the changes collide, and a path often
/// changes its type. The same seed makes the same changes in a copy of the folder.
pub(super) fn change_randomly(rng: &mut Rng, top: &Path, count: usize) {
    for _ in 0..count {
        let (path, number) = (random_path(rng, top), rng.u8(..));
        let metadata = path.symlink_metadata().ok();
        let is_file = metadata.as_ref().is_some_and(|it| it.is_file());
        let is_folder = metadata.is_some_and(|it| it.is_dir());
        match rng.u8(..10) {
            0..3 if is_file || is_folder => {
                let mode = rng.choice([0o700, 0o755, 0o775, 0o600, 0o644, 0o664]).unwrap();
                let mode = if is_folder { mode | 0o700 } else { mode };
                fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
            }
            3..6 if is_file => {
                let mut bytes = fs::read(&path).unwrap();
                let at = rng.usize(..=bytes.len());
                bytes.splice(at..at, format!("edit {number}\n").into_bytes());
                fs::write(path, bytes).unwrap();
            }
            _ => {
                remove(&path);
                match rng.u8(..9) {
                    0 => Ok(()),
                    1 => fs::create_dir(path),
                    2 => symlink(format!("to {number}"), path),
                    3 => fs::write(path, [0, 0xff, number].repeat(number.into())),
                    4 => fs::write(path, ""),
                    5 => {
                        fs::write(path, format!("one\r\n{}\rno newline", "€".repeat(number.into())))
                    }
                    _ => {
                        fs::write(path, String::from_iter((0..number).map(|it| format!("{it}\n"))))
                    }
                }
                .unwrap();
            }
        }
    }
}

/// A path of up to three names. Its ancestors are made into folders.
pub(super) fn random_path(rng: &mut Rng, top: &Path) -> PathBuf {
    let mut path = top.to_owned();
    for _ in 0..rng.choice([1, 1, 2, 2, 3]).unwrap() {
        if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            remove(&path);
            fs::create_dir(&path).unwrap();
        }
        path.push(rng.choice(["a", "a.txt", "c d", "é\""]).unwrap());
    }
    path
}

pub(super) fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}
