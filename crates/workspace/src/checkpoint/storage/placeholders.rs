//! Two tables that map a placeholder's id to an entry.
//!
//! A table is a folder of files, each a list of rows that is named by its own hash.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{fs, io};

use super::durable::{sync_folder, write_durably};
use super::id::{Id, Kind};
use super::objects::Objects;
use super::tree::Entry;

/// The content of paths that earlier checkpoints left out.
///
/// A scan adds a row when it includes a path that was left out and has not changed since, for
/// example after a limit is raised. Earlier checkpoints are then read as if they included the path.
pub(crate) const BACKFILLS: Table = Table { folder: "objects/revealed" };

/// Content hashes of the paths that a clone's checkpoints skip. The content itself is not stored.
///
/// A placeholder changes with a file's times, and differs for each copy of the file. The hash tells
/// an apply whether the content is still what the clone began with, or had at the last apply.
pub(crate) const CONTENT_HASHES: Table = Table { folder: "objects/fingerprints" };

pub(crate) struct Table {
    pub(super) folder: &'static str,
}

impl Table {
    pub fn read(&self, objects: &Objects) -> HashMap<Id, Entry> {
        self.files(objects).into_iter().flat_map(|(_, rows)| rows).collect()
    }

    /// Any stored objects that the rows refer to must be synced first.
    pub fn add(&self, objects: &Objects, rows: &[(Id, Entry)]) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let folder = objects.folder.join(self.folder);
        fs::create_dir_all(&folder)?;
        sync_folder(&objects.folder.join("objects"))?;
        let bytes = postcard::to_allocvec(rows).map_err(io::Error::other)?;
        write_durably(&folder.join(Id::of(Kind::Blob, &bytes).name()), &bytes)
    }

    pub fn remove(&self, objects: &Objects, placeholders: &[Id]) -> io::Result<()> {
        for (file, mut rows) in self.files(objects) {
            if rows.iter().any(|(id, _)| placeholders.contains(id)) {
                rows.retain(|(id, _)| !placeholders.contains(id));
                self.add(objects, &rows)?;
                fs::remove_file(file)?;
                sync_folder(&objects.folder.join(self.folder))?;
            }
        }
        Ok(())
    }

    /// Each file with its rows. A damaged file is ignored, so its paths stay left out.
    fn files(&self, objects: &Objects) -> Vec<(PathBuf, Vec<(Id, Entry)>)> {
        let files = fs::read_dir(objects.folder.join(self.folder)).into_iter().flatten().flatten();
        let files = files.filter_map(|file| {
            let bytes = fs::read(file.path()).ok()?;
            let is_intact = file.file_name() == *Id::of(Kind::Blob, &bytes).name();
            Some((file.path(), postcard::from_bytes(&bytes).ok().filter(|_| is_intact)?))
        });
        files.collect()
    }
}
