//! The SQLite cache of the logs: names, list order, summaries and idempotency keys.
//!
//! It is never synced. Only a seal, written at an orderly stop, says that it matches the logs.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, ToSql, params, params_from_iter};
use serde::de::DeserializeOwned;

use crate::Unreadable;
use crate::listing::words;
use crate::{Error, Filter, Header, Idempotency, KeyUse, Listed, Result, SessionId, Summary};

/// Raise it when the tables or `Summary` change: an index of another version is rebuilt.
const VERSION: i64 = 4;

const TABLES: &str = "
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, place TEXT NOT NULL, key TEXT,
        words TEXT NOT NULL, updated_at INTEGER, closed INTEGER, runnable INTEGER, busy INTEGER,
        waiting INTEGER, terminals INTEGER, len INTEGER, summary TEXT);
    CREATE INDEX by_name ON sessions (owner, name);
    CREATE INDEX by_key ON sessions (owner, key) WHERE key IS NOT NULL;
    CREATE INDEX by_owner ON sessions (owner, updated_at, id, closed);
    CREATE INDEX by_time ON sessions (updated_at, id, closed);
    CREATE INDEX by_busy ON sessions (owner, updated_at, id) WHERE busy;
    CREATE INDEX by_waiting ON sessions (updated_at, id) WHERE waiting;
    CREATE INDEX by_folder ON sessions (place ->> 'path');
    CREATE INDEX by_runnable ON sessions (id) WHERE runnable;
    CREATE TABLE keys (
        session TEXT, key TEXT, fingerprint TEXT NOT NULL, seq INTEGER NOT NULL,
        PRIMARY KEY (session, key)) WITHOUT ROWID;
    CREATE TABLE shares (session TEXT, principal TEXT, PRIMARY KEY (session, principal)) WITHOUT ROWID;
    CREATE INDEX by_principal ON shares (principal);
    CREATE TABLE unreadable (file TEXT PRIMARY KEY, reason TEXT NOT NULL);
    CREATE TABLE seal (stamp TEXT NOT NULL);";

/// A summary and the length of log that it covers.
pub(crate) struct Cached {
    pub summary: Summary,
    pub len: u64,
}

/// Appends are written to the index this many at a time, or before it is next asked anything. After a
/// crash the missing ones are read from the logs.
const BATCH: usize = 64;

pub(crate) struct Index {
    path: PathBuf,
    connection: Mutex<Connection>,
    /// For each append that has yet to be written, oldest first. It is locked after `connection`.
    batch: Mutex<Vec<(SessionId, Arc<Summary>, u64)>>,
    /// The next host will trust it as it is, so a late append may not wait in the batch.
    sealed: AtomicBool,
    /// A write has failed, so the index may not be sealed.
    behind: AtomicBool,
    /// Damage has been met, and no rebuild has finished since.
    corrupt: AtomicBool,
    /// Shared by appends and look-ups, and held alone for a rebuild.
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

    /// The answer to `query`, unless the index is corrupt or turns out to be.
    pub fn while_sound<T>(&self, query: impl FnOnce() -> Result<T>) -> Option<Result<T>> {
        let is_sound = || !self.corrupt.load(Ordering::Relaxed);
        let answer = is_sound().then(query)?;
        answer.as_ref().err().into_iter().for_each(|error| self.note(error));
        is_sound().then_some(answer)
    }

    /// It stays corrupt unless `fill` succeeds, so that a part is never taken for the whole.
    pub fn rebuild_if_corrupt(&self, fill: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.corrupt.load(Ordering::Relaxed) {
            tracing::warn!("the index is corrupt; rebuilding it from the logs");
            self.reset()?;
            fill()?;
            self.corrupt.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    fn note(&self, error: &Error) {
        self.corrupt.fetch_or(is_corruption(error), Ordering::Relaxed);
    }

    fn reset(&self) -> Result<()> {
        let mut connection = self.connection.lock();
        self.batch.lock().clear();
        // Closed first, or it would remove the new database's write-ahead log as its own.
        *connection = Connection::open_in_memory()?;
        *connection = create(&self.path)?;
        Ok(())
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
                    json(&header.workspace), key, words(header)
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
        // On a full disk the answer is a little old, which is better than none.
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

    /// Writes the batch and then `change`, as one. A batch that fails is kept for the next time.
    fn commit(
        &self,
        connection: &mut Connection,
        change: impl FnOnce(&Connection) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let batch = self.batch.lock().clone();
        let latest: HashMap<_, _> =
            batch.iter().map(|(id, summary, len)| (id, (summary, *len))).collect();
        let written = connection.transaction().and_then(|db| {
            latest
                .iter()
                .try_for_each(|(id, (summary, len))| record(&db, id, summary, *len, &[]))?;
            change(&db)?;
            db.commit()
        });
        if written.is_ok() {
            self.batch.lock().drain(..batch.len());
        }
        written.map_err(Error::from).inspect_err(|error| {
            self.behind.store(true, Ordering::Relaxed);
            self.note(error);
        })
    }
}

/// Whether rebuilding the index would cure it.
fn is_corruption(error: &Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
    let Error::Index(error) = error else { return false };
    matches!(error, FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..))
        || matches!(
            error.sqlite_error_code(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
        )
}

/// `None` if the database is not of this version.
fn connect(path: &Path) -> Result<Option<Connection>> {
    let connection = configured(path)?;
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok((version == VERSION).then_some(connection))
}

fn create(path: &Path) -> Result<Connection> {
    for suffix in ["-wal", "-shm", ""] {
        let mut file = path.as_os_str().to_owned();
        file.push(suffix);
        super::remove_if_present(file.as_ref())?;
    }
    let connection = configured(path)?;
    connection
        .execute_batch(&format!("BEGIN; {TABLES} PRAGMA user_version = {VERSION}; COMMIT"))?;
    Ok(connection)
}

fn configured(path: &Path) -> Result<Connection> {
    // It holds the arguments of pending approvals. SQLite gives its other files the same mode.
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
    let connection = Connection::open(path)?;
    connection.set_prepared_statement_cache_capacity(64);
    // One process uses it, and exclusive mode spares every query the file locks.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL",
    )?;
    Ok(connection)
}

fn record(
    db: &Connection,
    id: &SessionId,
    summary: &Summary,
    len: u64,
    keys: &[KeyUse],
) -> rusqlite::Result<()> {
    let sql = "UPDATE sessions SET updated_at = ?, closed = ?, runnable = ?, busy = ?,
        waiting = ?, terminals = ?, len = ?, summary = ? WHERE id = ?";
    db.prepare_cached(sql)?.execute(params![
        summary.updated_at.as_microsecond(),
        summary.closed,
        summary.needs_driver(),
        summary.open_turn().is_some(),
        summary.pending_approval().is_some(),
        summary.has_terminals,
        len as i64,
        json(summary),
        id.as_str(),
    ])?;
    db.prepare_cached("DELETE FROM shares WHERE session = ?")?.execute([id.as_str()])?;
    for principal in summary.shares.keys() {
        db.prepare_cached("INSERT INTO shares VALUES (?, ?)")?.execute([id.as_str(), principal])?;
    }
    for KeyUse { idempotency, seq } in keys {
        db.prepare_cached("INSERT OR IGNORE INTO keys VALUES (?, ?, ?, ?)")?.execute(params![
            id.as_str(),
            idempotency.key,
            idempotency.fingerprint,
            *seq as i64
        ])?;
    }
    Ok(())
}

fn forget(db: &Connection, id: &SessionId) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM sessions WHERE id = ?")?.execute([id.as_str()])?;
    db.prepare_cached("DELETE FROM shares WHERE session = ?")?.execute([id.as_str()])?;
    db.prepare_cached("DELETE FROM keys WHERE session = ?")?.execute([id.as_str()]).map(drop)
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it was read from JSON or written to a log as JSON")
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
