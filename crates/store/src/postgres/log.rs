//! A log stored as rows.
//!
//! An append locks the session's row. That row's `driver` names the replica that runs the session's turn
//! or restore. Entries for that work are refused from any other replica, which fences off a replica
//! that has lost its lease.

use std::sync::Arc;

use wharfd_protocol::{Draft, Entry, Event, Idempotency, SessionId};

use super::database::Connection;
use super::from_json;
use super::lines::Lines;
use super::lock_rows::FILES;
use super::replica::Replica;
use super::source::RowSource;
use crate::error::{Error, Result};
use crate::header::Header;
use crate::log::Log;
use crate::medium::{Appended, Claim, KeyUse, Medium, ReplicaLock, Writer};
use crate::reader::{Line, Source};
use crate::summary::Summary;

struct LogRows {
    id: SessionId,
    replica: Arc<Replica>,
    is_on_other_machine: bool,
    /// The first entry of a driver's commit that got no answer, and its byte position. The driver will
    /// retry that entry, and it must not be written twice.
    in_doubt: Option<(Entry, u64)>,
}

pub(super) fn open(replica: &Arc<Replica>, id: &SessionId) -> Result<Log> {
    let sql = "SELECT line, summary, len, home FROM sessions JOIN lines ON session = id WHERE id = $1 AND start = 0";
    let row = replica.database.rows(sql, &[&id.as_str()])?.pop().ok_or(Error::Gone)?;
    let (line, home): (&[u8], Option<&str>) = (row.get("line"), row.get("home"));
    let is_on_other_machine = home.is_some_and(|home| home != replica.home);
    let medium =
        LogRows { id: id.clone(), replica: replica.clone(), is_on_other_machine, in_doubt: None };
    let entries = line.len() as u64..row.get::<_, i64>("len") as u64;
    Ok(Log::new(Header::parse(line)?, Arc::new(from_json(&row, "summary")?), entries, medium))
}

/// A transaction that has the session's row locked.
struct LockedRow<'a> {
    log: &'a mut LogRows,
    transaction: Connection,
    /// The replica that runs the session's turn or restore.
    driver: Option<String>,
    is_committed: bool,
}

impl LogRows {
    /// The row's driver, and the log's state if its length is no longer `len`.
    fn select(
        &self,
        connection: &mut Connection,
        len: u64,
        locking: &str,
    ) -> Result<(Option<String>, Option<Appended>)> {
        const SELECT: &str =
            "SELECT len, driver, CASE WHEN len = $2 THEN '' ELSE summary END AS summary
            FROM sessions WHERE id = $1";
        let mut rows =
            connection.rows(&format!("{SELECT} {locking}"), &[&self.id.as_str(), &(len as i64)])?;
        let row = rows.pop().ok_or(Error::Gone)?;
        let appended = match row.get::<_, i64>("len") as u64 {
            now if now == len => None,
            len => Some(Appended { summary: from_json(&row, "summary")?, len }),
        };
        Ok((row.get("driver"), appended))
    }
}

impl Medium for LogRows {
    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(RowSource::new(&self.replica.database, &self.id)))
    }

    fn lock(&mut self, len: u64) -> Result<(Box<dyn Writer + '_>, Option<Appended>)> {
        let mut transaction = self.replica.database.begin()?;
        let (driver, appended) = self.select(&mut transaction, len, "FOR NO KEY UPDATE")?;
        Ok((Box::new(LockedRow { log: self, transaction, driver, is_committed: false }), appended))
    }

    fn appended(&mut self, len: u64) -> Result<Option<Appended>> {
        Ok(self.select(&mut self.replica.database.connection()?, len, "")?.1)
    }

    fn is_on_other_machine(&self) -> bool {
        self.is_on_other_machine
    }
}

impl LockedRow<'_> {
    fn commit(&mut self) -> Result<()> {
        self.is_committed = true;
        self.transaction.end("COMMIT")
    }

    fn is_own(&self) -> bool {
        self.driver.as_ref() == Some(&self.log.replica.id)
    }
}

impl Drop for LockedRow<'_> {
    fn drop(&mut self) {
        if !self.is_committed {
            // If this fails the connection is closed, which also rolls back.
            let _ = self.transaction.end("ROLLBACK");
        }
    }
}

impl Writer for LockedRow<'_> {
    fn write(
        mut self: Box<Self>,
        lines: &[(Entry, Vec<u8>)],
        at: u64,
        summary: &Arc<Summary>,
    ) -> Result<()> {
        let is_from_driver = lines.iter().any(|(entry, _)| {
            entry.by.is_none()
                && (entry.turn_id.is_some() || matches!(entry.event, Event::RestoreFinished { .. }))
        });
        if is_from_driver && !self.is_own() {
            return Err(Error::Fenced);
        }
        let mut rows = Lines::new(&self.log.id, at);
        lines.iter().for_each(|(entry, line)| rows.push(entry.seq, line.clone(), Some(entry)));
        rows.finish(&mut self.transaction, summary, &self.log.replica)?;
        self.commit().inspect_err(|_| {
            if is_from_driver {
                self.log.in_doubt = lines.first().map(|(entry, _)| (entry.clone(), at));
            }
        })
    }

    fn already_written(&mut self, draft: &Draft) -> Result<Option<u64>> {
        let is_retry = |(entry, _): &&(Entry, u64)| {
            (entry.turn_id, &entry.by, &entry.event) == (draft.turn_id, &draft.by, &draft.event)
        };
        let Some((entry, at)) = self.log.in_doubt.as_ref().filter(is_retry).cloned() else {
            return Ok(None);
        };
        let found = self.transaction.rows(
            "SELECT line FROM lines WHERE session = $1 AND start = $2",
            &[&self.log.id.as_str(), &(at as i64)],
        )?;
        self.log.in_doubt = None;
        let is_same = |line| matches!(line, Line::Entry(stored) if stored.at == entry.at);
        let is_there = found.iter().any(|row| is_same(Line::parse(row.get(0), 0)));
        Ok(is_there.then_some(entry.seq))
    }

    fn key_use(&mut self, key: &str, _len: u64) -> Result<Option<KeyUse>> {
        let sql = "SELECT fingerprint, seq FROM keys WHERE session = $1 AND key = $2";
        let mut rows = self.transaction.rows(sql, &[&self.log.id.as_str(), &key.as_bytes()])?;
        Ok(rows.pop().map(|row| KeyUse {
            idempotency: Idempotency { key: key.into(), fingerprint: row.get(0) },
            seq: row.get::<_, i64>(1) as u64,
        }))
    }

    fn claim(mut self: Box<Self>) -> Result<Claim> {
        if self.is_own() {
            return Ok(Claim::Own);
        }
        let sql = "UPDATE sessions SET driver = $2 WHERE id = $1 AND driver IS NOT NULL
            AND driver NOT IN (SELECT id FROM living) RETURNING id";
        if self.transaction.rows(sql, &[&self.log.id.as_str(), &self.log.replica.id])?.is_empty() {
            return Ok(Claim::NotOurs);
        }
        self.commit().map(|()| Claim::TakenOver)
    }

    fn lock_files(mut self: Box<Self>) -> Result<Option<ReplicaLock>> {
        let Some(lock) = self.lock_call(FILES)? else { return Ok(None) };
        self.commit().map(|()| Some(lock))
    }

    fn lock_call(&mut self, seq: u64) -> Result<Option<ReplicaLock>> {
        self.log.replica.lock_rows.take(&mut self.transaction, &self.log.id, seq)
    }

    fn calls_of_others(&mut self) -> Result<Vec<u64>> {
        self.log.replica.lock_rows.calls_of_others(&mut self.transaction, &self.log.id)
    }

    fn is_driven_by_another(&self) -> bool {
        self.driver.is_some() && !self.is_own()
    }
}
