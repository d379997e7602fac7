//! The index's database file and tables, and the statements that write one session's rows.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rusqlite::{Connection, params};
use wharfd_protocol::SessionId;

use crate::error::Result;
use crate::listing::{repository_of, title_words};
use crate::medium::KeyUse;
use crate::summary::Summary;

/// Increase this when the tables or `Summary` change. An index of another version is rebuilt.
const VERSION: i64 = 8;

const TABLES: &str = "
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, place TEXT NOT NULL, key TEXT,
        words TEXT NOT NULL, updated_at INTEGER, closed INTEGER DEFAULT 0, runnable INTEGER,
        busy INTEGER DEFAULT 0, waiting INTEGER DEFAULT 0, terminals INTEGER, len INTEGER, summary TEXT);
    CREATE INDEX by_name ON sessions (owner, name);
    CREATE INDEX by_key ON sessions (owner, key) WHERE key IS NOT NULL;
    CREATE INDEX by_owner ON sessions (owner, updated_at, id, closed);
    CREATE INDEX by_time ON sessions (updated_at, id, closed);
    CREATE INDEX by_busy ON sessions (updated_at, id) WHERE busy;
    CREATE INDEX by_owners_busy ON sessions (owner, updated_at, id) WHERE busy;
    CREATE INDEX by_waiting ON sessions (updated_at, id) WHERE waiting;
    CREATE INDEX by_owners_waiting ON sessions (owner, updated_at, id) WHERE waiting;
    CREATE INDEX by_folder ON sessions (place ->> 'path');
    CREATE INDEX by_runnable ON sessions (id) WHERE runnable;
    CREATE TABLE tallies (
        owner TEXT, repository TEXT, closed INTEGER, sessions INTEGER NOT NULL,
        PRIMARY KEY (owner, repository, closed)) WITHOUT ROWID;
    CREATE TABLE keys (
        session TEXT, key TEXT, fingerprint TEXT NOT NULL, seq INTEGER NOT NULL,
        PRIMARY KEY (session, key)) WITHOUT ROWID;
    CREATE TABLE shares (session TEXT, principal TEXT, PRIMARY KEY (session, principal)) WITHOUT ROWID;
    CREATE INDEX by_principal ON shares (principal);
    CREATE TABLE unreadable (file TEXT PRIMARY KEY, reason TEXT NOT NULL);
    CREATE TABLE seal (stamp TEXT NOT NULL);";

/// The triggers that keep `tallies` in step with `sessions`.
fn tally_triggers() -> String {
    let key = |row: &str| {
        let repository = repository_of(&format!("{row}.place"));
        format!("{row}.owner, {repository}, {row}.closed")
    };
    let add = format!(
        "INSERT INTO tallies VALUES ({}, 1) ON CONFLICT DO UPDATE SET sessions = sessions + 1;",
        key("new")
    );
    let is_old = format!("(owner, repository, closed) = ({})", key("old"));
    let subtract = format!(
        "DELETE FROM tallies WHERE {is_old} AND sessions = 1;
         UPDATE tallies SET sessions = sessions - 1 WHERE {is_old};"
    );
    format!(
        "CREATE TRIGGER added AFTER INSERT ON sessions BEGIN {add} END;
         CREATE TRIGGER removed AFTER DELETE ON sessions BEGIN {subtract} END;
         CREATE TRIGGER changed AFTER UPDATE ON sessions WHEN old.closed != new.closed
         BEGIN {subtract} {add} END;"
    )
}

/// Opens the database. Returns `None` if it has another version.
pub(super) fn connect(path: &Path) -> Result<Option<Connection>> {
    let connection = configured(path)?;
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok((version == VERSION).then_some(connection))
}

/// Replaces the database with an empty one.
pub(super) fn create(path: &Path) -> Result<Connection> {
    for suffix in ["-wal", "-shm", ""] {
        let mut file = path.as_os_str().to_owned();
        file.push(suffix);
        crate::files::remove_if_present(file.as_ref())?;
    }
    let connection = configured(path)?;
    let triggers = tally_triggers();
    connection.execute_batch(&format!(
        "BEGIN; {TABLES} {triggers} PRAGMA user_version = {VERSION}; COMMIT"
    ))?;
    Ok(connection)
}

fn configured(path: &Path) -> Result<Connection> {
    // The file is private because it holds the arguments of pending approvals. SQLite gives its
    // other files the same mode.
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
    let connection = Connection::open(path)?;
    connection.set_prepared_statement_cache_capacity(64);
    // Only one process uses the index, and in exclusive mode a query takes no file locks.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL",
    )?;
    // A statement with a trigger keeps a journal of its own, which would otherwise be a file.
    connection.pragma_update(None, "temp_store", "MEMORY")?;
    Ok(connection)
}

/// Makes a change whole or not at all. If it is part of an open transaction, a failure rolls all of that back.
pub(super) fn atomically(
    db: &mut Connection,
    change: impl FnOnce(&Connection) -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    if !db.is_autocommit() {
        return change(db).inspect_err(|_| drop(db.execute_batch("ROLLBACK")));
    }
    let transaction = db.transaction()?;
    change(&transaction)?;
    transaction.commit()
}

/// Writes a session's summary, length and shares, and adds these idempotency keys.
pub(super) fn record(
    db: &Connection,
    id: &SessionId,
    summary: &Summary,
    len: u64,
    keys: &[KeyUse],
) -> rusqlite::Result<()> {
    let sql = "UPDATE sessions SET updated_at = ?1, closed = ?2, runnable = ?3, busy = ?4,
        waiting = ?5, terminals = ?6, len = ?7, summary = ?8,
        words = CASE WHEN instr(words, ?9) THEN words ELSE words || ?9 END WHERE id = ?10";
    db.prepare_cached(sql)?.execute(params![
        summary.updated_at.as_microsecond(),
        summary.closed,
        summary.needs_driver(),
        summary.open_turn().is_some(),
        summary.pending_approval().is_some(),
        summary.has_terminals,
        len as i64,
        json(summary),
        title_words(summary),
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

pub(super) fn forget(db: &Connection, id: &SessionId) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM sessions WHERE id = ?")?.execute([id.as_str()])?;
    db.prepare_cached("DELETE FROM shares WHERE session = ?")?.execute([id.as_str()])?;
    db.prepare_cached("DELETE FROM keys WHERE session = ?")?.execute([id.as_str()]).map(drop)
}

pub(super) fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value)
        .expect("the value was read from JSON or has been written to a log as JSON")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::listing::{Filter, Having, Whose};

    #[test]
    fn the_active_sessions_are_found_without_reading_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let db = create(&folder.path().join("index.db")).unwrap();
        let plan = |sql: &str| {
            let mut explain = db.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
            let steps = explain.raw_query().mapped(|row| row.get::<_, String>(3));
            steps.map(|step| step.unwrap() + "\n").collect::<String>()
        };
        for whose in [Whose::Everyone, Whose::OwnedBy("a".into()), Whose::SeenBy("a".into())] {
            let all = Filter::new(whose, 1);
            let counting = plan(&all.count_query("place").0);
            assert!(counting.contains("busy") && !counting.contains("by_time"), "{counting}");
            for (having, index) in [(Having::OpenTurn, "busy"), (Having::Approval, "waiting")] {
                let listing = plan(&Filter { having: Some(having), ..all.clone() }.query().0);
                assert!(listing.contains(index) && !listing.contains("by_time"), "{listing}");
            }
        }
    }
}
