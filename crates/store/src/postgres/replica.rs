//! This host as one of the replicas that share the database: its lease and its notifications.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinHandle;
use tokio_postgres::AsyncMessage;

use super::database::Database;
use super::lock_rows::LockRows;
use crate::error::{Error, Result};
use crate::replicas::{LiveText, Notification, Replicas};

/// The times come from the database, so the replicas' clocks need not agree.
const RENEW: &str = "
    WITH old AS (DELETE FROM replicas WHERE id <> $1 AND expires_at < now() - interval '1 day')
    INSERT INTO replicas VALUES ($1, now() + interval '8 seconds')
    ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at";
/// A home has one host at a time, so its earlier hosts are dead, and nobody need wait for their leases.
const END_EARLIER_LEASES: &str =
    "DELETE FROM replicas WHERE id <> $1 AND starts_with(id, $2 || '-')";
const RENEW_EVERY: Duration = Duration::from_secs(1);
/// A connection that takes longer to answer is dropped, early enough for a new one to renew the lease.
const TIMEOUT: Duration = Duration::from_secs(4);
const MOST_UNREAD: usize = 4096;

pub(super) struct Replica {
    pub database: Arc<Database>,
    /// A new id is made each time the host starts.
    pub id: String,
    /// The id of this host's home.
    pub home: String,
    pub lock_rows: Arc<LockRows>,
    /// The task that renews the lease and listens for notifications.
    lease_task: Mutex<Option<JoinHandle<()>>>,
}

impl Replica {
    pub fn new(database: Arc<Database>, home: String) -> Result<Arc<Self>> {
        let id = format!("{home}-{:016x}", fastrand::u64(..));
        let lock_rows = LockRows::start(database.clone(), &id)?;
        Ok(Arc::new(Self { database, id, home, lock_rows, lease_task: Mutex::default() }))
    }

    /// The payload of a notification. It names its sender, so that the sender can ignore it.
    pub fn message(&self, notification: &Notification) -> String {
        super::json(&(&self.id, notification))
    }

    /// Gives up the lease, so that other replicas can take over at once.
    pub fn leave(&self) -> Result<()> {
        if let Some(lease_task) = self.lease_task.lock().take() {
            lease_task.abort();
        }
        self.database.rows("DELETE FROM replicas WHERE id = $1", &[&self.id]).map(drop)
    }
}

impl Replicas for Replica {
    fn join(&self) -> Result<Receiver<Notification>> {
        self.database.rows(END_EARLIER_LEASES, &[&self.id, &self.home])?;
        self.database.rows(RENEW, &[&self.id])?;
        let (database, id, (sender, receiver)) =
            (self.database.clone(), self.id.clone(), mpsc::channel(MOST_UNREAD));
        let task = self.database.runtime.spawn(async move {
            while !sender.is_closed() {
                let Err(error) = renew_and_listen(&database, &id, &sender).await;
                tracing::warn!(%error, "Postgres does not answer");
                tokio::time::sleep(RENEW_EVERY).await;
            }
        });
        // An earlier call's task would otherwise keep renewing the lease after `leave`.
        if let Some(earlier) = self.lease_task.lock().replace(task) {
            earlier.abort();
        }
        Ok(receiver)
    }

    fn publish(&self, text: &LiveText) -> Result<()> {
        self.database
            .rows(
                "SELECT pg_notify('wharf', $1)",
                &[&self.message(&Notification::LiveText(text.clone()))],
            )
            .map(drop)
    }
}

/// Renews the lease and listens on one connection, so a successful renewal also shows that
/// listening works.
async fn renew_and_listen(
    database: &Database,
    own: &str,
    sender: &Sender<Notification>,
) -> Result<std::convert::Infallible> {
    let timeout = TIMEOUT.saturating_add(database.connector.failover_time());
    let (client, mut connection) = within(timeout, database.connector.open()).await?;
    let has_gap = AtomicBool::new(true);
    let listen = async {
        let mut messages = stream::poll_fn(|context| connection.poll_message(context));
        while let Some(message) = messages.next().await {
            if let AsyncMessage::Notification(message) = message?
                && let Ok((from, received)) =
                    serde_json::from_str::<(String, Notification)>(message.payload())
                && from != own
                && sender.try_send(received).is_err()
            {
                has_gap.store(true, Ordering::Relaxed);
            }
        }
        Err(Error::Unavailable("the connection was closed".into()))
    };
    let renew = async {
        within(TIMEOUT, client.batch_execute("LISTEN wharf")).await?;
        loop {
            within(TIMEOUT, client.execute(RENEW, &[&own])).await?;
            if has_gap.load(Ordering::Relaxed) && sender.try_send(Notification::Gap).is_ok() {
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
    timeout: Duration,
    work: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    Ok(tokio::time::timeout(timeout, work)
        .await
        .map_err(|_| Error::Unavailable("it timed out".into()))??)
}
