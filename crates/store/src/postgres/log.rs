//! A log as rows. An append holds its session's row locked, and is fenced by that row's `driver`.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use super::database::{Connection, Database};
use super::holds::FILES;
use super::replica::Replica;
use super::{from_json, json};
use crate::log::{Appended, Medium, Writer};
use crate::reader::Source;
use crate::*;

/// About how much is read, or inserted, by one statement.
const PIECE: i64 = 256 << 10;

struct LogRows {
    id: SessionId,
    replica: Arc<Replica>,
    is_on_other_machine: bool,
    /// A driver's entry whose commit got no answer, and its position. The driver will offer it again.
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
        Ok(Box::new(Stream::new(&self.replica.database, &self.id)))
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
        entry: &Entry,
        line: &[u8],
        at: u64,
        summary: &Arc<Summary>,
    ) -> Result<()> {
        let is_drivers = entry.by.is_none()
            && (entry.turn_id.is_some() || matches!(entry.event, Event::RestoreFinished { .. }));
        if is_drivers && !self.is_own() {
            return Err(Error::Fenced);
        }
        let mut lines = Lines::new(&self.log.id, at);
        lines.push(entry.seq, line.into(), Some(entry));
        lines.finish(&mut self.transaction, summary, &self.log.replica)?;
        self.commit().inspect_err(|_| {
            if is_drivers {
                self.log.in_doubt = Some((entry.clone(), at));
            }
        })
    }

    fn already_written(&mut self, draft: &Draft) -> Result<Option<u64>> {
        let is_offered = |(entry, _): &&(Entry, u64)| {
            (entry.turn_id, &entry.by, &entry.event) == (draft.turn_id, &draft.by, &draft.event)
        };
        let Some((entry, at)) = self.log.in_doubt.as_ref().filter(is_offered).cloned() else {
            return Ok(None);
        };
        let found = self.transaction.rows(
            "SELECT line FROM lines WHERE session = $1 AND start = $2",
            &[&self.log.id.as_str(), &(at as i64)],
        )?;
        self.log.in_doubt = None;
        let is_it = |line| matches!(line, Line::Entry(stored) if stored.at == entry.at);
        let is_there = found.iter().any(|row| is_it(Line::parse(row.get(0), 0)));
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
            return Ok(Claim::Anothers);
        }
        self.commit().map(|()| Claim::TakenOver)
    }

    fn lock_files(mut self: Box<Self>) -> Result<Option<ReplicaLock>> {
        let Some(lock) = self.lock_call(FILES)? else { return Ok(None) };
        self.commit().map(|()| Some(lock))
    }

    fn lock_call(&mut self, seq: u64) -> Result<Option<ReplicaLock>> {
        self.log.replica.holds.take(&mut self.transaction, &self.log.id, seq)
    }

    fn calls_of_others(&mut self) -> Result<Vec<u64>> {
        self.log.replica.holds.calls_of_others(&mut self.transaction, &self.log.id)
    }

    fn is_driven_by_another(&self) -> bool {
        self.driver.is_some() && !self.is_own()
    }
}

/// Lines on their way into a log.
pub(super) struct Lines {
    id: SessionId,
    end: i64,
    columns: (Vec<i64>, Vec<i64>, Vec<Vec<u8>>),
    keys: Vec<KeyUse>,
    changes_shares: bool,
}

impl Lines {
    pub fn new(id: &SessionId, at: u64) -> Self {
        Self {
            id: id.clone(),
            end: at as i64,
            columns: Default::default(),
            keys: Vec::new(),
            changes_shares: false,
        }
    }

    pub fn push(&mut self, seq: u64, line: Vec<u8>, entry: Option<&Entry>) {
        let start = self.end;
        self.end += line.len() as i64;
        self.columns.extend([(start, seq as i64, line)]);
        self.keys.extend(entry.and_then(KeyUse::of));
        self.changes_shares |= matches!(entry, Some(Entry { event: Event::Shared { .. }, .. }));
    }

    pub fn insert_if_many(&mut self, transaction: &mut Connection) -> Result<()> {
        if self.columns.0.first().is_some_and(|start| self.end - start > PIECE) {
            self.insert(transaction)
        } else {
            Ok(())
        }
    }

    fn insert(&mut self, transaction: &mut Connection) -> Result<()> {
        let (id, (starts, seqs, lines)) = (self.id.as_str(), std::mem::take(&mut self.columns));
        let sql =
            "INSERT INTO lines SELECT $1, * FROM unnest($2::bigint[], $3::bigint[], $4::bytea[])";
        transaction.rows(sql, &[&id, &starts, &seqs, &lines])?;
        self.keys.drain(..).try_for_each(|KeyUse { idempotency, seq }| {
            let sql = "INSERT INTO keys VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
            transaction
                .rows(
                    sql,
                    &[&id, &idempotency.key.as_bytes(), &idempotency.fingerprint, &(seq as i64)],
                )
                .map(drop)
        })
    }

    /// Inserts the rest, and brings the session's row level. Whoever gives it work is its driver.
    pub fn finish(
        mut self,
        transaction: &mut Connection,
        summary: &Summary,
        replica: &Replica,
    ) -> Result<()> {
        self.insert(transaction)?;
        let id = self.id.as_str();
        if self.changes_shares {
            transaction.rows("DELETE FROM shares WHERE session = $1", &[&id])?;
            transaction.rows(
                "INSERT INTO shares SELECT $1, unnest($2::text[])",
                &[&id, &Vec::from_iter(summary.shares.keys())],
            )?;
        }
        let updated = transaction.rows(
            "UPDATE sessions SET len = $2, summary = $3, updated_at = $4, closed = $5, busy = $6, waiting = $7,
                terminals = $8, driver = CASE WHEN $9 THEN coalesce(driver, $10) END
             WHERE id = $1 RETURNING pg_notify('wharf', $11)",
            &[
                &id, &self.end, &json(summary), &summary.updated_at.as_microsecond(), &summary.closed,
                &summary.open_turn().is_some(), &summary.pending_approval().is_some(), &summary.has_terminals,
                &summary.needs_driver(), &replica.id, &replica.message(&News::Changed(self.id.clone())),
            ],
        );
        updated.map(drop)
    }
}

/// A log's rows, read as one file.
struct Stream {
    database: Arc<Database>,
    id: SessionId,
    position: u64,
    /// The bytes that were fetched last, and where they start.
    piece: (u64, Vec<u8>),
}

impl Stream {
    fn new(database: &Arc<Database>, id: &SessionId) -> Self {
        Self { database: database.clone(), id: id.clone(), position: 0, piece: (0, Vec::new()) }
    }

    fn fetched(&self) -> &[u8] {
        let offset = self.position.checked_sub(self.piece.0);
        offset.and_then(|offset| self.piece.1.get(offset as usize..)).unwrap_or_default()
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.fetched().is_empty() {
            let sql = "SELECT start, line FROM lines WHERE session = $1 AND start < $2::bigint + $3
                AND start >= (SELECT max(start) FROM lines WHERE session = $1 AND start <= $2) ORDER BY start";
            let rows = self
                .database
                .rows(sql, &[&self.id.as_str(), &(self.position as i64), &PIECE])
                .map_err(io::Error::other)?;
            let start = rows.first().ok_or(io::Error::other(Error::Gone))?.get::<_, i64>(0);
            self.piece = (
                start as u64,
                Vec::from_iter(rows.iter().map(|row| row.get::<_, &[u8]>(1))).concat(),
            );
        }
        let count = self.fetched().read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Stream {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(position) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        self.position = position;
        Ok(position)
    }
}

impl Source for Stream {
    fn duplicate(&self) -> io::Result<Box<dyn Source>> {
        Ok(Box::new(Self::new(&self.database, &self.id)))
    }

    fn end_before(&self, seq: u64) -> io::Result<Option<u64>> {
        let sql = "SELECT start + length(line) FROM lines WHERE session = $1 AND seq < $2
            ORDER BY seq DESC, start DESC LIMIT 1";
        let rows =
            self.database.rows(sql, &[&self.id.as_str(), &i64::try_from(seq).unwrap_or(i64::MAX)]);
        Ok(Some(
            rows.map_err(io::Error::other)?.first().map_or(0, |row| row.get::<_, i64>(0) as u64),
        ))
    }
}
