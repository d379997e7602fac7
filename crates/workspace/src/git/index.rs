//! The paths that git tracks, read from its index files (`gitformat-index`, versions 2 to 4).
//!
//! Wharf does not run git for this, because git would run the programs that a workspace's
//! configuration names.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::OFlags;

use super::config::GitFolders;
use crate::os::linux::open_without_links;
use crate::os::stat::settled_hash;

/// These bound the time and memory that a damaged index can take.
const MAX_FILE_BYTES: u64 = 512 << 20;
const MAX_PATHS: usize = 2 << 20;
const MAX_PATH_BYTES: usize = 96 << 20;
const MAX_PATH_LEN: u64 = 1 << 16;
/// An entry begins with ten numbers from `stat`.
const STAT_BYTES: usize = 40;
/// Set in an entry's flags if two more bytes of flags follow.
const EXTENDED: u16 = 0x4000;

#[derive(Default)]
pub(crate) struct Index {
    bytes: Vec<u8>,
    /// The range of each path in `bytes`, sorted by path.
    paths: Vec<Range<usize>>,
    /// The file's stat hash just before it was read, unless it was too new for that to be trusted.
    version: Option<u64>,
}

impl Index {
    pub fn read(git: &GitFolders) -> Self {
        let id_bytes = if git.uses_sha256() { 32 } else { 20 };
        let mut index = Self { version: version(git), ..Self::default() };
        // If a file is missing or damaged, keep the paths that were read before the error.
        if let Ok(Some(shared)) = index.add_file(&git.own.join("index"), id_bytes) {
            let _ = index.add_file(&git.own.join(format!("sharedindex.{shared}")), id_bytes);
        }
        let Self { bytes, paths, .. } = &mut index;
        paths.sort_by_key(|path| &bytes[path.clone()]);
        index
    }

    /// Whether the file is certain to be as it was when this was read from it.
    pub fn is_current(&self, git: &GitFolders) -> bool {
        self.version.is_some() && self.version == version(git)
    }

    /// The paths that only one of the two has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a [u8]> {
        let paths =
            |index: &'a Self| index.paths.iter().map(|it| &index.bytes[it.clone()]).peekable();
        let (mut ours, mut theirs) = (paths(self), paths(other));
        std::iter::from_fn(move || {
            loop {
                match (ours.peek(), theirs.peek()) {
                    (Some(one), Some(other)) if one == other => _ = (ours.next(), theirs.next()),
                    (Some(one), Some(other)) if one < other => return ours.next(),
                    _ => return theirs.next().or_else(|| ours.next()),
                }
            }
        })
    }

    pub fn count(&self) -> usize {
        self.paths.len()
    }

    /// Whether the index has this path, or any path below it.
    pub fn has(&self, path: &[u8]) -> bool {
        let first_from = |start: &[u8]| {
            let at = self.paths.partition_point(|path| &self.bytes[path.clone()] < start);
            self.paths.get(at).map(|path| &self.bytes[path.clone()])
        };
        let folder = if path.is_empty() { Vec::new() } else { [path, b"/"].concat() };
        first_from(path) == Some(path)
            || first_from(&folder).is_some_and(|found| found.starts_with(&folder))
    }

    /// The names in `folder` at or below which the index has a path. A name may appear twice.
    pub fn names_in(&self, folder: &[u8]) -> Vec<Vec<u8>> {
        let start = if folder.is_empty() { Vec::new() } else { [folder, b"/"].concat() };
        let first = self.paths.partition_point(|path| self.bytes[path.clone()] < *start);
        let paths = self.paths[first..].iter().map(|path| &self.bytes[path.clone()]);
        let below = paths.map_while(|path| path.strip_prefix(start.as_slice()));
        let mut names =
            Vec::from_iter(below.filter_map(|it| it.split(|byte| *byte == b'/').next()));
        names.dedup();
        names.into_iter().map(Vec::from).collect()
    }

    /// Adds a file's paths. For a split index, it returns the id of the file that has the rest.
    fn add_file(&mut self, path: &Path, id_bytes: usize) -> io::Result<Option<String>> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = File::from(open_without_links(path, flags)?);
        let len = file.metadata()?.len().min(MAX_FILE_BYTES);
        let mut file = BufReader::with_capacity(1 << 16, file.take(len));
        let (signature, version) = (array(&mut file)?, u32::from_be_bytes(array(&mut file)?));
        if &signature != b"DIRC" || !(2..=4).contains(&version) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut path = Vec::new();
        for _ in 0..u32::from_be_bytes(array(&mut file)?) {
            read_entry(&mut file, version, id_bytes, &mut path)?;
            if self.paths.len() >= MAX_PATHS || self.bytes.len() >= MAX_PATH_BYTES {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            self.paths.push(self.bytes.len()..self.bytes.len() + path.len());
            self.bytes.extend(&path);
        }
        // Extensions follow, and then a checksum. The loop reads the checksum as if it were an
        // extension, and so stops at the end of the file.
        while let (Ok(name), Ok(size)) = (array(&mut file), array(&mut file)) {
            if &name == b"link" {
                let mut id = vec![0; id_bytes];
                return file.read_exact(&mut id).map(|()| Some(hex::encode(id)));
            }
            io::copy(&mut file.by_ref().take(u32::from_be_bytes(size).into()), &mut io::sink())?;
        }
        Ok(None)
    }
}

/// A repository with no index has a version too.
fn version(git: &GitFolders) -> Option<u64> {
    let now = SystemTime::now();
    rustix::fs::lstat(git.own.join("index")).map_or(Some(0), |stat| settled_hash(&stat, now))
}

/// Reads one entry. `path` has the previous entry's path, and is replaced with this one's.
fn read_entry(
    file: &mut impl BufRead,
    version: u32,
    id_bytes: usize,
    path: &mut Vec<u8>,
) -> io::Result<()> {
    let mut unused = [0; STAT_BYTES + 32];
    file.read_exact(&mut unused[..STAT_BYTES + id_bytes])?;
    let more_flags = if u16::from_be_bytes(array(file)?) & EXTENDED == 0 { 0 } else { 2 };
    file.read_exact(&mut unused[..more_flags])?;
    // Version 4 stores how many bytes to drop from the previous path, and then a new suffix.
    let dropped = if version == 4 { varint(file)? } else { path.len() };
    path.truncate(path.len().saturating_sub(dropped));
    file.by_ref().take(MAX_PATH_LEN).read_until(0, path)?;
    if path.pop() != Some(0) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let len = STAT_BYTES + id_bytes + 2 + more_flags + path.len() + 1;
    let padding = if version == 4 { 0 } else { len.next_multiple_of(8) - len };
    file.read_exact(&mut unused[..padding])
}

fn varint(file: &mut impl Read) -> io::Result<usize> {
    let mut number = 0usize;
    loop {
        let [byte] = array(file)?;
        number = number.saturating_add(usize::from(byte & 0x7f));
        if byte & 0x80 == 0 {
            return Ok(number);
        }
        number = number.saturating_add(1).saturating_mul(0x80);
    }
}

fn array<const BYTES: usize>(file: &mut impl Read) -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    file.read_exact(&mut bytes).map(|()| bytes)
}

#[cfg(test)]
mod tests;
