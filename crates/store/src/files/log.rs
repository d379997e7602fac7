//! A log stored as a file. The file is opened for each call, so an idle session holds no descriptor.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wharfd_protocol::{Entry, SessionId};

use super::index::{Cached, Index};
use crate::error::{Error, Result};
use crate::header::Header;
use crate::log::Log;
use crate::medium::{Appended, Claim, KeyUse, Medium, Writer};
use crate::reader::{FileSource, Reader, Source};
use crate::summary::Summary;

/// Room for a header with the longest `system` text that a request can carry.
const LONGEST_HEADER: u64 = 128 << 20;

struct LogFile {
    id: SessionId,
    path: PathBuf,
    index: Arc<Index>,
    /// Idempotency keys that have not been written to the index yet.
    unindexed: Vec<KeyUse>,
    /// True if an earlier process left a turn or restore unfinished, and it has not been claimed yet.
    is_orphaned: bool,
}

/// Opens a log, reading only what `cached` does not cover, and repairs a torn last line.
pub(super) fn open(path: PathBuf, index: Arc<Index>, cached: Option<Cached>) -> Result<Log> {
    let file = open_file(&path, OpenOptions::new().read(true).write(true))?;
    let mut first_line = Vec::new();
    BufReader::new(&file).take(LONGEST_HEADER).read_until(b'\n', &mut first_line)?;
    let header = Header::parse(&first_line)?;
    let id = header.session_id.clone();
    if path.file_stem() != Some(id.as_str().as_ref()) {
        return Err(Error::Unreadable(format!("it is a copy of the log of {id}")));
    }
    let len = repair_tail(&file)?;
    let first = first_line.strip_suffix(b"\n").unwrap_or(&first_line).len() as u64 + 1;

    let cached = cached.filter(|cached| cached.len <= len && ends_a_line(&file, cached.len));
    let read_from = cached.as_ref().map(|cached| cached.len);
    let mut summary = cached.map_or_else(|| Summary::new(&header), |c| c.summary);
    let mut unindexed = Vec::new();
    for line in Reader::of_file(file, read_from.unwrap_or(first), len)? {
        unindexed.extend(summary.apply_line(line?).as_deref().and_then(KeyUse::of));
    }

    let summary = Arc::new(summary);
    let mut medium = LogFile { id, path, index, unindexed, is_orphaned: summary.needs_driver() };
    match read_from {
        None => {
            medium.index.insert(&header, &summary, len, &std::mem::take(&mut medium.unindexed))?
        }
        Some(known) if known < len => medium.update_index(&summary, len),
        Some(_) => {}
    }
    Ok(Log::new(header, summary, first..len, medium))
}

impl LogFile {
    /// The entry is already safe in the log, so a failure here only leaves the cache behind.
    fn update_index(&mut self, summary: &Arc<Summary>, len: u64) {
        match self.index.update(&self.id, summary, len, &self.unindexed) {
            Ok(()) => self.unindexed.clear(),
            Err(error) => {
                tracing::warn!(session_id = %self.id, %error, "the index is behind the log")
            }
        }
    }
}

impl Medium for LogFile {
    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(FileSource::new(open_file(&self.path, OpenOptions::new().read(true))?)))
    }

    fn lock(&mut self, _len: u64) -> Result<(Box<dyn Writer + '_>, Option<Appended>)> {
        Ok((Box::new(self), None))
    }
}

impl Writer for &mut LogFile {
    fn write(
        self: Box<Self>,
        lines: &[(Entry, Vec<u8>)],
        at: u64,
        summary: &Arc<Summary>,
    ) -> Result<()> {
        let index = self.index.clone();
        let _shared = index.in_use.read();
        let file = open_file(&self.path, OpenOptions::new().write(true))?;
        if file.metadata()?.len() > at {
            file.set_len(at)?;
        }
        let bytes = Vec::from_iter(lines.iter().map(|(_, line)| line.as_slice())).concat();
        if let Err(error) = file.write_all_at(&bytes, at).and_then(|()| file.sync_data()) {
            // If this fails too, the next append or the next open removes the partial line.
            let _ = file.set_len(at);
            return Err(error.into());
        }
        self.unindexed.extend(lines.iter().filter_map(|(entry, _)| KeyUse::of(entry)));
        self.update_index(summary, at + bytes.len() as u64);
        Ok(())
    }

    fn key_use(&mut self, key: &str, len: u64) -> Result<Option<KeyUse>> {
        let _shared = self.index.in_use.read();
        let is_wanted = |used: &KeyUse| used.idempotency.key == key;
        if let Some(used) = self.unindexed.iter().find(|used| is_wanted(used)) {
            return Ok(Some(used.clone()));
        }
        self.index.unless_corrupt(|| self.index.key_use(&self.id, key)).unwrap_or_else(|| {
            // The index is corrupt, so scan the log. The store's next look-up rebuilds the index.
            for entry in Reader::new(self.source()?, 0, len)?.entries() {
                if let Some(used) = KeyUse::of(&entry?).filter(is_wanted) {
                    return Ok(Some(used));
                }
            }
            Ok(None)
        })
    }

    fn claim(self: Box<Self>) -> Result<Claim> {
        Ok(if std::mem::take(&mut self.is_orphaned) { Claim::TakenOver } else { Claim::Own })
    }
}

fn open_file(path: &Path, options: &OpenOptions) -> Result<File> {
    options.open(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::Gone,
        _ => error.into(),
    })
}

fn ends_a_line(file: &File, position: u64) -> bool {
    let mut last = [0];
    position > 0 && file.read_exact_at(&mut last, position - 1).is_ok() && last == *b"\n"
}

/// Makes the file end with a newline, and returns its length. A last line that lacks only its newline
/// gets one, as does the header. Any other partial line was never acknowledged and is cut off.
fn repair_tail(file: &File) -> io::Result<u64> {
    let len = file.metadata()?.len();
    if ends_a_line(file, len) {
        return Ok(len);
    }
    let (mut start, mut block) = (len, [0; 8192]);
    while start > 0 {
        let block = &mut block[..start.min(8192) as usize];
        start -= block.len() as u64;
        file.read_exact_at(block, start)?;
        if let Some(newline) = memchr::memrchr(b'\n', block) {
            start += newline as u64 + 1;
            break;
        }
    }
    let mut tail = Reader::of_file(file.try_clone()?, start, len)?;
    let repaired = if start == 0 || tail.entries().next().transpose()?.is_some() {
        file.write_all_at(b"\n", len)?;
        len + 1
    } else {
        file.set_len(start)?;
        start
    };
    file.sync_data()?;
    Ok(repaired)
}
