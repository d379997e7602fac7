//! What placeholders turned out to stand for.
//!
//! When a scan can hold something that was left out and has not changed since, as after a limit is
//! raised, it records that here. Earlier checkpoints are then read as if they had held it too.

use std::collections::HashMap;
use std::{fs, io};

use super::objects::{Id, Kind, Objects, sync_folder, write_durably};
use super::tree::Entry;

/// Among the objects, so that a fork gets it with them.
const FOLDER: &str = "objects/revealed";

/// By the placeholder's id.
pub(super) type Revealed = HashMap<Id, Entry>;

/// The objects that the entries name must be durable already.
pub(super) fn record(objects: &Objects, revealed: &[(Id, Entry)]) -> io::Result<()> {
    if revealed.is_empty() {
        return Ok(());
    }
    let folder = objects.folder.join(FOLDER);
    fs::create_dir_all(&folder)?;
    sync_folder(&objects.folder.join("objects"))?;
    let bytes = postcard::to_allocvec(revealed).map_err(io::Error::other)?;
    write_durably(&folder.join(Id::of(Kind::Blob, &bytes).name()), &bytes)
}

/// A file that is damaged is passed over, and its paths stay left out.
pub(super) fn read(objects: &Objects) -> Revealed {
    let files = fs::read_dir(objects.folder.join(FOLDER)).into_iter().flatten().flatten();
    let lists = files.filter_map(|file| {
        let bytes = fs::read(file.path()).ok()?;
        let is_sound = file.file_name() == *Id::of(Kind::Blob, &bytes).name();
        postcard::from_bytes::<Vec<(Id, Entry)>>(&bytes).ok().filter(|_| is_sound)
    });
    lists.flatten().collect()
}
