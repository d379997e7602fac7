//! When a workspace is checkpointed, and whose each change is.
//!
//! A session's checkpoints form one chain. A checkpoint is taken before and after each call that has an
//! effect (`window`). What changed in between is the session's own, and every other change is someone
//! else's. The workspace crate does the scanning and storing.

mod checked;
mod failures;
mod first;
mod folder_queue;
mod history;
mod lock;
mod restore;
mod shared_folders;
mod standing;
mod unrecorded;
mod warnings;
mod window;

use std::sync::Arc;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::{Result, TurnId};
use wharfd_store::Summary;
use wharfd_workspace::{Checkpoint, ObjectName, Operation, Rescan};

use self::failures::{Backlog, Taken};
pub(crate) use self::history::OwnChanges;
pub(crate) use self::shared_folders::FolderLock;
pub(super) use self::shared_folders::SharedFolders;
use self::unrecorded::Others;
pub(crate) use self::window::Window;
use super::Session;

/// Takes, logs and reads back the checkpoints of one session.
#[derive(Clone, Copy)]
pub(crate) struct Checkpointer<'a> {
    session: &'a Arc<Session>,
    state: &'a CheckpointState,
}

#[derive(Default)]
pub(super) struct CheckpointState {
    chain: Arc<Mutex<Chain>>,
    backlog: parking_lot::Mutex<Backlog>,
    /// Other people's changes that a failed checkpoint did not record. A whole checkpoint clears it.
    others: parking_lot::Mutex<Option<Others>>,
    /// Cloned by each call that is running a program or is about to. It is read without the lock.
    announced_programs: Arc<()>,
    /// The last answer of `own_changes`, which each page of a diff asks for again. Its key is the range,
    /// and the length of the log then.
    last_read: parking_lot::Mutex<Option<([u64; 3], OwnChanges)>>,
    /// Stops the preparation of the first checkpoint, when the session is closed or about to be pruned.
    first_abandoned: CancellationToken,
}

/// The locked state of a session's chain of checkpoints. The lock is held while a checkpoint is taken, a
/// file tool runs or files are restored. A function that takes `&Chain` requires that lock.
#[derive(Default)]
pub(crate) struct Chain {
    /// Cloned by each call that is running a program.
    running_programs: Arc<()>,
    /// A turn during which files may change at any moment, as when it has left a program running.
    turn_with_program: Option<TurnId>,
    /// The last turn that had a checkpoint of the whole workspace before an effect.
    scanned_turn: Option<TurnId>,
}

impl<'a> Checkpointer<'a> {
    pub(super) fn of(session: &'a Arc<Session>) -> Self {
        Self { session, state: &session.checkpoints }
    }

    pub fn latest(self) -> Option<ObjectName> {
        self.latest_in(&self.session.summary())
    }

    /// A clone's latest checkpoint is its base until it takes one of its own.
    fn latest_in(self, summary: &Summary) -> Option<ObjectName> {
        summary.tree.clone().or_else(|| self.session.header.workspace.base().map(str::to_owned))
    }

    /// Counts every change from now until the end of the turn as the session's own.
    pub async fn attribute_changes_to(self, turn: TurnId) {
        self.state.chain.lock().await.turn_with_program = Some(turn);
    }

    /// Whether whatever changes in the workspace at this moment counts as the session's own. An outside
    /// agent reports a call only once it has begun, so that holds for the whole of its turn.
    fn is_changing_files(self, chain: &Chain) -> bool {
        let summary = self.session.summary();
        Arc::strong_count(&chain.running_programs) > 1
            || summary
                .open_turn()
                .is_some_and(|it| it.is_outside || chain.turn_with_program == Some(it.id))
    }

    /// Takes a checkpoint of the whole workspace, outside any call's window.
    pub async fn take_whole(self, chain: &Chain) -> Result<ObjectName> {
        self.take(chain, Checkpoint::Whole, false).await
    }

    /// Like `take_whole`, but looks at every file and does not rely on the watcher, which misses a write
    /// through a mapping or through a hard link from outside. It is for a call that acts on the result.
    pub async fn take_verified(self, chain: &Chain) -> Result<ObjectName> {
        self.ask(Rescan).await?;
        self.take_whole(chain).await
    }

    /// Like `take_whole`, for a turn. A failure does not stop the turn, so it is only logged.
    pub async fn take_between_calls(self) {
        self.take_in_turn(false).await
    }

    /// Like `take_between_calls`, before an outside agent begins to change files.
    pub async fn take_before_agent(self) {
        self.take_in_turn(true).await
    }

    async fn take_in_turn(self, precedes_changes: bool) {
        let cancel = self.session.turn_slot.current().map(|turn| turn.cancel).unwrap_or_default();
        let taken = self.session.retry_during_outage(|| async {
            let chain = self.lock_until(&cancel).await?;
            let taken = self.take_whole(&chain).await;
            if let Some(error) = taken.as_ref().err().filter(|it| !it.is_store_outage)
                && precedes_changes
            {
                Box::pin(self.log_if_others_changed(&chain, error)).await;
            }
            taken
        });
        self.warn_if_failed(taken.await);
        self.await_backlog().await;
    }

    /// Takes a checkpoint, and logs it if anything has changed. The changes are the session's own if
    /// `own` is set or one of its programs is running.
    async fn take(self, chain: &Chain, scope: Checkpoint, own: bool) -> Result<ObjectName> {
        // The futures here are boxed, because a turn's nested futures overflow a debug build's stack.
        Box::pin(self.take_as(chain, scope, own || self.is_changing_files(chain))).await
    }

    /// Like `take`, but `own` alone decides whose the changes are.
    async fn take_as(self, chain: &Chain, scope: Checkpoint, own: bool) -> Result<ObjectName> {
        if self.session.state.now().deleted {
            return Err(wharfd_store::Error::Gone.into());
        }
        let caught_up = match own && self.declared_paths(chain, &scope).is_none() {
            true => Box::pin(self.attribute_and_catch_up(chain)).await,
            false => Box::pin(self.catch_up(chain)).await,
        };
        let taken = match caught_up {
            Ok(()) => self.scan_and_log(scope.clone(), own).await,
            Err(error) => Err(error),
        };
        match &taken {
            Ok(_) => self.note_success(),
            Err(error) => Box::pin(self.note_failure(chain, &scope, own, error)).await,
        }
        taken
    }

    async fn scan_and_log(self, scope: Checkpoint, own: bool) -> Result<ObjectName> {
        let (logged_before, from) = (self.session.summary().tree.clone(), self.latest());
        let follows_effect = own || matches!(scope, Checkpoint::OfNeighbour { .. });
        let is_whole = matches!(scope, Checkpoint::Whole);
        let tree = self.scan(scope).await?;
        let standing = Box::pin(self.standing_at(from.as_ref(), &tree, own)).await;
        if from.as_ref() != Some(&tree) || standing.is_some() {
            let (tree, disputed) = (tree.clone(), Vec::new());
            let logged =
                self.log(Taken { logged_before, from, tree, own, due: None, disputed, standing });
            logged.await.inspect_err(|error| {
                // No call runs while the store is down, so the next checkpoint can replace this one.
                if !follows_effect && error.is_store_outage {
                    self.forget_unlogged();
                }
            })?;
        }
        if is_whole {
            *self.state.others.lock() = None;
        }
        Ok(tree)
    }

    /// Sends the workspace a request that nothing interrupts.
    async fn ask<O: Operation>(self, request: O) -> Result<O::Output> {
        Ok(self.session.workspace.call(request, &CancellationToken::new()).await?)
    }

    fn warn_if_failed<T>(self, result: Result<T>) {
        if let Err(error) = result {
            tracing::warn!(session_id = %self.session.id(), %error, "a checkpoint failed");
        }
    }
}
