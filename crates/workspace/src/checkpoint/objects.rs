//! A session's repository of git objects. A few new objects are written loose, and many as a pack.

use std::collections::HashMap;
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
    pub fn header(self, len: usize) -> String {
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
    /// The size of each new object: on disk once it is written, and until then before compression.
    new: HashMap<Id, u64>,
    held: Vec<(Id, Kind, Vec<u8>)>,
    pack: Option<PackWriter>,
    /// The sum of `new` for blobs.
    added_content: u64,
    /// Set if new objects are only given their ids.
    discards: bool,
}

impl Objects {
    pub fn open(folder: &Path) -> io::Result<Self> {
        if !folder.join("HEAD").exists() {
            for name in ["objects/pack", "refs"] {
                fs::create_dir_all(folder.join(name))?;
            }
            write_durably(&folder.join("HEAD"), b"ref: refs/heads/none\n")?;
            folder.join("objects").ancestors().take(4).try_for_each(sync_folder)?;
        }
        let packs = Pack::all(&folder.join("objects/pack"))?;
        Ok(Self {
            folder: folder.into(),
            packs,
            new: HashMap::new(),
            held: Vec::new(),
            pack: None,
            added_content: 0,
            discards: false,
        })
    }

    pub fn discarding(self) -> Self {
        Self { discards: true, ..self }
    }

    /// The size of the file contents that have been added since it was opened.
    pub fn added_content(&self) -> u64 {
        self.added_content
    }

    /// 0 for an object that was there already.
    pub fn added_size(&self, id: Id) -> u64 {
        self.new.get(&id).copied().unwrap_or_default()
    }

    pub fn size_on_disk(&self) -> u64 {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let files = entries(self.folder.join("objects")).flat_map(|folder| entries(folder.path()));
        files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
    }

    pub fn has(&self, id: Id) -> bool {
        self.new.contains_key(&id) || self.is_packed(id) || self.loose(id).exists()
    }

    fn is_packed(&self, id: Id) -> bool {
        self.packs.iter().any(|pack| pack.has(id))
    }

    fn set_size(&mut self, id: Id, kind: Kind, size: usize) {
        let before = self.new.insert(id, size as u64).unwrap_or_default();
        if let Kind::Blob = kind {
            self.added_content = self.added_content - before + size as u64;
        }
    }

    fn loose(&self, id: Id) -> PathBuf {
        let name = id.name();
        self.folder.join(format!("objects/{}/{}", &name[..2], &name[2..]))
    }

    /// It is stored, and can be read, only after `sync`.
    pub fn put(&mut self, kind: Kind, bytes: Vec<u8>) -> io::Result<Id> {
        let id = Id::of(kind, &bytes);
        // Once a pack is begun, a second copy is cheaper than a look at the disk.
        let is_stored = self.is_packed(id) || (self.pack.is_none() && self.loose(id).exists());
        if is_stored || self.discards || self.new.contains_key(&id) {
            return Ok(id);
        }
        self.set_size(id, kind, bytes.len());
        self.held.push((id, kind, bytes));
        let held_bytes = || self.held.iter().map(|(.., bytes)| bytes.len()).sum::<usize>();
        if self.pack.is_none() && (self.held.len() > MOST_LOOSE || held_bytes() > MOST_BYTES_HELD) {
            self.pack = Some(PackWriter::new(&self.folder.join("objects/pack"))?);
        }
        while let Some(pack) = &mut self.pack
            && let Some((id, kind, bytes)) = self.held.pop()
        {
            let size = pack.add(id, kind, &bytes)?;
            self.set_size(id, kind, size);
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
            let compressed = compressed.finish()?;
            write_durably(&path, &compressed)?;
            self.set_size(id, kind, compressed.len());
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

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
