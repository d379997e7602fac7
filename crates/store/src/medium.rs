//! The traits through which a store gives `Log` access to one session's log.

use std::sync::Arc;

use wharfd_protocol::{Draft, Entry, Idempotency};

use crate::error::Result;
use crate::reader::Source;
use crate::summary::Summary;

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

/// Which process is responsible for a session's turn or restore.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// This process already was.
    Own,
    /// This process has taken it over from one that stopped or died.
    TakenOver,
    /// Another live replica is, or there is nothing to run.
    NotOurs,
}

/// A lock that other replicas can see. It lasts until it is dropped or this replica's lease expires.
#[derive(Default)]
pub struct ReplicaLock {
    _release: Option<Box<dyn Send + Sync>>,
}

impl ReplicaLock {
    pub(crate) fn new(release: impl Send + Sync + 'static) -> Self {
        Self { _release: Some(Box::new(release)) }
    }
}

/// Where a log's bytes are kept: a file, or rows in Postgres. The defaults suit a single writer.
pub(crate) trait Medium: Send {
    fn source(&self) -> Result<Box<dyn Source>>;

    /// Keeps other replicas from appending until the writer is dropped. Also returns what they have
    /// appended beyond the first `len` bytes.
    fn lock(&mut self, len: u64) -> Result<(Box<dyn Writer + '_>, Option<Appended>)>;

    /// What other replicas have appended beyond the first `len` bytes.
    fn appended(&mut self, _len: u64) -> Result<Option<Appended>> {
        Ok(None)
    }

    /// Whether the session's workspace is on the machine of another replica.
    fn is_on_other_machine(&self) -> bool {
        false
    }
}

/// The state of a log after other replicas have appended to it.
pub(crate) struct Appended {
    pub summary: Summary,
    pub len: u64,
}

/// A locked log. `Transaction` documents the methods that it passes through.
/// Each method that commits consumes the writer, and dropping it changes nothing.
pub(crate) trait Writer {
    /// Durably writes the lines of one or more entries at byte `at`. `summary` already includes them.
    fn write(
        self: Box<Self>,
        lines: &[(Entry, Vec<u8>)],
        at: u64,
        summary: &Arc<Summary>,
    ) -> Result<()>;

    fn claim(self: Box<Self>) -> Result<Claim>;

    /// `len` is the number of bytes of the log that have been acknowledged.
    fn key_use(&mut self, key: &str, len: u64) -> Result<Option<KeyUse>>;

    /// The number that this entry got, if an attempt that began with it seemed to fail and did write it.
    fn already_written(&mut self, _draft: &Draft) -> Result<Option<u64>> {
        Ok(None)
    }

    fn lock_files(self: Box<Self>) -> Result<Option<ReplicaLock>> {
        Ok(Some(ReplicaLock::default()))
    }

    /// Marks the call whose intent is the next entry as running. The write of that entry commits the mark.
    fn lock_call(&mut self, _seq: u64) -> Result<Option<ReplicaLock>> {
        Ok(None)
    }

    fn calls_of_others(&mut self) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }

    fn is_driven_by_another(&self) -> bool {
        false
    }
}
