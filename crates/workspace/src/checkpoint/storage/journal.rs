//! A file for a value that changes a little at a time, and that can be worked out again if it is lost.
//!
//! The file has a random id, a snapshot of the value, and then a record of each change. When the records
//! outgrow the snapshot, the file is replaced. It is not synced, and a record that a crash has cut short is
//! ignored.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::pack::checksum_of;

/// Records may always take this much, so that a small value is not rewritten every few changes.
const MIN_ROOM: u64 = 64 << 10;

/// How much of a file has been read or written. The default knows no file, so its first write replaces it.
#[derive(Default)]
pub(crate) struct Journal(Option<Known>);

struct Known {
    id: [u8; 8],
    snapshot_end: u64,
    /// The end of the last whole record.
    end: u64,
}

impl Journal {
    /// The snapshot. `None` if the file is missing or damaged.
    pub fn open<S: DeserializeOwned>(path: &Path) -> Option<(Self, S)> {
        let bytes = fs::read(path).ok()?;
        let (id, mut rest) = bytes.split_first_chunk()?;
        let snapshot = take_frame(&mut rest)?;
        let end = (bytes.len() - rest.len()) as u64;
        Some((Self(Some(Known { id: *id, snapshot_end: end, end })), snapshot))
    }

    /// The records that have not been read yet. `None` if the file has been replaced.
    pub fn read_new<R: DeserializeOwned>(&mut self, path: &Path) -> Option<Vec<R>> {
        let (known, mut file) = (self.0.as_mut()?, File::open(path).ok()?);
        let (mut id, mut bytes) = ([0; 8], Vec::new());
        file.read_exact(&mut id).ok().filter(|()| id == known.id)?;
        file.seek(SeekFrom::Start(known.end)).and_then(|_| file.read_to_end(&mut bytes)).ok()?;
        let mut rest = bytes.as_slice();
        let records = Vec::from_iter(std::iter::from_fn(|| take_frame(&mut rest)));
        known.end += (bytes.len() - rest.len()) as u64;
        Some(records)
    }

    /// Stores a change, if there is one. `snapshot` is the value after it.
    pub fn write(
        &mut self,
        path: &Path,
        record: Option<&impl Serialize>,
        snapshot: &impl Serialize,
    ) -> io::Result<()> {
        let record = record.map(frame).transpose()?.unwrap_or_default();
        let has_room = |it: &Known| {
            it.end - it.snapshot_end + record.len() as u64 <= it.snapshot_end.max(MIN_ROOM)
        };
        if let Some(known) = self.0.take().filter(has_room) {
            let end = known.end + record.len() as u64;
            if !record.is_empty() {
                let file = File::options().write(true).open(path)?;
                file.write_all_at(&record, known.end).and_then(|()| file.set_len(end))?;
            }
            self.0 = Some(Known { end, ..known });
            return Ok(());
        }
        let (id, snapshot) = (fastrand::u64(..).to_be_bytes(), frame(snapshot)?);
        let mut file = tempfile::NamedTempFile::with_prefix_in("tmp_", path.with_file_name(""))?;
        file.write_all(&id).and_then(|()| file.write_all(&snapshot))?;
        file.persist(path)?;
        let end = (id.len() + snapshot.len()) as u64;
        self.0 = Some(Known { id, snapshot_end: end, end });
        Ok(())
    }
}

/// A value after its length and its checksum, which have four bytes each.
fn frame(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(value, vec![0; 8]).map_err(io::Error::other)?;
    let head = [(bytes.len() - 8) as u32, checksum_of(&bytes[8..])];
    bytes[..8].copy_from_slice(head.map(u32::to_be_bytes).as_flattened());
    Ok(bytes)
}

fn take_frame<T: DeserializeOwned>(bytes: &mut &[u8]) -> Option<T> {
    let (len, rest) = bytes.split_first_chunk()?;
    let (expected, rest) = rest.split_first_chunk()?;
    let (value, rest) = rest.split_at_checked(u32::from_be_bytes(*len) as usize)?;
    let is_intact = checksum_of(value) == u32::from_be_bytes(*expected);
    is_intact.then(|| postcard::from_bytes(value).ok())?.inspect(|_| *bytes = rest)
}
