//! The host: what all calls share, and how it starts and stops.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wharfd_store::{Credentials, Store};

use crate::config::{ConfigError, Models, Roles};
use crate::quotas::Queues;
use crate::sessions::Sessions;
use crate::{Config, Home, Metrics, Result, Table};

pub struct Host {
    pub config: Config,
    pub table: Table,
    pub metrics: Metrics,
    pub roles: Roles,
    pub credentials: Credentials,
    pub(crate) queues: Queues,
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) sessions: Sessions,
    pub(crate) models: Models,
    pub(crate) client: wharfd_agent::Client,
    /// The turns and the calls with effects, which outlive the requests that began them.
    pub(crate) work: TaskTracker,
    /// Held while a clone's changes are merged into its source, which others may share.
    pub(crate) applying: tokio::sync::Mutex<()>,
    /// Set when draining begins: waits return, and turns pause at their next step.
    pub(crate) stopping: CancellationToken,
}

impl Host {
    /// The caller holds the lock on `home`.
    pub fn open(
        home: Home,
        mut config: Config,
        table: Table,
    ) -> std::result::Result<Arc<Self>, ConfigError> {
        config.check()?;
        config.resolve_peers()?;
        let (models, roles) = (Models::resolve(&config)?, Roles::resolve(&config)?);
        let store = Store::open(home.path()).map_err(|error| {
            ConfigError(format!("cannot open the sessions in {}: {error}", home.path().display()))
        })?;
        Ok(Arc::new(Self {
            config,
            table,
            metrics: Metrics::default(),
            roles,
            credentials: Credentials::open(home.path()),
            queues: Queues::default(),
            home,
            store,
            sessions: Sessions::default(),
            models,
            client: wharfd_agent::Client::default(),
            work: TaskTracker::new(),
            applying: Default::default(),
            stopping: CancellationToken::new(),
        }))
    }

    /// Carries on with the turns and restores that were running when the last host stopped.
    pub async fn resume_turns(self: &Arc<Self>) -> Result<()> {
        for id in self.with_store(Store::runnable).await? {
            match self.load(id.clone()).await {
                // No caller is to see a restore half done.
                Ok(session) if session.summary().restoring.is_some() => {
                    drop(session.chain.lock().await)
                }
                Ok(_) => {}
                Err(error) => tracing::warn!(session_id = %id, %error, "cannot resume a session"),
            }
        }
        self.clear_unfinished();
        Ok(())
    }

    /// Ends the waits, lets file operations finish and pauses the turns for the next host. Returns
    /// whether there are any for it to go on with. Commands and terminals run on.
    pub async fn drain(&self) -> bool {
        self.stopping.cancel();
        self.work.close();
        let time = Duration::from_secs(self.config.limits.drain_seconds.into());
        let drained = tokio::time::timeout(time, self.work.wait()).await.is_ok();
        let has_turns = self.store.runnable().is_ok_and(|turns| !turns.is_empty());
        if drained && let Err(error) = self.store.seal() {
            tracing::warn!(%error, "the next start will check the index against the logs");
        }
        has_turns
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// The default model's provider and name, for people.
    pub fn default_model(&self) -> Option<String> {
        let model = self.models.get(None).ok()?.first()?;
        Some(format!("{} ({})", model.id, model.provider.name()))
    }

    pub(crate) async fn with_store<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Store) -> wharfd_store::Result<T> + Send + 'static,
    ) -> Result<T> {
        let host = self.clone();
        Ok(tokio::task::spawn_blocking(move || work(&host.store)).await??)
    }
}
