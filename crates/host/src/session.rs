//! A session in memory, and the registry that loads, creates and deletes sessions.
//!
//! Two differences between sessions are each decided once, when a session is loaded: where its
//! workspace is (`location`), and whether other hosts share its store (`replication`).

mod check;
mod checkpoints;
mod conversations;
mod keyed_locks;
mod lifecycle;
mod lineage;
mod list_version;
mod loaded;
mod location;
mod log;
mod mirror;
mod past_summaries;
mod peers;
mod recording;
mod registry;
mod replication;
mod seen_files;
mod setup;
mod state;
mod storage;
mod turn_slot;

use std::sync::Arc;

use tokio::sync::{Mutex, broadcast};
use wharfd_protocol::{ApprovalMode, Result, SessionId};
use wharfd_store::{Claim, Header, Log, Summary};
use wharfd_workspace::Workspace;

pub(crate) use self::check::Checker;
use self::checkpoints::CheckpointState;
pub(crate) use self::checkpoints::{Chain, Checkpointer, FolderLock, OwnChanges, Window};
pub(crate) use self::keyed_locks::{KeyGuard, KeyedLocks};
pub(crate) use self::lifecycle::Creation;
use self::list_version::ListVersion;
pub use self::location::{Cluster, Templates, check_sandbox, why_no_sandbox};
pub(crate) use self::location::{
    Location, Locations, Pods, resources, sandbox_status, why_no_namespaces,
};
use self::mirror::Mirror;
use self::past_summaries::PastSummaries;
use self::peers::Peers;
pub(crate) use self::recording::STORAGE_RETRY;
pub(crate) use self::registry::Sessions;
pub(crate) use self::replication::{Replication, Work};
pub(crate) use self::seen_files::SeenFiles;
use self::state::SharedState;
pub(crate) use self::state::{PartialReply, State};
pub(crate) use self::storage::Storage;
pub use self::storage::open_store;
pub(crate) use self::turn_slot::TurnHandle;
use self::turn_slot::TurnSlot;
use crate::tasks::Tasks;

pub(crate) struct Session {
    pub header: Arc<Header>,
    pub workspace: Arc<Workspace>,
    pub location: Arc<dyn Location>,
    pub replication: Arc<dyn Replication>,
    pub state: SharedState,
    pub turn_slot: TurnSlot,
    pub peers: Peers,
    log: Arc<Mutex<Log>>,
    /// Set if the config has `mirror_log`.
    mirror: Option<Mirror>,
    checkpoints: CheckpointState,
    past_summaries: Arc<PastSummaries>,
    seen_files: parking_lot::Mutex<Arc<SeenFiles>>,
    /// Held by whoever is starting the set-up, or waiting to log its end.
    setup: Arc<Mutex<()>>,
    /// Held by the task that follows a caller's check.
    check_follower: Arc<Mutex<()>>,
    /// Gets the session's id when this host has logged something that receivers are to be told of.
    unsent: broadcast::Sender<SessionId>,
    list_version: ListVersion,
    tasks: Tasks,
}

impl Session {
    pub fn id(&self) -> &SessionId {
        &self.header.session_id
    }

    /// The state that the log's entries add up to.
    pub fn summary(&self) -> Arc<Summary> {
        self.state.now().summary.clone()
    }

    pub fn checkpoints(self: &Arc<Self>) -> Checkpointer<'_> {
        Checkpointer::of(self)
    }

    pub fn approval_mode(&self) -> ApprovalMode {
        self.header.approval.unwrap_or_else(|| self.location.default_approval())
    }

    pub fn is_read_only(&self) -> bool {
        self.approval_mode() == ApprovalMode::ReadOnly
    }

    /// The sandbox for one of this session's programs. Fails if one is required and unavailable.
    pub async fn sandbox(&self) -> Result<Option<wharfd_workspace::Sandbox>> {
        self.location.sandbox(&self.header.owner, self.is_read_only()).await
    }

    /// Makes this host the one that runs the session's turn or restore, unless another replica is.
    pub async fn claim(self: &Arc<Self>, work: Work) -> Result<Claim> {
        self.replication.claim(self, work).await
    }

    /// The files that the agent has seen in its present conversation. This reads no more of the log than
    /// the turn itself does.
    pub async fn seen_in_context(&self) -> Result<Arc<SeenFiles>> {
        let first = self.summary().context.first().map_or(1, |span| *span.start());
        self.seen_from(first).await
    }

    /// The files that the agent has seen, according to the log from the entry numbered `first` on.
    pub async fn seen_from(&self, first: u64) -> Result<Arc<SeenFiles>> {
        self.retry_during_outage(|| self.read_seen_files(first)).await
    }

    async fn read_seen_files(&self, first: u64) -> Result<Arc<SeenFiles>> {
        let mut seen = std::mem::take(&mut *self.seen_files.lock());
        let read = self.read_from(seen.first_unread(first), move |log| {
            Arc::make_mut(&mut seen).catch_up(log, first).map(|()| seen)
        });
        let seen = read.await?;
        *self.seen_files.lock() = seen.clone();
        Ok(seen)
    }
}
