//! One session's open log. It numbers entries and keeps the summary up to date, on any store.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use wharfd_protocol::{Draft, Entry};

use crate::error::Result;
use crate::header::Header;
use crate::medium::{Appended, Claim, KeyUse, Medium, ReplicaLock, Writer};
use crate::reader::Reader;
use crate::summary::Summary;
use crate::tail::Tail;

pub struct Log {
    header: Arc<Header>,
    summary: Arc<Summary>,
    /// The byte range of the entries, after the header. Bytes past it were never acknowledged.
    entries: Range<u64>,
    medium: Box<dyn Medium>,
    tail: Tail,
}

impl Log {
    pub(crate) fn new(
        header: Header,
        summary: Arc<Summary>,
        entries: Range<u64>,
        medium: impl Medium + 'static,
    ) -> Self {
        Self {
            header: header.into(),
            summary,
            entries,
            medium: Box::new(medium),
            tail: Tail::default(),
        }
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

    /// Whether the session's workspace is on the machine of another replica.
    pub fn is_on_other_machine(&self) -> bool {
        self.medium.is_on_other_machine()
    }

    /// Catches up with what other replicas have appended.
    pub fn refresh(&mut self) -> Result<()> {
        if let Some(Appended { summary, len }) = self.medium.appended(self.entries.end)? {
            (self.summary, self.entries.end) = (summary.into(), len);
        }
        Ok(())
    }

    /// Catches up with other replicas, and keeps them from appending until the transaction ends.
    pub fn begin(&mut self) -> Result<Transaction<'_>> {
        let (writer, appended) = self.medium.lock(self.entries.end)?;
        if let Some(Appended { summary, len }) = appended {
            (self.summary, self.entries.end) = (summary.into(), len);
        }
        Ok(Transaction {
            summary: &mut self.summary,
            len: &mut self.entries.end,
            tail: &mut self.tail,
            writer,
        })
    }

    /// A reader of the entries that the log has at this moment.
    pub fn reader(&self) -> Result<Reader> {
        Ok(Reader::new(self.medium.source()?, self.entries.start, self.entries.end)?)
    }

    /// A reader of only the entries from `first` on, if they are all still in memory. It never blocks.
    pub fn recent_reader(&self, first: u64) -> Option<Reader> {
        self.tail.reader(first, self.summary.last_seq)
    }
}

/// A view of a log's state, and at most one write that depends on that state. Every method that
/// writes consumes the transaction, so a second write does not compile.
pub struct Transaction<'a> {
    summary: &'a mut Arc<Summary>,
    len: &'a mut u64,
    tail: &'a mut Tail,
    writer: Box<dyn Writer + 'a>,
}

impl Transaction<'_> {
    pub fn summary(&self) -> &Arc<Summary> {
        self.summary
    }

    /// The entry in which this idempotency key was first used, if any.
    pub fn key_use(&mut self, key: &str) -> Result<Option<KeyUse>> {
        self.writer.key_use(key, *self.len)
    }

    /// The intents of the direct calls that other replicas are running.
    pub fn calls_of_others(&mut self) -> Result<Vec<u64>> {
        let mut calls = self.writer.calls_of_others()?;
        // A call's lock row is removed a moment after its outcome is logged.
        calls.retain(|seq| self.summary.open_calls.contains(seq));
        Ok(calls)
    }

    /// Whether another replica is running a turn, a restore or a direct call.
    pub fn is_busy_elsewhere(&mut self) -> Result<bool> {
        Ok(self.writer.is_driven_by_another() || !self.calls_of_others()?.is_empty())
    }

    /// Makes this process the one that runs the session's turn or restore, unless a live replica is.
    pub fn claim(self) -> Result<Claim> {
        self.writer.claim()
    }

    /// Locks the session's files and checkpoints against other replicas. `None` if one has the lock.
    pub fn lock_files(self) -> Result<Option<ReplicaLock>> {
        self.writer.lock_files()
    }

    /// Appends a direct call's intent. Other replicas see the call as running until the lock is dropped.
    pub fn begin_call(mut self, intent: Draft) -> Result<(u64, Option<ReplicaLock>)> {
        let lock = self.writer.lock_call(self.summary.last_seq + 1)?;
        Ok((self.append(intent)?, lock))
    }

    /// Durably appends an entry, and returns its number.
    pub fn append(self, draft: Draft) -> Result<u64> {
        self.append_all(draft, [])
    }

    /// Appends several entries with one sync, and returns the number of the first. A crash can keep the
    /// earlier ones without the later ones.
    pub fn append_all(
        mut self,
        first: Draft,
        more: impl IntoIterator<Item = Draft>,
    ) -> Result<u64> {
        if let Some(seq) = self.writer.already_written(&first)? {
            return Ok(seq);
        }
        let (mut summary, mut lines) = (Summary::clone(self.summary), Vec::new());
        let seq = summary.last_seq + 1;
        for Draft { turn_id, by, event } in [first].into_iter().chain(more) {
            let entry =
                Entry { seq: summary.last_seq + 1, at: crate::clock::now(), turn_id, by, event };
            let mut line = serde_json::to_vec(&entry).map_err(io::Error::from)?;
            line.push(b'\n');
            summary.apply(&entry);
            lines.push((entry, line));
        }
        let summary = Arc::new(summary);
        self.writer.write(&lines, *self.len, &summary)?;
        *self.summary = summary;
        for (entry, line) in lines {
            *self.len += line.len() as u64;
            self.tail.push(&entry, line);
        }
        Ok(seq)
    }
}
