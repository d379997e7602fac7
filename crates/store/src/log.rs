//! The writer of one session's log. It keeps no file open between calls.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::index::{Cached, Index};
use crate::{Draft, Entry, Error, Header, Idempotency, Line, Reader, Result, Summary};

/// Room for a header with the longest `system` text that a request can carry.
const LONGEST_HEADER: u64 = 128 << 20;

/// The entry in which an idempotency key was first used.
#[derive(Debug, Clone)]
pub struct KeyUse {
    pub idempotency: Idempotency,
    pub seq: u64,
}

pub struct Log {
    path: PathBuf,
    index: Arc<Index>,
    header: Arc<Header>,
    summary: Arc<Summary>,
    /// Where the first entry starts.
    first: u64,
    /// The length that has been synced. Bytes past it were never acknowledged.
    len: u64,
    /// Keys that the index has not taken yet.
    unindexed: Vec<KeyUse>,
}

impl Log {
    /// Opens a log, reading only what `cached` does not cover, and repairs a torn last line.
    pub(crate) fn open(path: PathBuf, index: Arc<Index>, cached: Option<Cached>) -> Result<Self> {
        let file = open(&path, OpenOptions::new().read(true).write(true))?;
        let mut first_line = Vec::new();
        BufReader::new(&file).take(LONGEST_HEADER).read_until(b'\n', &mut first_line)?;
        let header = Header::parse(&first_line)?;
        if path.file_stem() != Some(header.session_id.as_str().as_ref()) {
            let reason = format!("it is a copy of the log of {}", header.session_id);
            return Err(Error::Unreadable(reason));
        }
        let len = repair_tail(&file)?;
        let first = first_line.strip_suffix(b"\n").unwrap_or(&first_line).len() as u64 + 1;
        let cached = cached.filter(|cached| cached.len <= len && ends_a_line(&file, cached.len));
        let read_from = cached.as_ref().map(|cached| cached.len);
        let mut summary = cached.map_or_else(|| Summary::new(&header), |c| c.summary);
        let mut unindexed = Vec::new();
        for line in Reader::new(file, read_from.unwrap_or(first), len)? {
            match line? {
                Line::Entry(entry) => {
                    summary.apply(&entry);
                    unindexed.extend(key_use(&entry));
                }
                // Its number may have been acknowledged, so it is not given out again.
                Line::Damaged { .. } => summary.last_seq += 1,
            }
        }
        let (header, summary) = (Arc::new(header), Arc::new(summary));
        let mut log = Self { path, index, header, summary, first, len, unindexed };
        match read_from {
            None => {
                log.index.insert(&log.header, &log.summary, len, &log.unindexed)?;
                log.unindexed.clear();
            }
            Some(known) if known < len => log.update_index(),
            Some(_) => {}
        }
        Ok(log)
    }

    pub fn header(&self) -> &Arc<Header> {
        &self.header
    }

    pub fn summary(&self) -> &Arc<Summary> {
        &self.summary
    }

    /// The log's length in bytes.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// Appends an entry and syncs it. After an error the log is as it was before.
    pub fn append(&mut self, Draft { turn_id, by, event }: Draft) -> Result<u64> {
        let entry = Entry { seq: self.summary.last_seq + 1, at: crate::now(), turn_id, by, event };
        let mut line = serde_json::to_vec(&entry).map_err(io::Error::from)?;
        line.push(b'\n');

        let index = self.index.clone();
        let _shared = index.in_use.read();
        let file = open(&self.path, OpenOptions::new().write(true))?;
        if file.metadata()?.len() > self.len {
            file.set_len(self.len)?;
        }
        if let Err(error) = file.write_all_at(&line, self.len).and_then(|()| file.sync_data()) {
            // If this fails too, the next append or the next open cuts the remains.
            let _ = file.set_len(self.len);
            return Err(error.into());
        }

        self.len += line.len() as u64;
        Arc::make_mut(&mut self.summary).apply(&entry);
        self.unindexed.extend(key_use(&entry));
        self.update_index();
        Ok(entry.seq)
    }

    pub fn reader(&self) -> Result<Reader> {
        Ok(Reader::new(open(&self.path, OpenOptions::new().read(true))?, self.first, self.len)?)
    }

    pub fn key_use(&self, key: &str) -> Result<Option<KeyUse>> {
        let _shared = self.index.in_use.read();
        match self.unindexed.iter().find(|used| used.idempotency.key == key) {
            Some(used) => Ok(Some(used.clone())),
            None => self.index.key_use(&self.header.session_id, key),
        }
    }

    /// The entry is already safe in the log, so a failure here only leaves the cache behind.
    fn update_index(&mut self) {
        let id = &self.header.session_id;
        match self.index.update(id, &self.summary, self.len, &self.unindexed) {
            Ok(()) => self.unindexed.clear(),
            Err(error) => tracing::warn!(session_id = %id, %error, "the index is behind the log"),
        }
    }
}

fn open(path: &std::path::Path, options: &OpenOptions) -> Result<File> {
    options.open(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::Gone,
        _ => error.into(),
    })
}

fn key_use(entry: &Entry) -> Option<KeyUse> {
    Some(KeyUse { idempotency: entry.event.idempotency()?.clone(), seq: entry.seq })
}

fn ends_a_line(file: &File, position: u64) -> bool {
    let mut last = [0];
    position > 0 && file.read_exact_at(&mut last, position - 1).is_ok() && last == *b"\n"
}

/// Makes the file end with a whole line, and returns its length.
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
    let mut tail = Reader::new(file.try_clone()?, start, len)?;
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
