//! Everything that differs between a host that has its store to itself and one replica among several.

mod replicated;

use std::convert::Infallible;
use std::future::{pending, ready};
use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::mpsc::Receiver;
use wharfd_protocol::{Result, TurnId};
use wharfd_store::{Claim, Notification, ReplicaLock, Transaction};

use self::replicated::Replicated;
use super::{Session, Storage};

pub(crate) trait Replication: Send + Sync {
    /// Announces this host to the other replicas, and returns their notifications if there can be any.
    fn join(&self) -> BoxFuture<'_, Result<Option<Receiver<Notification>>>>;

    /// False if another host can take over a turn, or delete a session and give its name to a new one.
    fn is_only_host(&self) -> bool;

    /// Catches up with what other replicas have appended.
    fn refresh<'a>(&'a self, session: &'a Arc<Session>) -> BoxFuture<'a, Result<()>>;

    /// Makes this host the one that runs `work`, unless it has ended or another replica is running it.
    fn claim<'a>(&'a self, session: &'a Arc<Session>, work: Work) -> BoxFuture<'a, Result<Claim>>;

    /// Whether other replicas can work in the session's workspace too.
    fn shares_files(&self, session: &Session) -> bool;

    /// Locks the session's files against other replicas. `None` if no other can reach them.
    fn lock_files<'a>(
        &'a self,
        session: &'a Arc<Session>,
    ) -> BoxFuture<'a, Result<Option<ReplicaLock>>>;

    /// Waits until no other replica is running the direct call that has this intent.
    fn await_call<'a>(
        &'a self,
        session: &'a Arc<Session>,
        intent: u64,
    ) -> BoxFuture<'a, Result<()>>;

    /// Waits for a restore that has just been resumed, if callers could otherwise see it half done.
    fn await_resumed_restore<'a>(&'a self, session: &'a Arc<Session>) -> BoxFuture<'a, ()>;

    /// Sends the session's partial reply to the other replicas, for as long as the future is polled.
    fn publish_live_text<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, Infallible>;
}

/// Work that only one host may do for a session at a time.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    Turn(TurnId),
    Restore,
}

impl Work {
    fn claim(self, log: Transaction) -> Result<Claim> {
        match self {
            Self::Turn(id) if log.summary().open_turn().is_none_or(|turn| turn.id != id) => {
                Ok(Claim::NotOurs)
            }
            Self::Turn(_) | Self::Restore => Ok(log.claim()?),
        }
    }
}

pub(super) fn of(storage: &Storage) -> Arc<dyn Replication> {
    match storage.store().replicas() {
        Some(_) => Arc::new(Replicated { storage: storage.clone() }),
        None => Arc::new(SingleHost),
    }
}

struct SingleHost;

impl Replication for SingleHost {
    fn join(&self) -> BoxFuture<'_, Result<Option<Receiver<Notification>>>> {
        Box::pin(ready(Ok(None)))
    }

    fn is_only_host(&self) -> bool {
        true
    }

    fn refresh<'a>(&'a self, _: &'a Arc<Session>) -> BoxFuture<'a, Result<()>> {
        Box::pin(ready(Ok(())))
    }

    /// The claim is only in memory, so it needs no blocking thread.
    fn claim<'a>(&'a self, session: &'a Arc<Session>, work: Work) -> BoxFuture<'a, Result<Claim>> {
        Box::pin(async move { work.claim(session.log.lock().await.begin()?) })
    }

    fn shares_files(&self, _: &Session) -> bool {
        false
    }

    fn lock_files<'a>(&'a self, _: &'a Arc<Session>) -> BoxFuture<'a, Result<Option<ReplicaLock>>> {
        Box::pin(ready(Ok(None)))
    }

    fn await_call<'a>(&'a self, _: &'a Arc<Session>, _: u64) -> BoxFuture<'a, Result<()>> {
        Box::pin(ready(Ok(())))
    }

    /// A single host resumes restores only as it starts, so it finishes them before it serves anyone.
    fn await_resumed_restore<'a>(&'a self, session: &'a Arc<Session>) -> BoxFuture<'a, ()> {
        Box::pin(session.checkpoints().await_restore())
    }

    fn publish_live_text<'a>(&'a self, _: &'a Session) -> BoxFuture<'a, Infallible> {
        Box::pin(pending())
    }
}
