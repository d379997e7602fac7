//! Making a checkpoint from another one and some files.

use std::io;
use std::path::{Path, PathBuf};

use super::disk::content_hash::content_hash;
use super::disk::read::{OnDisk, read_entry};
use super::storage::objects::Objects;
use super::storage::placeholders::CONTENT_HASHES;
use super::storage::tree::{self, Entry};
use super::storage::{Id, Kind};
use crate::api::ObjectName;
use crate::fs::jail::Jail;

/// Stores `checkpoint` with each of the sorted `paths` as it is in `files`. One that is not there is removed.
pub(crate) fn overlay(files: &Jail, checkpoint: &str, paths: &[PathBuf]) -> io::Result<ObjectName> {
    let mut objects = Objects::open(&files.settings.checkpoints)?;
    let (mut entries, mut hashes) = (Vec::<(&Path, _)>::new(), Vec::new());
    for path in paths {
        let entry = match read_entry(files, path) {
            OnDisk::Entry(entry, _) if entry.is_placeholder() => {
                // The file is too large to store. With its hash, an apply can tell that it is unchanged.
                let hash = content_hash(files, path)?;
                let placeholder = Entry { id: Id::of(Kind::Blob, &hash.id.0), ..entry };
                hashes.push((placeholder.id, hash));
                Some(placeholder)
            }
            OnDisk::Entry(entry, bytes) if !entry.is_folder() => {
                objects.put(Kind::Blob, bytes).map(|_| Some(entry))?
            }
            _ => None,
        };
        entries.push((path, entry));
    }
    let tree = tree::with_files(&mut objects, Id::parse(checkpoint)?, &entries)?;
    objects.sync()?;
    CONTENT_HASHES.add(&objects, &hashes).map(|()| tree.name())
}
