//! The host: it builds the parts, holds them, and starts and stops them.

mod health;
mod notify;
mod pods;
mod replicas;

use std::sync::{Arc, Weak};
use std::time::Duration;

use wharfd_config::{Config, ConfigError, Home};
use wharfd_protocol::{Object, Output, Result};
use wharfd_store::Credentials;

pub use self::health::Health;
use crate::call::{Progress, Services, Table, dispatch};
use crate::metrics::Metrics;
use crate::policy::{Policy, Principal};
use crate::session::{
    Cluster, Locations, Pods, Session, Sessions, Storage, check_sandbox, open_store,
};
use crate::tasks::Tasks;
use crate::tools::Transcripts;
use crate::turn::TurnRunner;

pub struct Host {
    pub config: Arc<Config>,
    pub table: Arc<Table>,
    pub policy: Arc<Policy>,
    pub credentials: Arc<dyn Credentials>,
    pub transcripts: Transcripts,
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    turns: Arc<TurnRunner>,
}

impl Host {
    /// The caller must hold the lock on `home`.
    pub fn open(
        home: Home,
        config: Config,
        table: Table,
        cluster: Option<Arc<dyn Cluster>>,
    ) -> std::result::Result<Arc<Self>, ConfigError> {
        check_sandbox(config.sandbox, config.network)?;
        home.make_private_folders().map_err(|error| {
            ConfigError(format!("cannot write in {}: {error}", home.path().display()))
        })?;
        let (store, credentials) = open_store(&home, config.store.as_deref())?;
        let pods = match cluster {
            None => Pods::Unavailable,
            Some(cluster) => {
                let unreadable =
                    |error| ConfigError(format!("cannot read the store's id: {error}"));
                Pods::In { cluster, store_id: store.id().map_err(unreadable)? }
            }
        };
        let turns = build(
            home,
            config.into(),
            table.into(),
            Storage::new(store),
            credentials.clone(),
            pods,
        );
        let services = &turns.services;
        Ok(Arc::new(Self {
            config: services.config.clone(),
            table: services.table.clone(),
            policy: services.policy.clone(),
            credentials,
            transcripts: Transcripts::new(services.clone()),
            metrics: services.metrics.clone(),
            health: Arc::new(Health::new(services.tasks.clone())),
            turns,
        }))
    }

    /// Resumes the turns and restores that the last host left unfinished, and starts the background work.
    /// `local_url` is where this host listens.
    pub async fn start(&self, local_url: &str) -> Result<()> {
        let Services { sessions, tasks, .. } = &*self.turns.services;
        let notifications = sessions.replication.join().await?;
        sessions.resume_all().await?;
        sessions.clear_unfinished();
        if let Some(notifications) = notifications {
            let health = self.health.clone();
            tasks.spawn_background(replicas::watch(sessions.clone(), health, notifications));
        }
        let base_url = self.config.public_url.as_ref().map_or(local_url, |url| url.as_str());
        for position in 0..self.config.notify.len() {
            let (services, base_url) =
                (self.turns.services.clone(), base_url.trim_end_matches('/'));
            let announced = sessions.unsent.subscribe();
            tasks.spawn_background(notify::serve(services, position, base_url.into(), announced));
        }
        tasks.spawn_background(pods::collect(self.turns.services.clone(), self.health.clone()));
        Ok(())
    }

    /// Calls a tool. Dropping the future ends the call's waits, but work that has begun goes on.
    pub async fn call(
        &self,
        principal: &Principal,
        tool: &str,
        arguments: Object,
        progress: Option<Progress>,
    ) -> Result<Output> {
        dispatch::direct(&self.turns.services, principal, tool, arguments, progress).await
    }

    /// Ends the waits, lets file operations finish and pauses the turns. Commands and terminals keep
    /// running. Returns whether the next host has turns to resume.
    pub async fn drain(&self) -> bool {
        let Services { sessions, tasks, .. } = &*self.turns.services;
        let timeout = Duration::from_secs(self.config.limits.drain_seconds.into());
        let (is_drained, store) = (tasks.drain(timeout).await, sessions.storage.store());
        let has_turns = store.runnable().is_ok_and(|turns| !turns.is_empty());
        if is_drained && let Err(error) = store.close() {
            tracing::warn!(%error, "the store was not closed cleanly");
        }
        has_turns
    }
}

/// Builds the layers from the bottom up. The registry must be able to wake the turn of a session that it
/// loads, so it is given a weak reference to the runner above it.
fn build(
    home: Home,
    config: Arc<Config>,
    table: Arc<Table>,
    storage: Storage,
    credentials: Arc<dyn Credentials>,
    pods: Pods,
) -> Arc<TurnRunner> {
    Arc::new_cyclic(|runner: &Weak<TurnRunner>| {
        let runner = runner.clone();
        let wake_turn = Box::new(move |session: &Arc<Session>| {
            if let Some(runner) = runner.upgrade() {
                runner.wake(session);
            }
        });
        let (tasks, metrics) = (Tasks::default(), Arc::new(Metrics::default()));
        let locations = Locations::new(config.clone(), home, storage.clone(), pods);
        let sessions = Sessions::new(
            storage,
            locations,
            config.mirror_log,
            tasks.clone(),
            &metrics,
            wake_turn,
        );
        let sessions = Arc::new(sessions);
        let policy = Arc::new(Policy::new(config.clone(), sessions.clone()));
        let creation_locks = Default::default();
        let services = Services {
            config,
            table,
            sessions,
            policy,
            credentials,
            metrics,
            tasks,
            creation_locks,
        };
        TurnRunner::new(Arc::new(services))
    })
}
