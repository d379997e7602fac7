//! The host: what all calls share, and how it starts and stops.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wharfd_store::{Credentials, Store};

use crate::checkpoints::Writes;
use crate::config::ConfigError;
use crate::quotas::Queues;
use crate::sessions::Sessions;
use crate::turn::Recent;
use crate::{Cluster, Code, Config, Home, Metrics, Result, Table};

pub struct Host {
    pub config: Config,
    pub table: Table,
    pub metrics: Metrics,
    pub credentials: Arc<dyn Credentials>,
    pub(crate) queues: Queues,
    pub(crate) home: Home,
    pub(crate) store: Arc<dyn Store>,
    /// With the id of the store, by which it knows this host's pods.
    pub(crate) cluster: Option<(Arc<dyn Cluster>, String)>,
    pub(crate) store_outage: Outage,
    pub(crate) cluster_outage: Outage,
    pub(crate) sessions: Sessions,
    pub(crate) recent: Recent,
    pub(crate) client: wharfd_agent::ModelClient,
    /// The turns and the calls with effects, which outlive the requests that began them.
    pub(crate) work: TaskTracker,
    /// Held while a clone's changes are merged into its source, which others may share.
    pub(crate) applying: tokio::sync::Mutex<()>,
    pub(crate) writes: Writes,
    /// Set when draining begins: waits return, and turns pause at their next step.
    pub(crate) stopping: CancellationToken,
}

/// Whether the store, or the cluster, failed to answer when it was last asked.
#[derive(Default)]
pub(crate) struct Outage(AtomicBool);

impl Outage {
    /// `/readyz` tells no cause, so the host's log gets it, once.
    pub fn note(&self, of: &str, answer: Result<()>) {
        match (self.0.swap(answer.is_err(), Ordering::Relaxed), answer) {
            (false, Err(error)) => tracing::warn!(%error, "{of} does not answer"),
            (true, Ok(())) => tracing::info!("{of} answers again"),
            _ => {}
        }
    }

    fn lasts(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Opens the Postgres database at `url`, or else the home's files, whose lock the caller must hold.
pub fn open_store(
    home: &Home,
    url: Option<&str>,
) -> std::result::Result<wharfd_store::Opened, ConfigError> {
    wharfd_store::open(home.path(), url).map_err(|error| {
        ConfigError(match url {
            Some(_) => format!(
                "cannot use Postgres: {error}. Check the store's URL; its sslmode, sslrootcert, \
                 sslcert and sslkey set up TLS"
            ),
            None => format!("cannot open the sessions in {}: {error}", home.path().display()),
        })
    })
}

impl Host {
    /// The caller holds the lock on `home`.
    pub fn open(
        home: Home,
        config: Config,
        table: Table,
        cluster: Option<Arc<dyn Cluster>>,
    ) -> std::result::Result<Arc<Self>, ConfigError> {
        crate::check_sandbox(config.sandbox, config.network)?;
        home.make_private_folders().map_err(|error| {
            ConfigError(format!("cannot write in {}: {error}", home.path().display()))
        })?;
        let (store, credentials) = open_store(&home, config.store.as_deref())?;
        let cluster = cluster.map(|cluster| store.id().map(|id| (cluster, id))).transpose();
        let cluster =
            cluster.map_err(|error| ConfigError(format!("cannot read the store's id: {error}")))?;
        Ok(Arc::new(Self {
            config,
            table,
            metrics: Metrics::default(),
            credentials,
            cluster,
            store_outage: Outage::default(),
            cluster_outage: Outage::default(),
            queues: Queues::default(),
            home,
            store,
            sessions: Sessions::default(),
            recent: Recent::default(),
            client: wharfd_agent::ModelClient::default(),
            work: TaskTracker::new(),
            applying: Default::default(),
            writes: Writes::default(),
            stopping: CancellationToken::new(),
        }))
    }

    /// Carries on with the turns and restores that were running when the last host stopped, and
    /// starts what goes on beside the calls.
    pub async fn start(self: &Arc<Self>) -> Result<()> {
        let news = self
            .with_store(|store| store.replicas().map(|others| others.join()).transpose())
            .await?;
        self.resume_all().await?;
        self.clear_unfinished();
        let until_stop =
            |work| drop(tokio::spawn(self.stopping.clone().run_until_cancelled_owned(work)));
        news.into_iter().for_each(|news| until_stop(self.clone().attend_replicas(news).boxed()));
        until_stop(self.clone().tend_cluster().boxed());
        Ok(())
    }

    /// Fails while the host drains, or its store or cluster does not answer. It tells no more, as
    /// anyone may ask.
    pub fn check_ready(&self) -> Result<()> {
        let faults = [
            (self.is_stopping(), "The host is shutting down."),
            (self.store_outage.lasts(), "The store does not answer."),
            (self.cluster_outage.lasts(), "The cluster does not answer."),
        ];
        faults
            .iter()
            .find(|(holds, _)| *holds)
            .map_or(Ok(()), |(_, why)| Err(Code::Unavailable.because(*why)))
    }

    /// Ends the waits, lets file operations finish and pauses the turns for the next host. Returns
    /// whether there are any for it to go on with. Commands and terminals run on.
    pub async fn drain(&self) -> bool {
        self.stopping.cancel();
        self.work.close();
        let time = Duration::from_secs(self.config.limits.drain_seconds.into());
        let drained = tokio::time::timeout(time, self.work.wait()).await.is_ok();
        let has_turns = self.store.runnable().is_ok_and(|turns| !turns.is_empty());
        if drained && let Err(error) = self.store.close() {
            tracing::warn!(%error, "the store was not closed in good order");
        }
        has_turns
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// The default model's provider and name, for people.
    pub fn default_model(&self) -> Option<String> {
        let model = self.config.models.get(None).ok()?.first()?;
        Some(format!("{} ({})", model.id, model.provider.name()))
    }

    pub(crate) async fn with_store<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&dyn Store) -> wharfd_store::Result<T> + Send + 'static,
    ) -> Result<T> {
        let host = self.clone();
        Ok(tokio::task::spawn_blocking(move || work(&*host.store))
            .await
            .map_err(crate::Error::bug)??)
    }
}
