//! The lock on a session's files and checkpoints. It is a mutex within this host, plus a lock row in the
//! store if other replicas can reach the workspace.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::{Code, Error, Result};
use wharfd_store::ReplicaLock;

use super::{Chain, Checkpointer};
use crate::tasks::{shutting_down, turn_cancelled};

/// How long a wait goes on after a cancel or a stop, so that ordinary contention loses no checkpoint.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// How long to leave the lock free for the replica that takes over a restore.
const RESTORE_POLL: Duration = Duration::from_secs(1);

pub(crate) struct LockedChain {
    chain: OwnedMutexGuard<Chain>,
    replica_lock: Option<ReplicaLock>,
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

impl Checkpointer<'_> {
    pub async fn lock(self) -> Result<LockedChain> {
        self.lock_until(&CancellationToken::new()).await
    }

    /// For a turn. A wait that has a timeout also ends soon after `cancel` is set.
    pub(super) async fn lock_until(self, cancel: &CancellationToken) -> Result<LockedChain> {
        self.with_timeout(cancel, self.lock_after_restore()).await
    }

    /// For the host that resumes an unfinished restore, which every other caller waits for.
    pub(super) async fn lock_for_restore(
        self,
        chain: OwnedMutexGuard<Chain>,
    ) -> Result<LockedChain> {
        self.with_timeout(&CancellationToken::new(), self.lock_among_replicas(chain)).await
    }

    async fn with_timeout(
        self,
        cancel: &CancellationToken,
        locking: impl Future<Output = Result<LockedChain>>,
    ) -> Result<LockedChain> {
        let Some(timeout) = self.session.location.lock_timeout() else { return locking.await };
        tokio::select! {
            biased;
            locked = locking => locked,
            () = grace_period_after(self.session.tasks.stopping()) => Err(shutting_down()),
            () = grace_period_after(cancel.cancelled()) => Err(turn_cancelled()),
            () = tokio::time::sleep(timeout) => Err(self.timed_out(timeout)),
        }
    }

    fn timed_out(self, timeout: Duration) -> Error {
        let who = if self.session.summary().restoring.is_some() {
            "A rewind that has not finished"
        } else if self.session.replication.shares_files(self.session) {
            "Another call, on this replica or another,"
        } else {
            "Another call"
        };
        Code::Unavailable.because(format!(
            "{who} still holds the lock on this session's files after {} s (kube.lock_seconds). \
             Call again later.",
            timeout.as_secs()
        ))
    }

    async fn lock_after_restore(self) -> Result<LockedChain> {
        loop {
            let chain = self.state.chain.clone().lock_owned().await;
            let locked = self.lock_among_replicas(chain).await?;
            if locked.replica_lock.is_none() || self.session.summary().restoring.is_none() {
                return Ok(locked);
            }
            // A replica has died during a restore. The one that takes over must get the lock first.
            drop(locked);
            let finished = self.session.state.wait_until(|it| it.summary.restoring.is_none());
            let _ = tokio::time::timeout(RESTORE_POLL, finished).await;
        }
    }

    async fn lock_among_replicas(self, chain: OwnedMutexGuard<Chain>) -> Result<LockedChain> {
        let replica_lock = self.session.replication.lock_files(self.session).await?;
        Ok(LockedChain { chain, replica_lock })
    }
}

async fn grace_period_after(event: impl Future<Output = ()>) {
    event.await;
    tokio::time::sleep(GRACE_PERIOD).await;
}
