//! A log as rows. An append holds its session's row locked, and is fenced by that row's `driver`.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use super::database::{Connection, Database};
use super::holds::FILES;
use super::replica::Replica;
use super::{from_json, json};
use crate::log::Medium;
use crate::reader::Source;
use crate::*;

/// About how much is read, or inserted, by one statement.
const PIECE: i64 = 256 << 10;

struct LogRows {
    id: SessionId,
    replica: Arc<Replica>,
    is_elsewhere: bool,
    /// The transaction that has the row locked, and the row's driver.
    lock: Option<(Connection, Option<String>)>,
    /// A driver's entry whose commit got no answer, and its position. The driver will offer it again.
    in_doubt: Option<(Entry, u64)>,
}

pub(super) fn open(replica: &Arc<Replica>, id: &SessionId) -> Result<Log> {
    let sql = "SELECT line, summary, len, home FROM sessions JOIN lines ON session = id WHERE id = $1 AND start = 0";
    let row = replica.database.rows(sql, &[&id.as_str()])?.pop().ok_or(Error::Gone)?;
    let (line, home): (&[u8], Option<&str>) = (row.get("line"), row.get("home"));
    let is_elsewhere = home.is_some_and(|home| home != replica.home);
    let medium = LogRows {
        id: id.clone(),
        replica: replica.clone(),
        is_elsewhere,
        lock: None,
        in_doubt: None,
    };
    let entries = line.len() as u64..row.get::<_, i64>("len") as u64;
    Ok(Log::new(Header::parse(line)?, Arc::new(from_json(&row, "summary")?), entries, medium))
}

impl LogRows {
    fn locked(&mut self) -> &mut (Connection, Option<String>) {
        self.lock.as_mut().expect("a change locks the log, and appends or claims once")
    }

    fn commit(&mut self) -> Result<()> {
        self.lock.take().map_or(Ok(()), |(transaction, _)| transaction.end("COMMIT"))
    }
}

impl Medium for LogRows {
    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(Stream::new(&self.replica.database, &self.id)))
    }

    fn newer(&mut self, len: u64, lock: bool) -> Result<Option<(Summary, u64)>> {
        const SELECT: &str =
            "SELECT len, driver, CASE WHEN len = $2 THEN '' ELSE summary END AS summary
            FROM sessions WHERE id = $1";
        let database = &self.replica.database;
        let mut connection = if lock { database.begin() } else { database.connection() }?;
        let sql = format!("{SELECT} {}", if lock { "FOR NO KEY UPDATE" } else { "" });
        let row =
            connection.rows(&sql, &[&self.id.as_str(), &(len as i64)])?.pop().ok_or(Error::Gone)?;
        self.lock = lock.then(|| (connection, row.get("driver")));
        let now = row.get::<_, i64>("len") as u64;
        (now != len).then(|| Ok((from_json(&row, "summary")?, now))).transpose()
    }

    fn unlock(&mut self) {
        // If this fails the connection is closed, which does the same.
        drop(self.lock.take().map(|(transaction, _)| transaction.end("ROLLBACK")));
    }

    fn write(&mut self, entry: &Entry, line: &[u8], at: u64, summary: &Arc<Summary>) -> Result<()> {
        let is_drivers = entry.by.is_none()
            && (entry.turn_id.is_some() || matches!(entry.event, Event::RestoreFinished { .. }));
        let (replica, mut lines) = (self.replica.clone(), Lines::new(&self.id, at));
        let (transaction, driver) = self.locked();
        if is_drivers && driver.as_ref() != Some(&replica.id) {
            return Err(Error::Fenced);
        }
        lines.push(entry.seq, line.into(), Some(entry));
        lines.finish(transaction, summary, &replica)?;
        self.commit().inspect_err(|_| {
            if is_drivers {
                self.in_doubt = Some((entry.clone(), at));
            }
        })
    }

    fn already_written(&mut self, draft: &Draft) -> Result<Option<u64>> {
        let is_offered = |(entry, _): &&(Entry, u64)| {
            (entry.turn_id, &entry.by, &entry.event) == (draft.turn_id, &draft.by, &draft.event)
        };
        let Some((entry, at)) = self.in_doubt.as_ref().filter(is_offered).cloned() else {
            return Ok(None);
        };
        let id = self.id.clone();
        let found = self.locked().0.rows(
            "SELECT line FROM lines WHERE session = $1 AND start = $2",
            &[&id.as_str(), &(at as i64)],
        )?;
        self.in_doubt = None;
        let is_it = |line| matches!(line, Line::Entry(stored) if stored.at == entry.at);
        let is_there = found.iter().any(|row| is_it(Line::parse(row.get(0), 0)));
        Ok(is_there.then_some(entry.seq))
    }

    fn key_use(&mut self, key: &str, _len: u64) -> Result<Option<KeyUse>> {
        let (id, sql) =
            (self.id.clone(), "SELECT fingerprint, seq FROM keys WHERE session = $1 AND key = $2");
        Ok(self.locked().0.rows(sql, &[&id.as_str(), &key.as_bytes()])?.pop().map(|row| KeyUse {
            idempotency: Idempotency { key: key.into(), fingerprint: row.get(0) },
            seq: row.get::<_, i64>(1) as u64,
        }))
    }

    fn claim(&mut self) -> Result<Claim> {
        let (id, own) = (self.id.clone(), self.replica.id.clone());
        let (transaction, driver) = self.locked();
        if driver.as_ref() == Some(&own) {
            return Ok(Claim::Own);
        }
        let sql = "UPDATE sessions SET driver = $2 WHERE id = $1 AND driver IS NOT NULL
            AND driver NOT IN (SELECT id FROM living) RETURNING id";
        if transaction.rows(sql, &[&id.as_str(), &own])?.is_empty() {
            return Ok(Claim::Anothers);
        }
        self.commit().map(|()| Claim::TakenOver)
    }

    fn hold_files(&mut self) -> Result<Option<Hold>> {
        let Some(hold) = self.hold(FILES)? else { return Ok(None) };
        self.commit().map(|()| Some(hold))
    }

    fn hold(&mut self, seq: u64) -> Result<Option<Hold>> {
        let (id, holds) = (self.id.clone(), self.replica.holds.clone());
        holds.take(&mut self.locked().0, &id, seq)
    }

    fn calls_of_others(&mut self) -> Result<Vec<u64>> {
        let (id, holds) = (self.id.clone(), self.replica.holds.clone());
        holds.calls_of_others(&mut self.locked().0, &id)
    }

    fn is_driven_by_another(&mut self) -> bool {
        let own = self.replica.id.clone();
        self.locked().1.as_ref().is_some_and(|driver| *driver != own)
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn is_elsewhere(&self) -> bool {
        self.is_elsewhere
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
