//! Reading and writing git objects. A few new objects are written loose, and many as one pack.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;

use super::durable::{sync_folder, write_durably, write_durably_through};
use super::id::{Id, Kind};
use super::lock::Lock;
use super::pack::{Pack, PackWriter};

/// More new objects or bytes than this are written as a pack. Each loose object costs one sync, but
/// each pack slows down every later look-up.
const MAX_LOOSE: usize = 32;
const MAX_PENDING_BYTES: usize = 32 << 20;

pub(crate) struct Objects {
    pub folder: PathBuf,
    packs: Vec<Pack>,
    /// The size of each new object: its size on disk once it is written, and its uncompressed size
    /// until then.
    new: HashMap<Id, u64>,
    /// New objects that are still only in memory.
    pending: Vec<(Id, Kind, Vec<u8>)>,
    pack: Option<PackWriter>,
    /// The sum of the sizes in `new`, for blobs only.
    added_content: u64,
    /// True if `put` only computes ids, and stores nothing.
    is_dry_run: bool,
    /// This is dropped last, after the file of an unfinished pack.
    _lock: Lock,
}

impl Objects {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let is_new = !folder.join("HEAD").exists();
        if is_new {
            for name in ["objects/pack", "refs"] {
                fs::create_dir_all(folder.join(name))?;
            }
        }
        let lock = Lock::shared(folder)?;
        if is_new {
            write_durably(&folder.join("HEAD"), b"ref: refs/heads/none\n")?;
            folder.join("objects").ancestors().take(4).try_for_each(sync_folder)?;
        }
        let packs = Pack::all(&folder.join("objects/pack"))?;
        Ok(Self {
            folder: folder.into(),
            packs,
            new: HashMap::new(),
            pending: Vec::new(),
            pack: None,
            added_content: 0,
            is_dry_run: false,
            _lock: lock,
        })
    }

    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    /// The size of the file contents that have been added since `open`.
    pub fn added_content(&self) -> u64 {
        self.added_content
    }

    /// The size of a new object, or 0 if the object was already stored.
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

    /// Adds an object. It is durable, and `get` can read it, only after `sync`.
    pub fn put(&mut self, kind: Kind, bytes: Vec<u8>) -> io::Result<Id> {
        let id = Id::of(kind, &bytes);
        // Once a pack has been started, storing a duplicate is cheaper than checking for a loose
        // copy.
        let is_stored = self.is_packed(id) || (self.pack.is_none() && self.loose(id).exists());
        if is_stored || self.is_dry_run || self.new.contains_key(&id) {
            return Ok(id);
        }
        self.set_size(id, kind, bytes.len());
        self.pending.push((id, kind, bytes));
        let pending_bytes = || self.pending.iter().map(|(.., bytes)| bytes.len()).sum::<usize>();
        if self.pack.is_none()
            && (self.pending.len() > MAX_LOOSE || pending_bytes() > MAX_PENDING_BYTES)
        {
            self.pack = Some(PackWriter::new(&self.folder.join("objects/pack"))?);
        }
        while let Some(pack) = &mut self.pack
            && let Some((id, kind, bytes)) = self.pending.pop()
        {
            let size = pack.add(id, kind, &bytes)?;
            self.set_size(id, kind, size);
        }
        Ok(id)
    }

    /// Makes the new objects durable.
    pub fn sync(&mut self) -> io::Result<()> {
        self.packs.extend(self.pack.take().map(PackWriter::finish).transpose()?);
        for (id, kind, bytes) in std::mem::take(&mut self.pending) {
            let path = self.loose(id);
            if fs::create_dir(path.with_file_name("")).is_ok() {
                sync_folder(&self.folder.join("objects"))?;
            }
            let mut compressed = ZlibEncoder::new(Vec::new(), Compression::fast());
            compressed.write_all(kind.header(bytes.len()).as_bytes())?;
            compressed.write_all(&bytes)?;
            let compressed = compressed.finish()?;
            write_durably_through(&self.folder, &path, &compressed)?;
            self.set_size(id, kind, compressed.len());
        }
        Ok(())
    }

    pub fn get(&self, id: Id) -> io::Result<Vec<u8>> {
        if let Some(pack) = self.packs.iter().find(|pack| pack.has(id)) {
            // The zlib stream has a checksum, but a damaged index may point to another object's
            // stream.
            let bytes = pack.get(id)?;
            let is_intact =
                [Kind::Blob, Kind::Tree].into_iter().any(|kind| Id::of(kind, &bytes) == id);
            let damaged = || io::Error::other(format!("object {} is damaged", id.name()));
            return is_intact.then_some(bytes).ok_or_else(damaged);
        }
        let missing =
            |error| io::Error::other(format!("object {} cannot be read: {error}", id.name()));
        let mut bytes = Vec::new();
        ZlibDecoder::new(File::open(self.loose(id)).map_err(missing)?).read_to_end(&mut bytes)?;
        Ok(bytes.split_off(memchr::memchr(0, &bytes).map_or(0, |end| end + 1)))
    }
}
