//! What placeholders turned out to stand for.
//!
//! When a scan can hold something that was left out and has not changed since, as after a limit is
//! raised, it records that here. Earlier checkpoints are then read as if they had held it too.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{fs, io};

use super::objects::{Id, Kind, Objects, sync_folder, write_durably};
use super::tree::Entry;

/// Among the objects, so that a fork gets it with them.
const FOLDER: &str = "objects/revealed";

/// By the placeholder's id.
pub(super) type Revealed = HashMap<Id, Entry>;

/// The objects that the entries name must be durable already.
pub(super) fn record(objects: &Objects, revealed: &[(Id, Entry)]) -> io::Result<()> {
    record_in(objects, FOLDER, revealed)
}

pub(super) fn record_in(
    objects: &Objects,
    folder: &str,
    revealed: &[(Id, Entry)],
) -> io::Result<()> {
    if revealed.is_empty() {
        return Ok(());
    }
    let folder = objects.folder.join(folder);
    fs::create_dir_all(&folder)?;
    sync_folder(&objects.folder.join("objects"))?;
    let bytes = postcard::to_allocvec(revealed).map_err(io::Error::other)?;
    write_durably(&folder.join(Id::of(Kind::Blob, &bytes).name()), &bytes)
}

/// Makes these placeholders stand for nothing again.
pub(super) fn forget(objects: &Objects, placeholders: &[Id]) -> io::Result<()> {
    for (file, mut list) in lists(objects, FOLDER) {
        if list.iter().any(|(id, _)| placeholders.contains(id)) {
            list.retain(|(id, _)| !placeholders.contains(id));
            record(objects, &list)?;
            fs::remove_file(file)?;
            sync_folder(&objects.folder.join(FOLDER))?;
        }
    }
    Ok(())
}

pub(super) fn read(objects: &Objects) -> Revealed {
    read_from(objects, FOLDER)
}

pub(super) fn read_from(objects: &Objects, folder: &str) -> Revealed {
    lists(objects, folder).into_iter().flat_map(|(_, list)| list).collect()
}

/// A file that is damaged is passed over, and its paths stay left out.
fn lists(objects: &Objects, folder: &str) -> Vec<(PathBuf, Vec<(Id, Entry)>)> {
    let files = fs::read_dir(objects.folder.join(folder)).into_iter().flatten().flatten();
    let lists = files.filter_map(|file| {
        let bytes = fs::read(file.path()).ok()?;
        let is_sound = file.file_name() == *Id::of(Kind::Blob, &bytes).name();
        Some((file.path(), postcard::from_bytes(&bytes).ok().filter(|_| is_sound)?))
    });
    lists.collect()
}
