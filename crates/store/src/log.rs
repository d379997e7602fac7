//! The writer of one session's log, on either store.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::reader::Source;
use crate::{Draft, Entry, Header, Idempotency, Reader, Result, Summary};

/// The entry in which an idempotency key was first used.
#[derive(Debug, Clone)]
pub struct KeyUse {
    pub idempotency: Idempotency,
    pub seq: u64,
}

impl KeyUse {
    pub(crate) fn of(entry: &Entry) -> Option<Self> {
        Some(Self { idempotency: entry.event.idempotency()?.clone(), seq: entry.seq })
    }
}

/// Whose job a session's turn or restore is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    Own,
    /// This process's, from one that has stopped or died.
    TakenOver,
    Anothers,
}

/// Shows the other replicas that this one is busy, until it is dropped or this one's lease lapses.
#[derive(Default)]
pub struct Hold {
    _release: Option<Box<dyn Send + Sync>>,
}

impl Hold {
    pub(crate) fn of(release: impl Send + Sync + 'static) -> Self {
        Self { _release: Some(Box::new(release)) }
    }
}

/// What holds a log's bytes. The defaults suit one that has a single writer.
pub(crate) trait Medium: Send {
    fn source(&self) -> Result<Box<dyn Source>>;

    /// Puts an entry's line at a position, durably. `summary` has the entry in it.
    fn write(&mut self, entry: &Entry, line: &[u8], at: u64, summary: &Arc<Summary>) -> Result<()>;

    /// `len` is how much of the log has been acknowledged.
    fn key_use(&mut self, key: &str, len: u64) -> Result<Option<KeyUse>>;

    fn claim(&mut self) -> Result<Claim>;

    /// The summary and the length, if others have made the log longer than `len`. With `lock` they
    /// are then kept out, until a write, a claim or `unlock`.
    fn newer(&mut self, _len: u64, _lock: bool) -> Result<Option<(Summary, u64)>> {
        Ok(None)
    }

    fn unlock(&mut self) {}

    /// The number that this entry got, if it was written by an attempt that seemed to fail.
    fn already_written(&mut self, _draft: &Draft) -> Result<Option<u64>> {
        Ok(None)
    }

    fn hold_files(&mut self) -> Result<Option<Hold>> {
        Ok(Some(Hold::default()))
    }

    /// For the call whose intent is the next entry. It counts from that entry's write.
    fn hold(&mut self, _seq: u64) -> Result<Option<Hold>> {
        Ok(None)
    }

    fn calls_of_others(&mut self) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }

    fn is_driven_by_another(&mut self) -> bool {
        false
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn is_elsewhere(&self) -> bool {
        false
    }
}

pub struct Log {
    header: Arc<Header>,
    summary: Arc<Summary>,
    /// Where the entries are. Bytes past them were never acknowledged.
    entries: Range<u64>,
    medium: Box<dyn Medium>,
}

impl Log {
    pub(crate) fn new(
        header: Header,
        summary: Arc<Summary>,
        entries: Range<u64>,
        medium: impl Medium + 'static,
    ) -> Self {
        Self { header: header.into(), summary, entries, medium: Box::new(medium) }
    }

    pub fn header(&self) -> &Arc<Header> {
        &self.header
    }

    pub fn summary(&self) -> &Arc<Summary> {
        &self.summary
    }

    /// The log's length in bytes.
    pub fn size(&self) -> u64 {
        self.entries.end
    }

    pub(crate) fn entry_bytes(&self) -> u64 {
        self.entries.end - self.entries.start
    }

    /// Whether other replicas may append to it.
    pub fn is_shared(&self) -> bool {
        self.medium.is_shared()
    }

    /// Whether its workspace is on the machine of another replica.
    pub fn is_elsewhere(&self) -> bool {
        self.medium.is_elsewhere()
    }

    /// Takes in what other replicas have appended. With `lock` they are then kept out, for one
    /// append or claim, or until `unlock`.
    pub fn catch_up(&mut self, lock: bool) -> Result<()> {
        if let Some((summary, len)) = self.medium.newer(self.entries.end, lock)? {
            (self.summary, self.entries.end) = (summary.into(), len);
        }
        Ok(())
    }

    pub fn unlock(&mut self) {
        self.medium.unlock();
    }

    /// Makes the session's turn or restore this process's, unless one that is alive has it.
    pub fn claim(&mut self) -> Result<Claim> {
        self.medium.claim()
    }

    /// Keeps other replicas from the session's files and checkpoints. `None` if one has them.
    pub fn hold_files(&mut self) -> Result<Option<Hold>> {
        self.medium.hold_files()
    }

    /// Appends a direct call's intent. Other replicas take the call to be running while it is held.
    pub fn begin_call(&mut self, intent: Draft) -> Result<(u64, Option<Hold>)> {
        let hold = self.medium.hold(self.summary.last_seq + 1)?;
        Ok((self.append(intent)?, hold))
    }

    /// The intents of the direct calls that other replicas are running.
    pub fn calls_of_others(&mut self) -> Result<Vec<u64>> {
        let mut calls = self.medium.calls_of_others()?;
        // A hold outlasts its call's outcome by a moment.
        calls.retain(|seq| self.summary.open_calls.contains(seq));
        Ok(calls)
    }

    /// Whether another replica has a turn, a restore or a direct call running.
    pub fn is_busy_elsewhere(&mut self) -> Result<bool> {
        Ok(self.medium.is_driven_by_another() || !self.calls_of_others()?.is_empty())
    }

    /// Appends an entry, durably.
    pub fn append(&mut self, draft: Draft) -> Result<u64> {
        if let Some(seq) = self.medium.already_written(&draft)? {
            return Ok(seq);
        }
        let Draft { turn_id, by, event } = draft;
        let entry = Entry { seq: self.summary.last_seq + 1, at: crate::now(), turn_id, by, event };
        let mut line = serde_json::to_vec(&entry).map_err(io::Error::from)?;
        line.push(b'\n');
        let mut summary = Summary::clone(&self.summary);
        summary.apply(&entry);
        let summary = Arc::new(summary);
        self.medium.write(&entry, &line, self.entries.end, &summary)?;
        self.summary = summary;
        self.entries.end += line.len() as u64;
        Ok(entry.seq)
    }

    pub fn reader(&self) -> Result<Reader> {
        Ok(Reader::new(self.medium.source()?, self.entries.start, self.entries.end)?)
    }

    pub fn key_use(&mut self, key: &str) -> Result<Option<KeyUse>> {
        self.medium.key_use(key, self.entries.end)
    }
}
