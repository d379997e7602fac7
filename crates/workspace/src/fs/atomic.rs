//! Replaces a file atomically and durably. A reader, or a restart after a crash, sees all of the
//! old content or all of the new.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use cap_std::fs::{Dir, MetadataExt};
use parking_lot::{Mutex, MutexGuard};
use rustix::fs::{Access, AtFlags, accessat};
use rustix::io::Errno;
use wharfd_protocol::WorkspacePath;

use super::jail::{Jail, or_dot, require_regular};
use super::staged::{StagedFile, is_temporary_name};
use crate::error::{ErrorKind, IoContext, Result};

/// Locks a file against other changes by this process, including those of other sessions on the
/// same folder.
pub(crate) fn lock(jail: &Jail, resolved: &Path) -> MutexGuard<'static, ()> {
    static LOCKS: [Mutex<()>; 256] = [const { Mutex::new(()) }; 256];
    let mut hasher = DefaultHasher::new();
    jail.root.join(resolved).hash(&mut hasher);
    LOCKS[hasher.finish() as usize % LOCKS.len()].lock()
}

/// Fails if what is put at `resolved` would be taken for the remains of an interrupted write.
pub(crate) fn check_target(resolved: &Path, shown: &WorkspacePath) -> Result<()> {
    if resolved.iter().any(is_temporary_name) {
        return Err(ErrorKind::Invalid.because(format!(
            "{shown} has a name that Wharf keeps for its temporary files. Choose another."
        )));
    }
    Ok(())
}

/// Writes and syncs a file, and creates its folders. An existing file must be writable, and keeps
/// its mode and owner.
pub(crate) fn replace(
    jail: &Jail,
    resolved: &Path,
    shown: &WorkspacePath,
    bytes: &[u8],
) -> Result<()> {
    check_target(resolved, shown)?;
    if let Ok(metadata) = jail.dir.metadata(or_dot(resolved)) {
        require_regular(&metadata, shown)?;
        // Renaming over a file needs only its folder's permission, so the file's is checked here.
        if accessat(&jail.dir, resolved, Access::WRITE_OK, AtFlags::EACCESS) == Err(Errno::ACCESS) {
            return Err(ErrorKind::Forbidden.because(format!(
                "{shown} is read-only for this user (mode {:o}), so it was not changed. If it is \
                 meant to be changed, make it writable first.",
                metadata.mode() & 0o7777
            )));
        }
    }
    let write = || {
        let (folder, name) =
            (make_parent(jail, resolved)?, resolved.file_name().unwrap_or_default());
        let staged = stage(&folder, name, bytes, None)?;
        staged.file.sync_all()?;
        staged.replace(name).and_then(|()| sync_parent(jail, resolved))
    };
    write().at(shown)
}

/// A temporary file that is ready to replace `name` once it is synced. It has the owner of the file that
/// is there, and its mode unless `mode` is given.
pub(crate) fn stage<'a>(
    folder: &'a Dir,
    name: &OsStr,
    bytes: &[u8],
    mode: Option<u32>,
) -> io::Result<StagedFile<'a>> {
    let existing = folder.symlink_metadata(name).ok().filter(|it| it.is_file());
    let mut staged = StagedFile::new(folder)?;
    if let Some(metadata) = &existing {
        // Only root may change a file's owner. For other users the owner is either right already or
        // cannot be kept.
        let _ = std::os::unix::fs::fchown(&staged.file, Some(metadata.uid()), Some(metadata.gid()));
    }
    if let Some(mode) = mode.or(existing.map(|metadata| metadata.mode())) {
        staged.file.set_permissions(Permissions::from_mode(mode))?;
    }
    staged.file.write_all(bytes).map(|()| staged)
}

pub(crate) fn make_parent(jail: &Jail, resolved: &Path) -> io::Result<Dir> {
    let folder = parent(resolved);
    jail.dir.open_dir(folder).or_else(|error| {
        if error.kind() != io::ErrorKind::NotFound {
            return Err(error);
        }
        let is_new = |folder: &&Path| !jail.dir.exists(or_dot(folder));
        let new: Vec<_> = folder.ancestors().take_while(is_new).collect();
        jail.dir.create_dir_all(folder)?;
        new.iter().try_for_each(|made| sync_parent(jail, made))?;
        jail.dir.open_dir(folder)
    })
}

/// Makes the creation, renaming or removal of `resolved` durable.
pub(crate) fn sync_parent(jail: &Jail, resolved: &Path) -> io::Result<()> {
    jail.dir.open(parent(resolved))?.sync_all()
}

fn parent(resolved: &Path) -> &Path {
    or_dot(resolved.parent().unwrap_or(resolved))
}
