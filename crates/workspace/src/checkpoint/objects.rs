//! A session's repository of git objects. A few new objects are written loose, and many as a pack.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use super::pack::{Pack, PackWriter};

/// Each loose object costs a sync, and each pack a look-up for ever after.
const MOST_LOOSE: usize = 32;
const MOST_BYTES_HELD: usize = 32 << 20;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(super) struct Id(pub [u8; 20]);

/// Numbered as in a pack.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Tree = 2,
    Blob = 3,
}

impl Kind {
    fn header(self, len: usize) -> String {
        format!("{} {len}\0", if let Self::Tree = self { "tree" } else { "blob" })
    }
}

impl Id {
    pub fn of(kind: Kind, bytes: &[u8]) -> Self {
        Self(
            Sha1::new()
                .chain_update(kind.header(bytes.len()))
                .chain_update(bytes)
                .finalize()
                .into(),
        )
    }

    pub fn parse(name: &str) -> io::Result<Self> {
        hex::FromHex::from_hex(name).map(Self).map_err(io::Error::other)
    }

    pub fn name(self) -> String {
        hex::encode(self.0)
    }
}

pub(super) struct Objects {
    pub folder: PathBuf,
    packs: Vec<Pack>,
    new: HashSet<Id>,
    held: Vec<(Id, Kind, Vec<u8>)>,
    pack: Option<PackWriter>,
    /// The size of the new objects, before compression.
    pub added_bytes: u64,
}

impl Objects {
    pub fn open(folder: &Path) -> io::Result<Self> {
        if !folder.join("HEAD").exists() {
            for name in ["objects/pack", "refs"] {
                fs::create_dir_all(folder.join(name))?;
            }
            fs::write(folder.join("HEAD"), "ref: refs/heads/none\n")?;
            folder.ancestors().take(3).try_for_each(sync_folder)?;
        }
        let packs = Pack::all(&folder.join("objects/pack"))?;
        Ok(Self {
            folder: folder.into(),
            packs,
            new: HashSet::new(),
            held: Vec::new(),
            pack: None,
            added_bytes: 0,
        })
    }

    fn loose(&self, id: Id) -> PathBuf {
        let name = id.name();
        self.folder.join(format!("objects/{}/{}", &name[..2], &name[2..]))
    }

    /// It is stored, and can be read, only after `sync`.
    pub fn put(&mut self, kind: Kind, bytes: Vec<u8>) -> io::Result<Id> {
        let id = Id::of(kind, &bytes);
        // Once a pack is begun, a second copy is cheaper than a look at the disk.
        let is_stored = self.packs.iter().any(|pack| pack.has(id))
            || (self.pack.is_none() && self.loose(id).exists());
        if is_stored || !self.new.insert(id) {
            return Ok(id);
        }
        self.added_bytes += bytes.len() as u64;
        self.held.push((id, kind, bytes));
        if self.pack.is_none()
            && (self.held.len() > MOST_LOOSE || self.added_bytes > MOST_BYTES_HELD as u64)
        {
            self.pack = Some(PackWriter::new(&self.folder.join("objects/pack"))?);
        }
        if let Some(pack) = &mut self.pack {
            self.held.drain(..).try_for_each(|(id, kind, bytes)| pack.add(id, kind, &bytes))?;
        }
        Ok(id)
    }

    /// Makes the new objects durable.
    pub fn sync(&mut self) -> io::Result<()> {
        self.packs.extend(self.pack.take().map(PackWriter::finish).transpose()?);
        for (id, kind, bytes) in std::mem::take(&mut self.held) {
            let path = self.loose(id);
            if fs::create_dir(path.with_file_name("")).is_ok() {
                sync_folder(&self.folder.join("objects"))?;
            }
            let mut compressed = ZlibEncoder::new(Vec::new(), Compression::fast());
            compressed.write_all(kind.header(bytes.len()).as_bytes())?;
            compressed.write_all(&bytes)?;
            write_durably(&path, &compressed.finish()?)?;
        }
        Ok(())
    }

    pub fn get(&self, id: Id) -> io::Result<Vec<u8>> {
        if let Some(pack) = self.packs.iter().find(|pack| pack.has(id)) {
            // The stream has a checksum, but a damaged index may point to another object's.
            let bytes = pack.get(id)?;
            let is_it = [Kind::Blob, Kind::Tree].into_iter().any(|kind| Id::of(kind, &bytes) == id);
            let damaged = || io::Error::other(format!("object {} is damaged", id.name()));
            return is_it.then_some(bytes).ok_or_else(damaged);
        }
        let missing =
            |error| io::Error::other(format!("object {} cannot be read: {error}", id.name()));
        let mut bytes = Vec::new();
        ZlibDecoder::new(File::open(self.loose(id)).map_err(missing)?).read_to_end(&mut bytes)?;
        Ok(bytes.split_off(memchr::memchr(0, &bytes).map_or(0, |end| end + 1)))
    }
}

pub(super) fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.with_file_name("");
    let mut file = tempfile::NamedTempFile::with_prefix_in("tmp_", &folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    sync_folder(&folder)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
