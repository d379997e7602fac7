//! Writing, moving and deleting whole files.

use std::io;

use wharfd_protocol::tools::{DeleteFile, Deleted, MoveFile, Moved, WriteFile, Written};

use super::atomic;
use super::jail::Jail;
use super::nearest::Suggest;
use super::reencode::{encode_like, kept_encoding};
use crate::error::{ErrorKind, IoContext, Result};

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

pub(crate) fn rename(jail: &Jail, MoveFile { from, to }: MoveFile) -> Result<Moved> {
    let (source, target) = (jail.resolve_entry(&from)?, jail.resolve_entry(&to)?);
    jail.dir.symlink_metadata(&source).at(&from).or_suggest(jail, &from)?;
    jail.check_hides_nothing(&source, &from)?;
    atomic::check_target(&target, &to)?;
    let _lock = atomic::lock(jail, &target);
    if jail.dir.symlink_metadata(&target).is_ok() {
        return Err(ErrorKind::Conflict
            .because(format!("{to} already exists. Delete it first, or give the full new path.")));
    }
    if target.starts_with(&source) {
        return Err(ErrorKind::Invalid.because(format!("{from} cannot be moved into itself.")));
    }
    atomic::make_parent(jail, &target).at(&to)?;
    jail.reach(&source, |folder, path| folder.rename(path, &jail.dir, &target)).at(&from)?;
    atomic::sync_parent(jail, &target).and_then(|()| atomic::sync_parent(jail, &source)).at(&to)?;
    Ok(Moved { path: target.to_string_lossy().into_owned() })
}

pub(crate) fn delete(jail: &Jail, DeleteFile { path, recursive }: DeleteFile) -> Result<Deleted> {
    let entry = jail.resolve_entry(&path)?;
    let _lock = atomic::lock(jail, &entry);
    jail.check_hides_nothing(&entry, &path)?;
    let is_folder = jail.dir.symlink_metadata(&entry).at(&path).or_suggest(jail, &path)?.is_dir();
    let removed = jail.reach(&entry, |folder, entry| match (is_folder, recursive) {
        (false, _) => folder.remove_file(entry),
        (true, Some(true)) => folder.remove_dir_all(entry),
        (true, _) => folder.remove_dir(entry),
    });
    if removed.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::DirectoryNotEmpty) {
        return Err(ErrorKind::Invalid.because(format!(
            "{path} is a folder that is not empty. Pass recursive: true to delete all of it."
        )));
    }
    removed.and_then(|()| atomic::sync_parent(jail, &entry)).at(&path)?;
    Ok(Deleted { deleted: entry.to_string_lossy().into_owned() })
}
