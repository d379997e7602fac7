//! Reading and writing git objects. New objects are written as one pack, which takes three syncs
//! however many there are. Only earlier versions wrote loose objects.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::ZlibDecoder;

use super::durable::{sync_folder, write_durably};
use super::id::{Id, Kind};
use super::lock::Lock;
use super::pack::{INDEX_BYTES_PER_OBJECT, Pack, PackWriter, encode_all};

/// The packs that the session has written.
pub(super) const OWN_PACKS: &str = "objects/pack";
/// Hard links to packs that other sessions have written.
pub(super) const SHARED_PACKS: &str = "objects/shared/pack";
/// New objects wait in memory until they have this size, and are then compressed on all cores.
const MAX_PENDING_BYTES: usize = 2 << 20;

pub(crate) struct Objects {
    pub folder: PathBuf,
    packs: Vec<Pack>,
    has_loose: bool,
    /// The size of each new object: its size on disk once it is written, and its uncompressed size
    /// until then.
    new: HashMap<Id, u64>,
    /// New objects that are still only in memory, and their total size.
    pending: Vec<(Id, Kind, Vec<u8>)>,
    pending_bytes: usize,
    pack: Option<PackWriter>,
    /// The sum of the sizes in `new`.
    added: u64,
    /// True if `put` only computes ids, and stores nothing.
    pub is_dry_run: bool,
    /// This is dropped last, after the file of an unfinished pack.
    _lock: Lock,
}

impl Objects {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let lock = create_if_missing(folder)?;
        let mut packs = Pack::all(&folder.join(OWN_PACKS))?;
        packs.extend(Pack::all(&folder.join(SHARED_PACKS))?);
        Ok(Self {
            folder: folder.into(),
            packs,
            has_loose: loose_folders(folder).next().is_some(),
            new: HashMap::new(),
            pending: Vec::new(),
            pending_bytes: 0,
            pack: None,
            added: 0,
            is_dry_run: false,
            _lock: lock,
        })
    }

    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    /// The size of the objects that have been added since `open`.
    pub fn added(&self) -> u64 {
        self.added
    }

    /// The size of a new object, or 0 if the object was already stored.
    pub fn added_size(&self, id: Id) -> u64 {
        self.new.get(&id).copied().unwrap_or_default()
    }

    /// The size of the packs that the session has written itself.
    pub fn packed_size(&self) -> u64 {
        let own = self.folder.join(OWN_PACKS);
        self.packs.iter().filter(|it| it.path.starts_with(&own)).map(Pack::size_on_disk).sum()
    }

    pub fn has(&self, id: Id) -> bool {
        self.new.contains_key(&id)
            || self.packs.iter().any(|pack| pack.has(id))
            || (self.has_loose && self.loose(id).exists())
    }

    fn set_size(&mut self, id: Id, size: usize) {
        let before = self.new.insert(id, size as u64).unwrap_or_default();
        self.added = self.added - before + size as u64;
    }

    fn loose(&self, id: Id) -> PathBuf {
        let name = id.name();
        self.folder.join(format!("objects/{}/{}", &name[..2], &name[2..]))
    }

    /// Adds an object. It is durable, and `get` can read it, only after `sync`.
    pub fn put(&mut self, kind: Kind, bytes: Vec<u8>) -> io::Result<Id> {
        let id = Id::of(kind, &bytes);
        if self.is_dry_run || self.has(id) {
            return Ok(id);
        }
        self.set_size(id, bytes.len());
        self.pending_bytes += bytes.len();
        self.pending.push((id, kind, bytes));
        if self.pending_bytes > MAX_PENDING_BYTES {
            self.write_pending()?;
        }
        Ok(id)
    }

    fn write_pending(&mut self) -> io::Result<()> {
        let pending = std::mem::take(&mut self.pending);
        self.pending_bytes = 0;
        for ((id, ..), entry) in pending.iter().zip(encode_all(&pending)?) {
            let pack = match &mut self.pack {
                Some(pack) => pack,
                none => none.insert(PackWriter::new(&self.folder.join(OWN_PACKS))?),
            };
            pack.add(*id, &entry)?;
            self.set_size(*id, entry.len() + INDEX_BYTES_PER_OBJECT);
        }
        Ok(())
    }

    /// Makes the new objects durable.
    pub fn sync(&mut self) -> io::Result<()> {
        self.write_pending()?;
        self.packs.extend(self.pack.take().map(PackWriter::finish).transpose()?);
        Ok(())
    }

    pub fn get(&self, id: Id) -> io::Result<Vec<u8>> {
        if let Some(pack) = self.packs.iter().find(|pack| pack.has(id)) {
            return pack.get(id);
        }
        let missing =
            |error| io::Error::other(format!("object {} cannot be read: {error}", id.name()));
        let mut bytes = Vec::new();
        ZlibDecoder::new(File::open(self.loose(id)).map_err(missing)?).read_to_end(&mut bytes)?;
        Ok(bytes.split_off(memchr::memchr(0, &bytes).map_or(0, |end| end + 1)))
    }
}

/// Returns the shared lock on the repository.
pub(crate) fn create_if_missing(folder: &Path) -> io::Result<Lock> {
    if folder.join("HEAD").exists() {
        return Lock::shared(folder);
    }
    [OWN_PACKS, "refs"].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
    let lock = Lock::shared(folder)?;
    write_durably(&folder.join("HEAD"), b"ref: refs/heads/none\n")?;
    folder.join("objects").ancestors().take(4).try_for_each(sync_folder).map(|()| lock)
}

/// This looks at every loose object. Their size never changes, so ask only once.
pub(crate) fn loose_size(repository: &Path) -> u64 {
    let files = loose_folders(repository).flat_map(fs::read_dir).flatten().flatten();
    files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
}

/// A loose object's folder is named by the first byte of its id.
pub(super) fn loose_folders(repository: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(repository.join("objects")).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().len() == 2).map(|entry| entry.path())
}
