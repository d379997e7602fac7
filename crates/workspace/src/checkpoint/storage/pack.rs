//! Git's pack files and their indexes, both in version 2, with no deltas.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use flate2::bufread::ZlibDecoder;
use flate2::{Compress, Compression, Crc, FlushCompress};
use sha1::{Digest, Sha1};
use tempfile::NamedTempFile;

use super::durable::write_durably;
use super::id::{Id, Kind};

const INDEX_MAGIC: &[u8] = b"\xfftOc\0\0\0\x02";
/// The ids follow the magic number and the fan-out table, which has 256 cumulative counts.
const IDS_START: usize = 8 + 256 * 4;
/// The sizes of an item in the index's three tables: ids, checksums and offsets.
const ID: usize = 20;
const CHECKSUM: usize = 4;
const OFFSET: usize = 4;
/// If this bit of an offset is set, the other bits index a fourth table, of eight-byte offsets.
const LARGE: u32 = 1 << 31;

pub(super) struct Pack {
    pub path: PathBuf,
    index: Vec<u8>,
    count: usize,
}

impl Pack {
    pub fn all(folder: &Path) -> io::Result<Vec<Self>> {
        let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
        paths
            .filter(|path| path.extension().is_some_and(|it| it == "idx"))
            .map(Self::open)
            .collect()
    }

    pub fn open(index_path: PathBuf) -> io::Result<Self> {
        let index = fs::read(&index_path)?;
        let count = number::<4>(&index, IDS_START - 4).map(|count| count as usize);
        let count = count.filter(|count| {
            index.starts_with(INDEX_MAGIC)
                && index.len() >= IDS_START + count * (ID + CHECKSUM + OFFSET)
        });
        Ok(Self {
            path: index_path.with_extension("pack"),
            count: count.ok_or_else(damaged)?,
            index,
        })
    }

    fn ids(&self) -> &[[u8; ID]] {
        &self.index[IDS_START..].as_chunks().0[..self.count]
    }

    fn position(&self, id: Id) -> Option<usize> {
        self.ids().binary_search(&id.0).ok()
    }

    pub fn has(&self, id: Id) -> bool {
        self.position(id).is_some()
    }

    fn offset(&self, id: Id) -> Option<u64> {
        let offsets = IDS_START + self.count * (ID + CHECKSUM);
        match number::<OFFSET>(&self.index, offsets + self.position(id)? * OFFSET)? as u32 {
            small if small < LARGE => Some(small.into()),
            large => number::<8>(
                &self.index,
                offsets + self.count * OFFSET + (large - LARGE) as usize * 8,
            ),
        }
    }

    /// Each object's offset, id and checksum, in the order of the pack.
    fn entries(&self) -> Option<Vec<(u64, Id, u32)>> {
        let entry = |(at, id): (usize, &[u8; ID])| {
            let checksum =
                number::<CHECKSUM>(&self.index, IDS_START + self.count * ID + at * CHECKSUM)?;
            Some((self.offset(Id(*id))?, Id(*id), checksum as u32))
        };
        let mut entries = self.ids().iter().enumerate().map(entry).collect::<Option<Vec<_>>>()?;
        entries.sort_unstable();
        Some(entries)
    }

    pub fn get(&self, id: Id) -> io::Result<Vec<u8>> {
        let mut file = BufReader::new(File::open(&self.path)?);
        file.seek(SeekFrom::Start(self.offset(id).ok_or_else(damaged)?))?;
        // Skip the object's header. The caller knows the kind, and the stream implies the size.
        let mut byte = [0x80];
        while byte[0] & 0x80 != 0 {
            file.read_exact(&mut byte)?;
        }
        let mut bytes = Vec::new();
        ZlibDecoder::new(file).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

fn number<const BYTES: usize>(index: &[u8], at: usize) -> Option<u64> {
    Some(index.get(at..at + BYTES)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

fn checksum_of(entry: &[u8]) -> u32 {
    let mut checksum = Crc::new();
    checksum.update(entry);
    checksum.sum()
}

fn damaged() -> io::Error {
    io::Error::other("a pack's index is damaged, or does not match the pack")
}

pub(super) struct PackWriter {
    file: BufWriter<NamedTempFile>,
    len: u64,
    /// Each object's id, checksum and offset.
    entries: Vec<(Id, u32, u64)>,
    compress: Compress,
}

impl PackWriter {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let mut file =
            BufWriter::with_capacity(1 << 18, NamedTempFile::with_prefix_in("tmp_", folder)?);
        // The count is filled in at the end.
        file.write_all(b"PACK\0\0\0\x02\0\0\0\0")?;
        Ok(Self {
            file,
            len: 12,
            entries: Vec::new(),
            compress: Compress::new(Compression::fast(), true),
        })
    }

    /// Returns the size that the object takes in the pack.
    pub fn add(&mut self, id: Id, kind: Kind, bytes: &[u8]) -> io::Result<usize> {
        // Leave room for incompressible data, which can take nine bits for each byte.
        let mut entry = Vec::with_capacity(bytes.len() + bytes.len() / 4 + 256);
        let mut byte = (kind as u8) << 4 | (bytes.len() & 0xf) as u8;
        let mut size = bytes.len() >> 4;
        while size > 0 {
            entry.push(byte | 0x80);
            (byte, size) = ((size & 0x7f) as u8, size >> 7);
        }
        entry.push(byte);
        self.compress.reset();
        if self.compress.compress_vec(bytes, &mut entry, FlushCompress::Finish)?
            != flate2::Status::StreamEnd
        {
            return Err(io::Error::other("an object did not fit its buffer"));
        }
        self.append(id, checksum_of(&entry), &entry).map(|()| entry.len())
    }

    /// Adds the objects of another pack that this one lacks, without compressing them again.
    pub fn copy_from(&mut self, pack: &Pack) -> io::Result<()> {
        let (bytes, entries) = (fs::read(&pack.path)?, pack.entries().ok_or_else(damaged)?);
        let known = HashSet::<Id>::from_iter(self.entries.iter().map(|(id, ..)| *id));
        // The pack ends with its own hash.
        let ends = entries.iter().skip(1).map(|(offset, ..)| *offset as usize);
        let ends = ends.chain([bytes.len().saturating_sub(ID)]);
        for (&(start, id, checksum), end) in entries.iter().zip(ends) {
            let entry = bytes.get(start as usize..end).filter(|it| checksum_of(it) == checksum);
            if !known.contains(&id) {
                self.append(id, checksum, entry.ok_or_else(damaged)?)?;
            }
        }
        Ok(())
    }

    fn append(&mut self, id: Id, checksum: u32, entry: &[u8]) -> io::Result<()> {
        self.entries.push((id, checksum, self.len));
        self.len += entry.len() as u64;
        self.file.write_all(entry)
    }

    pub fn finish(mut self) -> io::Result<Pack> {
        let mut file = self.file.into_inner()?;
        file.as_file().write_all_at(&(self.entries.len() as u32).to_be_bytes(), 8)?;
        let (mut hash, mut block) = (Sha1::new(), vec![0; 1 << 18]);
        file.rewind()?;
        while let count @ 1.. = file.read(&mut block)? {
            hash.update(&block[..count]);
        }
        let trailer = hash.finalize();
        file.write_all(&trailer)?;
        file.as_file().sync_data()?;
        let path = file.path().with_file_name(format!("pack-{}.pack", hex::encode(trailer)));
        file.persist(&path)?;

        self.entries.sort_unstable();
        let (mut index, mut large) = (INDEX_MAGIC.to_vec(), Vec::new());
        let count = |first: u8| self.entries.partition_point(|(id, ..)| id.0[0] <= first) as u32;
        index.extend((0..=255).flat_map(|first| count(first).to_be_bytes()));
        index.extend(self.entries.iter().flat_map(|(id, ..)| id.0));
        index.extend(self.entries.iter().flat_map(|(_, checksum, _)| checksum.to_be_bytes()));
        for (.., offset) in &self.entries {
            let small =
                u32::try_from(*offset).ok().filter(|small| *small < LARGE).unwrap_or_else(|| {
                    large.push(offset.to_be_bytes());
                    LARGE + large.len() as u32 - 1
                });
            index.extend(small.to_be_bytes());
        }
        index.extend(large.concat());
        index.extend(trailer);
        index.extend(Sha1::digest(&index));
        write_durably(&path.with_extension("idx"), &index)?;
        Ok(Pack { path, index, count: self.entries.len() })
    }
}
