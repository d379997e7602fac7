//! A pool of connections to Postgres, with a blocking API over the async driver.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, ManagerConfig, Object, Pool, PoolError};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Config, Row};

use super::connector::Connector;
use crate::error::{Error, Result};

const CONNECTIONS: usize = 16;
/// How long to wait for a connection, and for each statement.
const TIMEOUT: Duration = Duration::from_secs(15);
/// How long to wait for a script that may read every session.
const SLOW_TIMEOUT: Duration = Duration::from_secs(3600);

pub(super) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(super) struct Database {
    pub connector: Connector,
    /// It runs on its own thread, so that the lease is renewed however busy the host is.
    pub runtime: Handle,
    pool: Pool,
    /// Dropping this ends the runtime's thread.
    _ends_runtime: oneshot::Sender<()>,
}

/// A connection from the pool. If it is dropped after a failure or during a transaction, it is closed
/// instead of being returned to the pool.
pub(super) struct Connection {
    database: Arc<Database>,
    client: Option<Object>,
    has_failed: bool,
    in_transaction: bool,
}

impl Database {
    pub fn new(url: &str) -> Result<Arc<Self>> {
        let connector = Connector::new(url).map_err(Error::InvalidUrl)?;
        let manager =
            Manager::from_connect(Config::new(), connector.clone(), ManagerConfig::default());
        let pool = Pool::builder(manager).max_size(CONNECTIONS).build();
        let pool = pool.map_err(|error| Error::Database(error.to_string()))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (handle, (ends, ended)) = (runtime.handle().clone(), oneshot::channel());
        std::thread::Builder::new()
            .name("postgres".into())
            .spawn(move || runtime.block_on(ended))?;
        Ok(Arc::new(Self { connector, runtime: handle, pool, _ends_runtime: ends }))
    }

    pub fn connection(self: &Arc<Self>) -> Result<Connection> {
        let timeout = TIMEOUT.saturating_add(self.connector.failover_time());
        let client = self.wait(timeout, self.pool.get())?.map_err(|error| match error {
            PoolError::Backend(error) => Error::Unavailable(causes(&error)),
            error => Error::Unavailable(error.to_string()),
        })?;
        Ok(Connection {
            database: self.clone(),
            client: Some(client),
            has_failed: false,
            in_transaction: false,
        })
    }

    pub fn begin(self: &Arc<Self>) -> Result<Connection> {
        let mut connection = self.connection()?;
        connection.script("BEGIN ISOLATION LEVEL READ COMMITTED")?;
        connection.in_transaction = true;
        Ok(connection)
    }

    pub fn rows(self: &Arc<Self>, sql: &str, parameters: Parameters) -> Result<Vec<Row>> {
        self.connection()?.rows(sql, parameters)
    }

    fn wait<T>(&self, timeout: Duration, work: impl Future<Output = T>) -> Result<T> {
        let _inside = self.runtime.enter();
        futures::executor::block_on(tokio::task::unconstrained(tokio::time::timeout(timeout, work)))
            .map_err(|_| Error::Unavailable(format!("no answer in {} s", timeout.as_secs())))
    }
}

impl Connection {
    pub fn rows(&mut self, sql: &str, parameters: Parameters) -> Result<Vec<Row>> {
        self.run(TIMEOUT, async |client| {
            client.query(&client.prepare_cached(sql).await?, parameters).await
        })
    }

    pub fn script(&mut self, sql: &str) -> Result<()> {
        self.run(TIMEOUT, async |client| client.batch_execute(sql).await)
    }

    pub fn slow_script(&mut self, sql: &str) -> Result<()> {
        self.run(SLOW_TIMEOUT, async |client| client.batch_execute(sql).await)
    }

    /// Ends the transaction with `COMMIT` or `ROLLBACK`.
    pub fn end(&mut self, sql: &str) -> Result<()> {
        self.script(sql)?;
        self.in_transaction = false;
        Ok(())
    }

    fn run<T>(
        &mut self,
        timeout: Duration,
        work: impl AsyncFnOnce(&Object) -> std::result::Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let client = self.client.as_ref().expect("only `drop` takes the client");
        let done = self.database.wait(timeout, work(client)).and_then(|done| Ok(done?));
        self.has_failed |= done.is_err();
        done
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.has_failed || self.in_transaction {
            drop(self.client.take().map(Object::take));
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else { return Self::Unavailable(causes(&error)) };
        let (code, message) = (refusal.code(), refusal.message().to_owned());
        match refusal.constraint() {
            Some("one_name") => Self::NameTaken,
            Some("one_key") => {
                Self::Unavailable("another replica is serving this idempotency key".into())
            }
            _ if *code == SqlState::FOREIGN_KEY_VIOLATION => Self::Gone,
            _ if *code == SqlState::LOCK_NOT_AVAILABLE => Self::Locked,
            // The SQLSTATE classes for connection failures, invalid transaction states, rollbacks and shutdowns.
            _ if ["08", "25", "40", "57"].contains(&&code.code()[..2]) => {
                Self::Unavailable(message)
            }
            _ => Self::Database(message),
        }
    }
}

/// The error's message, followed by the messages of its sources.
pub(super) fn causes(error: &dyn std::error::Error) -> String {
    error.source().map_or(error.to_string(), |cause| format!("{error}: {}", causes(cause)))
}
