//! The SQLite cache of the logs: names, list order, summaries and idempotency keys.
//!
//! Writes to the index are not synced, so after a crash it may lag behind the logs. An orderly stop
//! writes a row in the table `seal`, which tells the next host that the index is up to date.

mod tables;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, ToSql, params, params_from_iter};
use serde::de::DeserializeOwned;
use wharfd_protocol::tools::{Counts, Unreadable};
use wharfd_protocol::{Idempotency, SessionId};

use self::tables::{atomically, connect, create, forget, json, record};
use crate::error::{Error, Result};
use crate::header::Header;
use crate::listing::{Filter, Listed, search_text};
use crate::medium::KeyUse;
use crate::summary::Summary;

/// A summary and the length of log that it covers.
pub(crate) struct Cached {
    pub summary: Summary,
    pub len: u64,
}

/// Appends are written to the index this many at a time, or before the next query. After a
/// crash the missing appends are read from the logs.
const BATCH: usize = 64;

pub(crate) struct Index {
    path: PathBuf,
    connection: Mutex<Connection>,
    /// The summary and length from each append that has yet to be written, oldest first. To hold both
    /// locks, take `connection` first.
    batch: Mutex<Vec<(SessionId, Arc<Summary>, u64)>>,
    /// True once the store is closed. The next host will trust the index, so a later append must be
    /// written at once and not batched.
    sealed: AtomicBool,
    /// True once a write has failed, after which the index must not be sealed.
    behind: AtomicBool,
    /// True from when corruption is found until a rebuild has finished.
    corrupt: AtomicBool,
    /// Shared by appends and look-ups, and held exclusively for a rebuild.
    pub in_use: RwLock<()>,
}

impl Index {
    /// Opens the index, starting an empty one in place of any that cannot be used.
    pub fn open(path: PathBuf) -> Result<Self> {
        let connection = match connect(&path) {
            Ok(Some(connection)) => connection,
            Ok(None) | Err(_) => create(&path)?,
        };
        Ok(Self {
            path,
            connection: Mutex::new(connection),
            batch: Mutex::default(),
            sealed: AtomicBool::new(false),
            behind: AtomicBool::new(false),
            corrupt: AtomicBool::new(false),
            in_use: RwLock::new(()),
        })
    }

    /// The result of `query`, or `None` if the index is already known to be corrupt or turns out to be.
    pub fn unless_corrupt<T>(&self, query: impl FnOnce() -> Result<T>) -> Option<Result<T>> {
        let is_intact = || !self.corrupt.load(Ordering::Relaxed);
        let answer = is_intact().then(query)?;
        answer.as_ref().err().into_iter().for_each(|error| self.note_corruption(error));
        is_intact().then_some(answer)
    }

    /// The index stays marked as corrupt unless `fill` succeeds, so a partly filled one is never used.
    pub fn rebuild_if_corrupt(&self, fill: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.corrupt.load(Ordering::Relaxed) {
            tracing::warn!("the index is corrupt; rebuilding it from the logs");
            self.reset()?;
            fill()?;
            self.corrupt.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    fn note_corruption(&self, error: &Error) {
        self.corrupt.fetch_or(is_corruption(error), Ordering::Relaxed);
    }

    fn reset(&self) -> Result<()> {
        let mut connection = self.connection.lock();
        self.batch.lock().clear();
        // Close the old connection first, or it would remove the new database's write-ahead log as its own.
        *connection = Connection::open_in_memory()?;
        *connection = create(&self.path)?;
        Ok(())
    }

    /// Runs `fill` with all its writes in one transaction, which is faster than one for each. If
    /// a write fails, those before it are undone and this fails. Nothing else may use the index meanwhile.
    pub fn in_bulk(&self, fill: impl FnOnce() -> Result<()>) -> Result<()> {
        const BEGIN_WITH_64_MIB_CACHE: &str = "PRAGMA cache_size = -65536; BEGIN";
        const RESTORE_DEFAULT_CACHE: &str = "PRAGMA cache_size = -2000; PRAGMA shrink_memory";
        let run = |sql| self.connection.lock().execute_batch(sql);
        run(BEGIN_WITH_64_MIB_CACHE)?;
        let filled = fill().and_then(|()| Ok(run("COMMIT")?));
        if filled.is_err() {
            // This fails only if the transaction has already been rolled back.
            let _ = run("ROLLBACK");
        }
        filled.and(run(RESTORE_DEFAULT_CACHE).map_err(Error::from))
    }

    /// Removes the seal, durably, and returns it.
    pub fn unseal(&self) -> Result<Option<String>> {
        let connection = self.connection.lock();
        connection.pragma_update(None, "synchronous", "FULL")?;
        let stamp =
            connection.query_row("SELECT stamp FROM seal", [], |row| row.get(0)).optional()?;
        connection.execute("DELETE FROM seal", [])?;
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        Ok(stamp)
    }

    /// Records that the index is up to date, unless a write has failed or corruption was found.
    pub fn seal(&self, stamp: &str) -> Result<()> {
        self.sealed.store(true, Ordering::Relaxed);
        if !self.behind.load(Ordering::Relaxed) && !self.corrupt.load(Ordering::Relaxed) {
            self.write(|db| db.execute("INSERT INTO seal VALUES (?)", [stamp]).map(drop))?;
        }
        Ok(())
    }

    pub fn insert(
        &self,
        header: &Header,
        summary: &Summary,
        len: u64,
        keys: &[KeyUse],
    ) -> Result<()> {
        let id = &header.session_id;
        let key = header.idempotency.as_ref().map(|idempotency| &idempotency.key);
        self.write(|db| {
            forget(db, id)?;
            db.prepare_cached("INSERT INTO sessions (id, owner, name, place, key, words) VALUES (?, ?, ?, ?, ?, ?)")?
                .execute(params![
                    id.as_str(),
                    header.owner,
                    header.name.as_str(),
                    json(&header.workspace), key, search_text(header)
                ])?;
            record(db, id, summary, len, keys)
        })
    }

    pub fn update(
        &self,
        id: &SessionId,
        summary: &Arc<Summary>,
        len: u64,
        keys: &[KeyUse],
    ) -> Result<()> {
        let mut batch = self.batch.lock();
        if keys.is_empty() && batch.len() < BATCH && !self.sealed.load(Ordering::Relaxed) {
            batch.push((id.clone(), summary.clone(), len));
            return Ok(());
        }
        drop(batch);
        self.write(|db| record(db, id, summary, len, keys))
    }

    pub fn remove(&self, id: &SessionId) -> Result<()> {
        self.write(|db| forget(db, id))
    }

    pub fn set_unreadable(&self, files: &[Unreadable]) -> Result<()> {
        self.write(|db| {
            db.execute("DELETE FROM unreadable", [])?;
            files.iter().try_for_each(|Unreadable { file, reason }| {
                db.execute("INSERT INTO unreadable VALUES (?, ?)", [file, reason]).map(drop)
            })
        })
    }

    pub fn unreadable(&self) -> Result<Vec<Unreadable>> {
        self.rows("SELECT file, reason FROM unreadable LIMIT 20", [], |row| {
            Ok(Unreadable { file: row.get(0)?, reason: row.get(1)? })
        })
    }

    pub fn cached(&self, id: &SessionId) -> Result<Option<Cached>> {
        let sql = "SELECT summary, len FROM sessions WHERE id = ?";
        let read = |row: &Row| Ok(Cached { summary: from_json(row, 0)?, len: count(row, 1)? });
        Ok(self.rows(sql, [id.as_str()], read)?.pop())
    }

    pub fn lengths(&self) -> Result<HashMap<SessionId, u64>> {
        let read = |row: &Row| Ok((from_text(row, 0)?, count(row, 1)?));
        Ok(self.rows("SELECT id, len FROM sessions", [], read)?.into_iter().collect())
    }

    pub fn by_name(&self, owner: &str, name: &str) -> Result<Option<SessionId>> {
        let sql = "SELECT id FROM sessions WHERE owner = ? AND name = ? LIMIT 1";
        Ok(self.rows(sql, [owner, name], |row| from_text(row, 0))?.pop())
    }

    pub fn by_key(&self, owner: &str, key: &str) -> Result<Option<SessionId>> {
        let sql = "SELECT id FROM sessions WHERE owner = ? AND key = ? LIMIT 1";
        Ok(self.rows(sql, [owner, key], |row| from_text(row, 0))?.pop())
    }

    pub fn runnable(&self) -> Result<Vec<SessionId>> {
        self.rows("SELECT id FROM sessions WHERE runnable", [], |row| from_text(row, 0))
    }

    pub fn folders(&self) -> Result<Vec<PathBuf>> {
        let sql = "SELECT DISTINCT place ->> 'path' AS path FROM sessions WHERE path > ''";
        self.rows(sql, [], |row| row.get::<_, String>(0).map(PathBuf::from))
    }

    pub fn key_use(&self, id: &SessionId, key: &str) -> Result<Option<KeyUse>> {
        let sql = "SELECT fingerprint, seq FROM keys WHERE session = ? AND key = ?";
        let read = |row: &Row| {
            let idempotency = Idempotency { key: key.to_owned(), fingerprint: row.get(0)? };
            Ok(KeyUse { idempotency, seq: count(row, 1)? })
        };
        Ok(self.rows(sql, [id.as_str(), key], read)?.pop())
    }

    pub fn count(&self, filter: &Filter) -> Result<Vec<(PathBuf, Counts)>> {
        let (sql, texts) = filter.count_query("place");
        self.rows(&sql, params_from_iter(texts), |row| {
            let (total, needs_approval, running) = (count(row, 1)?, count(row, 2)?, count(row, 3)?);
            Ok((row.get::<_, String>(0)?.into(), Counts { total, needs_approval, running }))
        })
    }

    pub fn list(&self, filter: &Filter) -> Result<Vec<Listed>> {
        let (sql, (id, time, limit), texts) = filter.query();
        let fixed: [&dyn ToSql; 3] = [&id, &time, &limit];
        self.rows(
            &sql,
            params_from_iter(fixed.into_iter().chain(texts.iter().map(|text| text as &dyn ToSql))),
            |row| {
                Ok(Listed {
                    id: from_text(row, 0)?,
                    name: from_text(row, 1)?,
                    owner: row.get(2)?,
                    place: from_json(row, 3)?,
                    summary: from_json(row, 4)?,
                })
            },
        )
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut connection = self.connection.lock();
        // If the batch cannot be written, as on a full disk, a slightly stale answer is better than none.
        if !self.batch.lock().is_empty()
            && let Err(error) = self.commit(&mut connection, |_| Ok(()))
        {
            tracing::warn!(%error, "the index is behind the logs");
        }
        let mut statement = connection.prepare_cached(sql)?;
        Ok(statement.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    fn write(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        self.commit(&mut self.connection.lock(), change)
    }

    /// Writes the batch and then `change`, in one transaction. If that fails, the batch is kept for a retry.
    fn commit(
        &self,
        connection: &mut Connection,
        change: impl FnOnce(&Connection) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let batch = self.batch.lock().clone();
        let latest: HashMap<_, _> =
            batch.iter().map(|(id, summary, len)| (id, (summary, *len))).collect();
        let written = atomically(connection, |db| {
            latest
                .iter()
                .try_for_each(|(id, (summary, len))| record(db, id, summary, *len, &[]))?;
            change(db)
        });
        if written.is_ok() {
            self.batch.lock().drain(..batch.len());
        }
        written.map_err(Error::from).inspect_err(|error| {
            self.behind.store(true, Ordering::Relaxed);
            self.note_corruption(error);
        })
    }
}

/// Whether rebuilding the index would fix this error.
fn is_corruption(error: &Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
    let Error::Index(error) = error else { return false };
    matches!(error, FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..))
        || matches!(
            error.sqlite_error_code(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
        )
}

fn count(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

fn from_json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(&row.get::<_, String>(column)?).map_err(|error| bad_value(column, error))
}

fn from_text<T: TryFrom<String, Error = String>>(row: &Row, column: usize) -> rusqlite::Result<T> {
    T::try_from(row.get(column)?).map_err(|error| bad_value(column, error))
}

fn bad_value(
    column: usize,
    error: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
}
