//! When a workspace is checkpointed, and whose each change is.
//!
//! A session's checkpoints form one chain. One is taken before and after each call with an effect,
//! so what changed during such a call is the session's own, and all else is someone else's.

mod failures;
mod history;
mod neighbours;
mod window;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_store::{Summary, TurnId};
use wharfd_workspace::{Checkpoint, ObjectName};

use self::failures::{Backlog, Taken};
pub(crate) use self::history::OwnChanges;
pub(crate) use self::neighbours::{Writes, Writing};
pub(crate) use self::window::Window;
use crate::Result;
use crate::session::Session;

/// Held while a checkpoint is taken, a file tool runs or files are restored.
#[derive(Default)]
pub(crate) struct Chain {
    /// Has one more owner for each call that is running a program.
    programs: Arc<()>,
    /// A turn that has left a program running, which may change files at any moment in it.
    pub restless_turn: Option<TurnId>,
    /// The last turn that has had a checkpoint of the whole workspace before an effect.
    begun_turn: Option<TurnId>,
}

/// What is known of a session's checkpoints without the lock on its chain.
#[derive(Default)]
pub(crate) struct Checkpointing {
    backlog: parking_lot::Mutex<Backlog>,
    /// Has one more owner for each call that is running a program, or is about to.
    announced: Arc<()>,
}

impl Session {
    /// The latest checkpoint.
    pub(crate) fn tree(&self) -> Option<ObjectName> {
        self.tree_in(&self.summary())
    }

    /// A clone has its base until it takes a checkpoint of its own.
    fn tree_in(&self, summary: &Summary) -> Option<ObjectName> {
        summary.tree.clone().or_else(|| self.header.workspace.base().map(str::to_owned))
    }

    /// Whether whatever changes in the workspace just now counts as the session's.
    fn is_changing_files(&self, chain: &Chain) -> bool {
        Arc::strong_count(&chain.programs) > 1
            || self.summary().open_turn().is_some_and(|turn| chain.restless_turn == Some(turn.id))
    }

    /// Takes a checkpoint, and logs it if anything has changed. The changes are the session's if
    /// `own` is set or one of its programs is running.
    pub(crate) async fn checkpoint(
        self: &Arc<Self>,
        chain: &Chain,
        scope: Checkpoint,
        own: bool,
    ) -> Result<ObjectName> {
        // Boxed, here and in the parts, or a turn's nested futures overflow a debug build's stack.
        Box::pin(self.checkpoint_as(chain, scope, own || self.is_changing_files(chain))).await
    }

    async fn checkpoint_as(
        self: &Arc<Self>,
        chain: &Chain,
        scope: Checkpoint,
        own: bool,
    ) -> Result<ObjectName> {
        if self.state.borrow().deleted {
            return Err(wharfd_store::Error::Gone.into());
        }
        let taken = match Box::pin(self.make_up_for_failures(chain)).await {
            Ok(()) => self.take(scope.clone(), own).await,
            Err(error) => Err(error),
        };
        match &taken {
            Ok(_) => self.note_success(),
            Err(error) => Box::pin(self.note_failure(chain, error, own.then_some(scope))).await,
        }
        taken
    }

    async fn take(self: &Arc<Self>, scope: Checkpoint, own: bool) -> Result<ObjectName> {
        let (latest, from) = (self.summary().tree.clone(), self.tree());
        let follows_effect = own || matches!(scope, Checkpoint::OfNeighbour { .. });
        let tree = self.workspace.call(scope, &CancellationToken::new()).await?;
        if from.as_ref() != Some(&tree) {
            let (tree, disputed) = (tree.clone(), Vec::new());
            let logged =
                self.log_checkpoint(Taken { latest, from, tree, own, due: None, disputed });
            logged.await.inspect_err(|error| {
                // No call runs while the store is down, so the next checkpoint does as well as this one.
                if !follows_effect && error.is_store_outage {
                    self.forget_unlogged_checkpoint();
                }
            })?;
        }
        Ok(tree)
    }

    /// For the checkpoints that go with other work, which is not stopped for want of one.
    fn or_warn<T>(&self, result: Result<T>) -> Option<T> {
        let session_id = &self.header.session_id;
        result.inspect_err(|error| tracing::warn!(%session_id, %error, "no checkpoint")).ok()
    }

    pub(crate) async fn checkpoint_between_calls(self: &Arc<Self>) {
        let cancel =
            self.driver.lock().as_ref().map(|turn| turn.cancel.clone()).unwrap_or_default();
        let taken = self.outlast_store(|| async {
            self.checkpoint(&*self.lock_chain_until(&cancel).await?, Checkpoint::Whole, false).await
        });
        self.or_warn(taken.await);
    }
}
