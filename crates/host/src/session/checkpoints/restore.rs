//! Carrying out a rewind or an apply whose plan is in the log. Because the plan is logged first, the
//! next host can finish a restore that a crash has interrupted.

use tokio_util::sync::CancellationToken;
use wharfd_protocol::{Draft, Error, Event, Head, Purpose, Restoring, Result};
use wharfd_store::{Claim, Place};
use wharfd_workspace::{Checkpoint, ResetHead, Restore};

use super::failures::is_failure_to_store;
use super::{Chain, Checkpointer};
use crate::session::Work;

impl Checkpointer<'_> {
    /// Carries out the restore that the log has begun, if there is one, and logs how it went.
    pub async fn finish_restore(self, chain: &Chain) -> Result<()> {
        let session = self.session;
        let Some(Restoring { plan, purpose }) = session.summary().restoring.clone() else {
            return Ok(());
        };
        let folder = match (&purpose, &session.header.workspace) {
            (Purpose::Apply { .. }, Place::Clone { source, .. }) => Some(source.clone()),
            _ => None,
        };
        let changes_workspace = folder.is_none();
        let restore = Restore { plan: plan.clone(), folder };
        let restored = match purpose {
            Purpose::Rewind { head: Some(head), .. } => {
                Box::pin(self.restore_with_head(restore, *head)).await
            }
            _ => session
                .workspace
                .call(restore, &CancellationToken::new())
                .await
                .map_err(Error::from),
        };
        // After a failure, whatever still differs at the plan's paths is someone else's change.
        if changes_workspace && restored.is_ok() {
            self.warn_if_failed(self.take(chain, Checkpoint::Plan(plan), true).await);
            // As in `await_backlog`, the checkpoint must be logged before the entry that ends the work.
            let backlog = session.retry_while(is_failure_to_store, || self.log_backlog(chain));
            self.warn_if_failed(Box::pin(backlog).await);
        }
        let error = restored.as_ref().err().map(|error| error.message.clone());
        session.record(Draft::of_host(Event::RestoreFinished { error })).await?;
        restored
    }

    /// Puts back both `HEAD` and the files, or neither.
    async fn restore_with_head(self, restore: Restore, head: Head) -> Result<()> {
        let (session, uninterrupted) = (self.session, CancellationToken::new());
        let lineage =
            session.lineage().await?.ok_or_else(|| Error::bug("only a clone's HEAD is moved"))?;
        let before = session.head_in(&session.summary());
        let reset = |head| {
            session.workspace.call(ResetHead { lineage: lineage.clone(), head }, &uninterrupted)
        };
        reset(head).await?;
        let restored = session.workspace.call(restore, &uninterrupted).await;
        if let (Err(_), Some(before)) = (&restored, before) {
            self.warn_if_failed(reset(before).await.map_err(Error::from));
        }
        Ok(restored?)
    }

    /// Starts a task that finishes an interrupted restore, unless a host is already running it. The lock
    /// is taken before this returns, so that the restore comes before any other change to the files.
    pub(in crate::session) fn resume_restore(self) {
        if self.session.summary().restoring.is_some()
            && self.session.location.require_reachable().is_ok()
            && let Ok(chain) = self.state.chain.clone().try_lock_owned()
        {
            let session = self.session.clone();
            self.session.tasks.spawn(async move {
                if session.claim(Work::Restore).await? == Claim::NotOurs {
                    return Ok(());
                }
                let checkpoints = session.checkpoints();
                checkpoints.finish_restore(&*checkpoints.lock_for_restore(chain).await?).await
            });
        }
    }

    /// Waits for the restore that this host is running, if there is one.
    pub(in crate::session) async fn await_restore(self) {
        if self.session.summary().restoring.is_some() {
            drop(self.state.chain.lock().await);
        }
    }
}
