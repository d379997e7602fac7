//! The lock on a session's chain of checkpoints: a mutex within this host and, for a session in a
//! pod that other replicas serve too, a row in the store.
//!
//! A local session's lock is held only by this host's own file work, so its wait needs no limit. A
//! pod's may be held by a replica or a worker that is stuck, so that wait is bounded.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use wharfd_store::ReplicaLock;

use crate::checkpoints::Chain;
use crate::session::Session;
use crate::{Code, Error, Result};

/// How often a replica asks for a lock that another holds.
const ASK_EVERY: Duration = Duration::from_millis(20);
/// How long a wait goes on after a cancel or a stop, so that ordinary contention costs no checkpoint.
const GRACE: Duration = Duration::from_secs(2);

/// A session's chain, which no other call on any replica has.
pub(crate) struct LockedChain {
    chain: OwnedMutexGuard<Chain>,
    _among_replicas: Option<ReplicaLock>,
}

impl Deref for LockedChain {
    type Target = Chain;

    fn deref(&self) -> &Chain {
        &self.chain
    }
}

impl DerefMut for LockedChain {
    fn deref_mut(&mut self) -> &mut Chain {
        &mut self.chain
    }
}

impl Session {
    pub(crate) async fn lock_chain(self: &Arc<Self>) -> Result<LockedChain> {
        self.lock_chain_until(&CancellationToken::new()).await
    }

    /// For a turn, which stops waiting soon after `cancel` is set.
    pub(crate) async fn lock_chain_until(
        self: &Arc<Self>,
        cancel: &CancellationToken,
    ) -> Result<LockedChain> {
        self.bounded(cancel, self.lock_after_restore()).await
    }

    /// For the host that takes over an unfinished restore, which every other caller waits for.
    pub(crate) async fn lock_among_replicas(
        self: &Arc<Self>,
        chain: OwnedMutexGuard<Chain>,
    ) -> Result<LockedChain> {
        self.bounded(&CancellationToken::new(), self.lock_row(chain)).await
    }

    async fn bounded(
        &self,
        cancel: &CancellationToken,
        locking: impl Future<Output = Result<LockedChain>>,
    ) -> Result<LockedChain> {
        if self.header.workspace.template().is_none() {
            return locking.await;
        }
        let grace_after = async |token: &CancellationToken| {
            token.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        let seconds = self.workspace.settings().limits.lock_seconds;
        tokio::select! {
            biased;
            locked = locking => locked,
            () = grace_after(&self.stopping) => Err(crate::error::stopping()),
            () = grace_after(cancel) => Err(Code::Unavailable.because("The turn was cancelled.")),
            () = tokio::time::sleep(Duration::from_secs(seconds.into())) => Err(self.still_locked()),
        }
    }

    fn still_locked(&self) -> Error {
        let holder = match self.summary().restoring {
            Some(_) => "A rewind that has not finished",
            None if self.is_contended => "Another call, on this replica or another,",
            None => "Another call",
        };
        Code::Unavailable.because(format!(
            "{holder} still holds the lock on this session's files after {} s (kube.lock_seconds). \
             Call again later.",
            self.workspace.settings().limits.lock_seconds
        ))
    }

    async fn lock_after_restore(self: &Arc<Self>) -> Result<LockedChain> {
        loop {
            let chain = self.lock_row(self.chain.clone().lock_owned().await).await?;
            if !self.is_contended || self.summary().restoring.is_none() {
                return Ok(chain);
            }
            // A replica has died in a restore. The one that takes it over must get the lock first.
            drop(chain);
            let mut state = self.state.subscribe();
            let finished = state.wait_for(|state| state.summary.restoring.is_none());
            let _ = tokio::time::timeout(Duration::from_secs(1), finished).await;
        }
    }

    /// Polls, because an expired lease sends no notification.
    async fn lock_row(self: &Arc<Self>, chain: OwnedMutexGuard<Chain>) -> Result<LockedChain> {
        let mut hold = None;
        while self.is_contended && hold.is_none() {
            hold = self.with_log(|log| Ok(log.lock_files()?)).await?;
            if hold.is_none() {
                tokio::time::sleep(ASK_EVERY).await;
            }
        }
        Ok(LockedChain { chain, _among_replicas: hold })
    }
}
