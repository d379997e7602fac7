//! Writing, moving and deleting whole files.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::encoding::{encode_like, kept_encoding};
use crate::error::IoContext;
use crate::jail::Jail;
use crate::{ErrorKind, Result, WorkspacePath, atomic};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct WriteFile {
    /// File path, relative to the workspace.
    pub path: WorkspacePath,
    /// The whole new content.
    pub content: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Written {
    pub bytes: usize,
    /// Set if the file was there before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaced: bool,
    /// The encoding that the file kept. For plain UTF-8, delete the file first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}

pub(crate) fn write(jail: &Jail, WriteFile { path, content }: WriteFile) -> Result<Written> {
    let resolved = jail.resolve(&path)?;
    if path.0.ends_with('/') {
        return Err(ErrorKind::Invalid.because(format!("{path} names a folder. Add a file name.")));
    }
    let _lock = atomic::lock(jail, &resolved);
    let replaced = jail.dir.exists(&resolved);
    let bytes = match jail.open_file(&resolved, &path) {
        Ok(file) => encode_like(file, &path, &content)?,
        Err(_) => content.as_bytes().to_vec(),
    };
    atomic::replace(jail, &resolved, &path, &bytes)?;
    Ok(Written { bytes: bytes.len(), replaced, encoding: kept_encoding(&bytes, &content) })
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct MoveFile {
    /// The file or folder to move.
    pub from: WorkspacePath,
    /// Its new path, which must not exist.
    pub to: WorkspacePath,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Moved {
    /// Where it is now.
    pub path: String,
}

pub(crate) fn rename(jail: &Jail, MoveFile { from, to }: MoveFile) -> Result<Moved> {
    let (source, target) = (jail.resolve_entry(&from)?, jail.resolve_entry(&to)?);
    jail.dir.symlink_metadata(&source).at(&from)?;
    let _lock = atomic::lock(jail, &target);
    if jail.dir.symlink_metadata(&target).is_ok() {
        return Err(ErrorKind::Conflict
            .because(format!("{to} already exists. Delete it first, or give the full new path.")));
    }
    if target.starts_with(&source) {
        return Err(ErrorKind::Invalid.because(format!("{from} cannot be moved into itself.")));
    }
    atomic::make_parent(jail, &target).at(&to)?;
    jail.dir.rename(&source, &jail.dir, &target).at(&from)?;
    atomic::sync_parent(jail, &target).and_then(|()| atomic::sync_parent(jail, &source)).at(&to)?;
    Ok(Moved { path: target.to_string_lossy().into_owned() })
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeleteFile {
    /// The file, link or folder to delete.
    pub path: WorkspacePath,
    /// Needed for a folder that is not empty.
    pub recursive: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Deleted {
    /// The path that is gone.
    pub deleted: String,
}

pub(crate) fn delete(jail: &Jail, DeleteFile { path, recursive }: DeleteFile) -> Result<Deleted> {
    let entry = jail.resolve_entry(&path)?;
    let _lock = atomic::lock(jail, &entry);
    let removed = match (jail.dir.symlink_metadata(&entry).at(&path)?.is_dir(), recursive) {
        (false, _) => jail.dir.remove_file(&entry),
        (true, Some(true)) => jail.dir.remove_dir_all(&entry),
        (true, _) => jail.dir.remove_dir(&entry),
    };
    if removed.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::DirectoryNotEmpty) {
        return Err(ErrorKind::Invalid.because(format!(
            "{path} is a folder that is not empty. Pass recursive: true to delete all of it."
        )));
    }
    removed.and_then(|()| atomic::sync_parent(jail, &entry)).at(&path)?;
    Ok(Deleted { deleted: entry.to_string_lossy().into_owned() })
}

/// Removes a folder that Wharf manages, if it is there.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        // Some tools, such as Go's, make their folders read-only.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let mut folders = vec![folder.to_owned()];
            while let Some(folder) = folders.pop() {
                fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
                let entries = fs::read_dir(folder)?.flatten();
                folders.extend(
                    entries
                        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                        .map(|entry| entry.path()),
                );
            }
            fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}
