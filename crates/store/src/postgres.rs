//! The store in Postgres, which any number of hosts share.
//!
//! Start with the tables in `1.sql` to `3.sql`, and then `log`, which appends under a row lock. `lines`
//! writes a log's rows and `source` reads them. `replica` has this host's lease and notifications, and
//! `lock_rows` has the locks that other replicas can see. `database` is the connection pool, and
//! `connector`, `url`, `tls` and `verifier` turn a URL into a connection as libpq would.

mod connector;
mod credentials;
mod database;
mod lines;
mod lock_rows;
mod log;
mod replica;
mod source;
mod tls;
mod url;
mod verifier;

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;
use wharfd_protocol::SessionId;
use wharfd_protocol::tools::{Counts, Unreadable};

use self::database::{Database, Parameters};
use self::lines::Lines;
use self::replica::Replica;
use crate::error::{Error, Result};
use crate::header::{Header, Place};
use crate::home_id::home_id;
use crate::listing::{Filter, Listed, search_text};
use crate::log::Log;
use crate::reader::{Line, Reader};
use crate::replicas::{Notification, Replicas};
use crate::secrets::Secrets;
use crate::store::Store;
use crate::summary::Summary;

/// Each script migrates the tables to the next version. Never change one that has been released.
const MIGRATIONS: &[&str] = &[
    include_str!("postgres/1.sql"),
    include_str!("postgres/2.sql"),
    include_str!("postgres/3.sql"),
];
/// The lock may be held by another replica for as long as its migration takes.
const PREPARE: &str = "
    SET LOCAL lock_timeout = 0;
    SELECT pg_advisory_xact_lock(hashtext('wharf'));
    SET LOCAL lock_timeout TO DEFAULT;
    DO $$ BEGIN IF to_regnamespace('wharf') IS NULL THEN CREATE SCHEMA wharf; END IF; END $$;
    CREATE TABLE IF NOT EXISTS store AS
        SELECT 0 AS version, left(md5(gen_random_uuid()::text), 16) AS id";

pub(crate) struct Postgres {
    replica: Arc<Replica>,
    id: String,
}

impl Postgres {
    pub fn open(home: &Path, url: &str) -> Result<Self> {
        let database = Database::new(url)?;
        let mut migration = database.begin()?;
        migration.slow_script(PREPARE)?;
        let found = migration.rows("SELECT version, id FROM store", &[])?.remove(0);
        let (version, latest): (i32, _) = (found.get(0), MIGRATIONS.len());
        let missing = MIGRATIONS.get(version as usize..).ok_or_else(|| {
            Error::Database(format!(
                "its tables are of version {version} and this Wharf knows up to {latest}: upgrade Wharf"
            ))
        })?;
        missing.iter().try_for_each(|sql| migration.slow_script(sql))?;
        migration.script(&format!("UPDATE store SET version = {latest}"))?;
        migration.end("COMMIT")?;
        Ok(Self { replica: Replica::new(database, home_id(home)?)?, id: found.get(1) })
    }

    fn rows(&self, sql: &str, parameters: Parameters) -> Result<Vec<Row>> {
        self.replica.database.rows(sql, parameters)
    }

    fn ids(&self, sql: &str, parameters: Parameters) -> Result<Vec<SessionId>> {
        Ok(self
            .rows(sql, parameters)?
            .iter()
            .filter_map(|row| SessionId::parse(row.get(0)))
            .collect())
    }
}

impl Store for Postgres {
    fn id(&self) -> Result<String> {
        Ok(self.id.clone())
    }

    fn create(
        &self,
        header: &Header,
        secrets: &Secrets,
        entries: Option<&mut Reader>,
    ) -> Result<()> {
        let (id, place) = (&header.session_id, &header.workspace);
        let home = place.template().is_none().then_some(&self.replica.home);
        let folder = if let Place::Folder { path } = place { path.to_str() } else { None };
        let key = header.idempotency.as_ref().map(|it| it.key.as_bytes());
        let mut transaction = self.replica.database.begin()?;
        transaction.rows(
            "INSERT INTO sessions (id, owner, name, place, home, folder, key, words, secrets)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            &[
                &id.as_str(),
                &header.owner,
                &header.name.as_str(),
                &json(place),
                &home,
                &folder,
                &key,
                &search_text(header),
                &json(secrets),
            ],
        )?;
        let (mut summary, mut lines) = (Summary::new(header), Lines::new(id, 0));
        lines.push(0, format!("{}\n", json(header)).into(), None);
        if let Some(entries) = entries {
            for line in entries.stored()?.split(b'\n') {
                let mut line = line?;
                line.push(b'\n');
                let entry = summary.apply_line(Line::parse(&line, 0));
                lines.push(summary.last_seq, line, entry.as_deref());
                lines.insert_if_many(&mut transaction)?;
            }
        }
        lines.finish(&mut transaction, &summary, &self.replica)?;
        transaction.end("COMMIT")
    }

    fn log(&self, id: &SessionId) -> Result<Log> {
        log::open(&self.replica, id)
    }

    fn has(&self, id: &SessionId) -> bool {
        !self
            .ids("SELECT id FROM sessions WHERE id = $1", &[&id.as_str()])
            .is_ok_and(|ids| ids.is_empty())
    }

    fn secrets(&self, id: &SessionId) -> Result<Secrets> {
        let found = self.rows("SELECT secrets FROM sessions WHERE id = $1", &[&id.as_str()])?;
        from_json(found.first().ok_or(Error::Gone)?, "secrets")
    }

    fn set_secrets(&self, id: &SessionId, secrets: &Secrets) -> Result<()> {
        self.rows("UPDATE sessions SET secrets = $2 WHERE id = $1", &[&id.as_str(), &json(secrets)])
            .map(drop)
    }

    fn delete(&self, id: &SessionId) -> Result<()> {
        let changed = self.replica.message(&Notification::Changed(id.clone()));
        self.rows(
            "DELETE FROM sessions WHERE id = $1 RETURNING pg_notify('wharf', $2)",
            &[&id.as_str(), &changed],
        )
        .map(drop)
    }

    fn by_name(&self, owner: &str, name: &str) -> Result<Option<SessionId>> {
        Ok(self
            .ids(
                "SELECT id FROM sessions WHERE owner = $1 AND name = $2",
                &[&without_nul(owner), &without_nul(name)],
            )?
            .pop())
    }

    fn by_key(&self, owner: &str, key: &str) -> Result<Option<SessionId>> {
        Ok(self
            .ids(
                "SELECT id FROM sessions WHERE owner = $1 AND key = $2",
                &[&owner, &key.as_bytes()],
            )?
            .pop())
    }

    fn runnable(&self) -> Result<Vec<SessionId>> {
        self.ids(
            "SELECT id FROM sessions WHERE driver IS NOT NULL
             AND (driver = $1 OR coalesce(home, $2) = $2 AND driver NOT IN (SELECT id FROM living))",
            &[&self.replica.id, &self.replica.home],
        )
    }

    fn folders(&self) -> Result<Vec<PathBuf>> {
        let sql = "SELECT DISTINCT folder FROM sessions WHERE home = $1 AND folder IS NOT NULL";
        Ok(self
            .rows(sql, &[&self.replica.home])?
            .iter()
            .map(|row| row.get::<_, &str>(0).into())
            .collect())
    }

    fn list(&self, filter: &Filter) -> Result<Vec<Listed>> {
        let (sql, (id, time, limit), texts) = filter.query();
        let texts: Vec<_> = texts.iter().map(|text| without_nul(text)).collect();
        let mut parameters: Vec<&(dyn ToSql + Sync)> = vec![&id, &time, &limit];
        parameters.extend(texts.iter().map(|text| text as &(dyn ToSql + Sync)));
        let listed = |row: &Row| {
            Ok(Listed {
                id: row.get::<_, String>("id").try_into().map_err(Error::Unreadable)?,
                name: row.get::<_, String>("name").try_into().map_err(Error::Unreadable)?,
                owner: row.get("owner"),
                place: from_json(row, "place")?,
                summary: from_json(row, "summary")?,
            })
        };
        self.rows(&sql.replace('?', "$"), &parameters)?.iter().map(listed).collect()
    }

    fn count(&self, filter: &Filter) -> Result<Vec<(PathBuf, Counts)>> {
        let (sql, texts) = filter.count_query("place::json");
        let texts: Vec<_> = texts.iter().map(|text| without_nul(text)).collect();
        let parameters = Vec::from_iter(texts.iter().map(|text| text as &(dyn ToSql + Sync)));
        let counted = |row: &Row| {
            let [total, needs_approval, running] = [1, 2, 3].map(|at| row.get::<_, i64>(at) as u64);
            (row.get::<_, &str>(0).into(), Counts { total, needs_approval, running })
        };
        Ok(self.rows(&sql.replace('?', "$"), &parameters)?.iter().map(counted).collect())
    }

    fn unreadable(&self) -> Result<Vec<Unreadable>> {
        Ok(Vec::new())
    }

    fn close(&self) -> Result<()> {
        self.replica.leave()
    }

    fn replicas(&self) -> Option<&dyn Replicas> {
        Some(&*self.replica)
    }
}

/// Makes text safe to search for. Postgres refuses a NUL in text, so it is replaced with another
/// control character. No name contains either, so the search finds nothing.
fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{1}")
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).to_string()
}

fn from_json<T: DeserializeOwned>(row: &Row, column: &str) -> Result<T> {
    serde_json::from_str(row.get(column))
        .map_err(|_| Error::Unreadable(format!("its {column} is damaged")))
}
