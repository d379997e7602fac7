//! Writing a pack and its index.

use std::collections::HashSet;
use std::fs;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::{Compress, Compression, Crc, FlushCompress};
use sha1::{Digest, Sha1};
use tempfile::NamedTempFile;

use super::{ID, INDEX_MAGIC, LARGE, Pack, damaged};
use crate::checkpoint::storage::durable::write_durably;
use crate::checkpoint::storage::id::{Id, Kind};
use crate::threads;

/// How many objects a thread compresses at a time.
const BATCH: usize = 64;

/// Each object as a pack holds it.
pub(crate) fn encode_all(objects: &[(Id, Kind, Vec<u8>)]) -> io::Result<Vec<Vec<u8>>> {
    threads::map_batches(objects, BATCH, |batch| {
        let mut compress = Compress::new(Compression::fast(), true);
        batch.iter().map(|(_, kind, bytes)| encode(&mut compress, *kind, bytes)).collect()
    })
}

fn encode(compress: &mut Compress, kind: Kind, bytes: &[u8]) -> io::Result<Vec<u8>> {
    // Leave room for incompressible data, which can take nine bits for each byte.
    let mut entry = Vec::with_capacity(bytes.len() + bytes.len() / 4 + 256);
    let mut byte = (kind as u8) << 4 | (bytes.len() & 0xf) as u8;
    let mut size = bytes.len() >> 4;
    while size > 0 {
        entry.push(byte | 0x80);
        (byte, size) = ((size & 0x7f) as u8, size >> 7);
    }
    entry.push(byte);
    compress.reset();
    match compress.compress_vec(bytes, &mut entry, FlushCompress::Finish)? {
        flate2::Status::StreamEnd => Ok(entry),
        _ => Err(io::Error::other("an object did not fit its buffer")),
    }
}

pub(crate) fn checksum_of(entry: &[u8]) -> u32 {
    let mut checksum = Crc::new();
    checksum.update(entry);
    checksum.sum()
}

pub(crate) struct PackWriter {
    file: BufWriter<NamedTempFile>,
    len: u64,
    /// Each object's id, checksum and offset.
    entries: Vec<(Id, u32, u64)>,
}

impl PackWriter {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let mut file =
            BufWriter::with_capacity(1 << 18, NamedTempFile::with_prefix_in("tmp_", folder)?);
        // The count is filled in at the end.
        file.write_all(b"PACK\0\0\0\x02\0\0\0\0")?;
        Ok(Self { file, len: 12, entries: Vec::new() })
    }

    /// `entry` comes from `encode_all`.
    pub fn add(&mut self, id: Id, entry: &[u8]) -> io::Result<()> {
        self.append(id, checksum_of(entry), entry)
    }

    /// Adds the objects of another pack that this one lacks, without compressing them again.
    pub fn copy_from(&mut self, pack: &Pack) -> io::Result<()> {
        let (bytes, entries) = (fs::read(&pack.path)?, pack.entries()?);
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
        let (mut hash, mut block) = (Sha1::new(), vec![0; self.len.min(1 << 18) as usize]);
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
        Pack::open(path.with_extension("idx"))
    }
}
