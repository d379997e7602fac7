//! This process among those that share the database: its lease, and the news that they exchange.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinHandle;
use tokio_postgres::AsyncMessage;

use super::database::Database;
use super::holds::Holds;
use crate::{Error, News, Replicas, Result, Spoken};

/// Times are the database's, so the replicas' clocks do not matter.
const RENEW: &str = "
    WITH old AS (DELETE FROM replicas WHERE id <> $1 AND expires_at < now() - interval '1 day')
    INSERT INTO replicas VALUES ($1, now() + interval '8 seconds')
    ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at";
const RENEW_EVERY: Duration = Duration::from_secs(1);
/// A connection that takes longer is given up, in time for the next to save the lease.
const PATIENCE: Duration = Duration::from_secs(4);
const MOST_UNREAD: usize = 4096;

pub(super) struct Replica {
    pub database: Arc<Database>,
    /// New at each start.
    pub id: String,
    pub home: String,
    pub holds: Arc<Holds>,
    attending: Mutex<Option<JoinHandle<()>>>,
}

impl Replica {
    pub fn new(database: Arc<Database>, home: String) -> Result<Arc<Self>> {
        let id = format!("{home}-{:016x}", fastrand::u64(..));
        let holds = Holds::start(database.clone(), &id)?;
        Ok(Arc::new(Self { database, id, home, holds, attending: Mutex::default() }))
    }

    pub fn message(&self, news: &News) -> String {
        super::json(&(&self.id, news))
    }

    /// Gives up the lease, so that others take over at once.
    pub fn leave(&self) -> Result<()> {
        if let Some(attending) = self.attending.lock().take() {
            attending.abort();
        }
        self.database.rows("DELETE FROM replicas WHERE id = $1", &[&self.id]).map(drop)
    }
}

impl Replicas for Replica {
    fn join(&self) -> Result<Receiver<News>> {
        self.database.rows(RENEW, &[&self.id])?;
        let (database, id, (sender, receiver)) =
            (self.database.clone(), self.id.clone(), mpsc::channel(MOST_UNREAD));
        *self.attending.lock() = Some(self.database.runtime.spawn(async move {
            while !sender.is_closed() {
                let Err(error) = attend(&database, &id, &sender).await;
                tracing::warn!(%error, "Postgres does not answer");
                tokio::time::sleep(RENEW_EVERY).await;
            }
        }));
        Ok(receiver)
    }

    fn tell(&self, speech: &Spoken) -> Result<()> {
        self.database
            .rows("SELECT pg_notify('wharf', $1)", &[&self.message(&News::Spoken(speech.clone()))])
            .map(drop)
    }
}

/// Renews the lease and listens on one connection, so the one shows that the other works.
async fn attend(
    database: &Database,
    own: &str,
    news: &Sender<News>,
) -> Result<std::convert::Infallible> {
    let patience = PATIENCE.saturating_add(database.connector.failover_time());
    let (client, mut connection) = within(patience, database.connector.open()).await?;
    let has_gap = AtomicBool::new(true);
    let listen = async {
        let mut messages = stream::poll_fn(|context| connection.poll_message(context));
        while let Some(message) = messages.next().await {
            if let AsyncMessage::Notification(note) = message?
                && let Ok((from, heard)) = serde_json::from_str::<(String, News)>(note.payload())
                && from != own
                && news.try_send(heard).is_err()
            {
                has_gap.store(true, Ordering::Relaxed);
            }
        }
        Err(Error::Unavailable("the connection was closed".into()))
    };
    let renew = async {
        within(PATIENCE, client.batch_execute("LISTEN wharf")).await?;
        loop {
            within(PATIENCE, client.execute(RENEW, &[&own])).await?;
            if has_gap.load(Ordering::Relaxed) && news.try_send(News::Gap).is_ok() {
                has_gap.store(false, Ordering::Relaxed);
            }
            tokio::time::sleep(RENEW_EVERY).await;
        }
    };
    tokio::select! {
        ended = listen => ended,
        ended = renew => ended,
    }
}

async fn within<T>(
    patience: Duration,
    work: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    Ok(tokio::time::timeout(patience, work)
        .await
        .map_err(|_| Error::Unavailable("it timed out".into()))??)
}
