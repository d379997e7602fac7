//! The registry of sessions. It loads a session on first use, and resumes its unfinished work.

use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore, broadcast};
use wharfd_protocol::{Code, Result, SessionId};
use wharfd_store::Place;

use super::checkpoints::SharedFolders;
use super::conversations::Conversations;
use super::list_version::ListVersion;
use super::loaded::Loaded;
use super::mirror::Mirror;
use super::state::SharedState;
use super::{KeyedLocks, Locations, Replication, Session, Storage, replication};
use crate::metrics::Metrics;
use crate::tasks::{Tasks, blocking};

const MAX_FIRST_CHECKPOINTS: usize = 2;
/// A receiver that falls further behind finds the rest in the store.
const MAX_ANNOUNCED: usize = 1024;

/// Starts a task for a session's open turn. Turns are a higher layer, so the registry is handed this.
type WakeTurn = Box<dyn Fn(&Arc<Session>) + Send + Sync>;

pub(crate) struct Sessions {
    pub storage: Storage,
    pub locations: Locations,
    pub replication: Arc<dyn Replication>,
    pub conversations: Conversations,
    pub loaded: Loaded,
    pub list_version: ListVersion,
    /// The sessions in which this host has just logged something that receivers are to be told of.
    pub unsent: broadcast::Sender<SessionId>,
    pub(super) shared_folders: SharedFolders,
    /// Limits how many first checkpoints are taken at once with no call waiting for them.
    pub(super) first_checkpoints: Arc<Semaphore>,
    /// Held while a session's log is opened, so that no log ever has two writers.
    opening: KeyedLocks<SessionId>,
    mirrors_logs: bool,
    wake_turn: WakeTurn,
    tasks: Tasks,
}

impl Sessions {
    pub fn new(
        storage: Storage,
        locations: Locations,
        mirrors_logs: bool,
        tasks: Tasks,
        metrics: &Metrics,
        wake_turn: WakeTurn,
    ) -> Self {
        Self {
            replication: replication::of(&storage),
            storage,
            locations,
            conversations: Conversations::default(),
            loaded: Loaded::new(metrics.sessions_loaded.clone()),
            unsent: broadcast::Sender::new(MAX_ANNOUNCED),
            list_version: ListVersion::default(),
            shared_folders: SharedFolders::default(),
            first_checkpoints: Arc::new(Semaphore::new(MAX_FIRST_CHECKPOINTS)),
            opening: KeyedLocks::default(),
            mirrors_logs,
            wake_turn,
            tasks,
        }
    }

    /// The id that `caller` means by an id, a name of their own or `owner/name`.
    pub async fn resolve(&self, caller: &str, wanted: &str) -> Result<Option<SessionId>> {
        let cached =
            || self.loaded.named(caller, wanted).filter(|_| self.replication.is_only_host());
        if let Some(id) = SessionId::parse(wanted).or_else(cached) {
            return Ok(Some(id));
        }
        let (caller, wanted) = (caller.to_owned(), wanted.to_owned());
        self.storage.run(move |store| store.resolve_name(&caller, &wanted)).await
    }

    /// The session, with every entry that any replica has acknowledged.
    pub async fn current(self: &Arc<Self>, id: SessionId) -> Result<Arc<Session>> {
        match self.loaded.get(&id) {
            Some(session) => self.refresh(&session).await.map(|()| session),
            None => self.load(id).await,
        }
    }

    /// Catches up with other replicas, one of which may have deleted the session.
    pub async fn refresh(&self, session: &Arc<Session>) -> Result<()> {
        self.replication.refresh(session).await.inspect_err(|error| {
            if error.code == Code::SessionNotFound {
                self.forget(session);
            }
        })
    }

    /// The session as this host last saw it. If it is not in memory, this loads and resumes it.
    pub async fn load(self: &Arc<Self>, id: SessionId) -> Result<Arc<Session>> {
        if let Some(session) = self.loaded.get(&id) {
            return Ok(session);
        }
        let (opening, registry) = (self.opening.lock(id.clone()).await, self.clone());
        blocking(move || {
            // The thread holds the lock, because it goes on if the caller leaves.
            let _opening = opening;
            if let Some(session) = registry.loaded.get(&id) {
                return Ok(session);
            }
            let session = Arc::new(registry.open(&id)?);
            registry.resume(&session);
            registry.loaded.insert(session.clone());
            Ok(session)
        })
        .await
    }

    fn open(&self, id: &SessionId) -> Result<Session> {
        let store = self.storage.store();
        let log = store.log(id)?;
        let header = log.header().clone();
        if let (Place::Folder { path }, false) = (&header.workspace, log.is_on_other_machine()) {
            self.storage.note_folder(path);
        }
        Ok(Session {
            workspace: self.locations.workspace(&header, store.secrets(id)?.env),
            location: self.locations.of(&header, log.is_on_other_machine()),
            replication: self.replication.clone(),
            header,
            state: SharedState::new(log.summary().clone()),
            turn_slot: Default::default(),
            peers: Default::default(),
            mirror: self.mirrors_logs.then(|| Mirror::new(log.size())),
            log: Arc::new(Mutex::new(log)),
            checkpoints: Default::default(),
            past_summaries: Default::default(),
            seen_files: Default::default(),
            setup: Default::default(),
            check_follower: Default::default(),
            unsent: self.unsent.clone(),
            list_version: self.list_version.clone(),
            tasks: self.tasks.clone(),
        })
    }

    /// Makes sure that the session's open turn has a task to run it, if the turn can go on.
    pub fn wake_turn(&self, session: &Arc<Session>) {
        (self.wake_turn)(session);
    }

    fn resume(&self, session: &Arc<Session>) {
        session.checkpoints().resume_restore();
        if session.summary().work.setup.is_some() {
            session.watch_setup();
        }
        session.watch_check();
        self.wake_turn(session);
    }

    /// Resumes the turns and restores that no live host is running.
    pub async fn resume_all(self: &Arc<Self>) -> Result<()> {
        for id in self.storage.run(|store| store.runnable()).await? {
            if self.loaded.get(&id).is_some_and(|it| it.turn_slot.current().is_some()) {
                continue;
            }
            match self.current(id.clone()).await {
                Ok(session) => {
                    self.resume(&session);
                    self.replication.await_resumed_restore(&session).await;
                }
                Err(error) => tracing::warn!(session_id = %id, %error, "cannot resume a session"),
            }
        }
        Ok(())
    }

    /// Drops a deleted session from memory, and wakes everyone who waits on it.
    pub(super) fn forget(&self, session: &Session) {
        self.loaded.remove(session);
        self.conversations.take(session);
        if let Place::Folder { .. } = session.header.workspace {
            self.storage.forget_folders();
        }
        session.state.mark_deleted();
        self.list_version.advance();
    }
}
