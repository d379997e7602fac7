//! Reading git's pack files and their indexes, both in version 2, with no deltas. `writer` writes them.

mod writer;

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use flate2::bufread::ZlibDecoder;

pub(super) use self::writer::{PackWriter, checksum_of, encode_all};
use super::id::{Id, Kind};

const INDEX_MAGIC: &[u8] = b"\xfftOc\0\0\0\x02";
/// The ids follow the magic number and the fan-out table, which has 256 cumulative counts.
const IDS_START: usize = 8 + 256 * 4;
/// The sizes of an item in the index's three tables: ids, checksums and offsets.
const ID: usize = 20;
const CHECKSUM: usize = 4;
const OFFSET: usize = 4;
pub(super) const INDEX_BYTES_PER_OBJECT: usize = ID + CHECKSUM + OFFSET;
/// If this bit of an offset is set, the other bits index a fourth table, of eight-byte offsets.
const LARGE: u32 = 1 << 31;

/// Opening a pack reads only the fan-out table, so it costs the same for any number of objects.
pub(super) struct Pack {
    pub path: PathBuf,
    index: File,
    /// For each first byte, the position of the first id that has it. The last item is the count.
    starts: Vec<usize>,
    /// The ids with each first byte, read when they are first needed.
    ids: Vec<OnceLock<Vec<u8>>>,
    data: OnceLock<File>,
}

impl Pack {
    /// A folder that does not exist has none.
    pub fn all(folder: &Path) -> io::Result<Vec<Self>> {
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let paths = entries.flatten().map(|entry| entry.path());
        paths
            .filter(|path| path.extension().is_some_and(|it| it == "idx"))
            .map(Self::open)
            .collect()
    }

    pub fn open(index_path: PathBuf) -> io::Result<Self> {
        let (index, mut head) = (File::open(&index_path)?, [0; IDS_START]);
        index.read_exact_at(&mut head, 0).map_err(|_| damaged())?;
        let counts = head.strip_prefix(INDEX_MAGIC).ok_or_else(damaged)?.as_chunks().0.iter();
        let counts = counts.map(|count| u32::from_be_bytes(*count) as usize);
        let starts = Vec::from_iter([0].into_iter().chain(counts));
        let tables = starts[256] * INDEX_BYTES_PER_OBJECT;
        if !starts.is_sorted() || index.metadata()?.len() < (IDS_START + tables) as u64 {
            return Err(damaged());
        }
        let (path, ids) = (index_path.with_extension("pack"), vec![OnceLock::new(); 256]);
        Ok(Self { path, index, starts, ids, data: OnceLock::new() })
    }

    /// The size of the pack and its index.
    pub fn size_on_disk(&self) -> u64 {
        [self.index.metadata(), self.path.metadata()].iter().flatten().map(|it| it.len()).sum()
    }

    fn count(&self) -> usize {
        self.starts[256]
    }

    fn read_index(&self, at: usize, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.index.read_exact_at(&mut bytes, (IDS_START + at) as u64).map(|()| bytes)
    }

    fn position(&self, id: Id) -> Option<usize> {
        let first = usize::from(id.0[0]);
        let (start, end) = (self.starts[first], self.starts[first + 1]);
        // If the index cannot be read, the object is stored again or reported as missing.
        let read = || self.read_index(start * ID, (end - start) * ID).unwrap_or_default();
        Some(start + self.ids[first].get_or_init(read).as_chunks().0.binary_search(&id.0).ok()?)
    }

    pub fn has(&self, id: Id) -> bool {
        self.position(id).is_some()
    }

    /// `stored` is an item of the table of offsets.
    fn offset(&self, stored: &[u8]) -> io::Result<u64> {
        let Some(large) = number(stored).checked_sub(LARGE.into()) else {
            return Ok(number(stored));
        };
        let table = self.count() * INDEX_BYTES_PER_OBJECT;
        Ok(number(&self.read_index(table + large as usize * 8, 8)?))
    }

    /// Each object's offset, id and checksum, in the order of the pack.
    fn entries(&self) -> io::Result<Vec<(u64, Id, u32)>> {
        let tables = self.read_index(0, self.count() * INDEX_BYTES_PER_OBJECT)?;
        let (ids, rest) = tables.split_at(self.count() * ID);
        let (checksums, offsets) = rest.split_at(self.count() * CHECKSUM);
        let rows =
            ids.as_chunks().0.iter().zip(checksums.chunks(CHECKSUM).zip(offsets.chunks(OFFSET)));
        let entry = |(id, (checksum, offset))| {
            Ok((self.offset(offset)?, Id(<[u8; ID]>::clone(id)), number(checksum) as u32))
        };
        let mut entries = rows.map(entry).collect::<io::Result<Vec<_>>>()?;
        entries.sort_unstable();
        Ok(entries)
    }

    pub fn get(&self, id: Id) -> io::Result<Vec<u8>> {
        let at = self.count() * (ID + CHECKSUM) + self.position(id).ok_or_else(damaged)? * OFFSET;
        let file = match self.data.get() {
            Some(file) => file,
            None => File::open(&self.path).map(|file| self.data.get_or_init(|| file))?,
        };
        let position = self.offset(&self.read_index(at, OFFSET)?)?;
        let (mut stream, mut byte) = (BufReader::new(ReadAt { file, position }), [0]);
        stream.read_exact(&mut byte)?;
        let kind = if byte[0] >> 4 & 7 == Kind::Tree as u8 { Kind::Tree } else { Kind::Blob };
        // The rest of the header is the size, which the stream implies.
        while byte[0] & 0x80 != 0 {
            stream.read_exact(&mut byte)?;
        }
        let mut bytes = Vec::new();
        ZlibDecoder::new(stream).read_to_end(&mut bytes)?;
        // The stream has a checksum, but a damaged index may point to another object's stream.
        let other = || io::Error::other(format!("object {} is damaged", id.name()));
        (Id::of(kind, &bytes) == id).then_some(bytes).ok_or_else(other)
    }
}

/// Reads a file from a position of its own, so that threads can share the file.
struct ReadAt<'a> {
    file: &'a File,
    position: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|count| self.position += *count as u64)
    }
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn damaged() -> io::Error {
    io::Error::other("a pack's index is damaged, or does not match the pack")
}
