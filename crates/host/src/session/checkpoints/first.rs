//! A session's first checkpoint, which reads every file and so may take a while.
//!
//! The workspace begins to prepare it when the session is opened. The first call that needs a checkpoint
//! then finds the files stored and watched, and logs the workspace as it is at that moment.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use wharfd_protocol::Result;
use wharfd_store::Place;
use wharfd_workspace::{Checkpoint, ObjectName, Operation, PrepareCheckpoint};

use super::Checkpointer;
use crate::session::state::SharedState;
use crate::session::{Session, Sessions};

/// A shorter wait is not worth reporting.
const NOTICEABLE: Duration = Duration::from_millis(250);

impl Sessions {
    /// A clone has its first checkpoint already, and a scratch workspace is empty.
    pub(in crate::session) fn begin_first_checkpoint(&self, session: &Arc<Session>) {
        let has_files =
            matches!(session.header.workspace, Place::Folder { .. } | Place::Pod { .. });
        if !has_files || session.is_read_only() {
            return;
        }
        // A session that waits for a permit must not stay in memory for that.
        let (permits, waiting) = (self.first_checkpoints.clone(), Arc::downgrade(session));
        session.tasks.spawn_background(async move {
            let _permit = permits.acquire().await;
            let Some(session) = waiting.upgrade() else { return };
            let (checkpoints, abandoned) =
                (session.checkpoints(), &session.checkpoints.first_abandoned);
            // If the lock is taken, a call has come first.
            let Ok(_chain) = checkpoints.state.chain.try_lock() else { return };
            if checkpoints.latest().is_none() && !abandoned.is_cancelled() {
                // A call that needs a checkpoint reports the failure, if there still is one then.
                let _ = checkpoints.showing_first(PrepareCheckpoint, abandoned).await;
            }
        });
    }
}

impl Checkpointer<'_> {
    /// Has the workspace take a checkpoint.
    pub(super) async fn scan(self, scope: Checkpoint) -> Result<ObjectName> {
        let uninterrupted = CancellationToken::new();
        match self.latest() {
            Some(_) => Ok(self.session.workspace.call(scope, &uninterrupted).await?),
            None => Box::pin(self.showing_first(scope, &uninterrupted)).await,
        }
    }

    async fn showing_first<O: Operation>(
        self,
        request: O,
        interrupt: &CancellationToken,
    ) -> Result<O::Output> {
        let mut scan = std::pin::pin!(self.session.workspace.call(request, interrupt));
        if let Ok(scanned) = tokio::time::timeout(NOTICEABLE, &mut scan).await {
            return Ok(scanned?);
        }
        let _shown = Shown::in_state(&self.session.state);
        Ok(scan.await?)
    }

    /// Stops a first checkpoint that no call has asked for.
    pub fn abandon_first(self) {
        self.state.first_abandoned.cancel();
    }
}

/// Shows waiting calls that the first checkpoint is being taken, until it is dropped.
struct Shown<'a>(&'a SharedState);

impl<'a> Shown<'a> {
    fn in_state(state: &'a SharedState) -> Self {
        state.set_taking_first_checkpoint(true);
        Self(state)
    }
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        self.0.set_taking_first_checkpoint(false);
    }
}
