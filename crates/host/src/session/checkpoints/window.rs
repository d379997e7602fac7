//! The checkpoints before and after one call that has an effect.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_protocol::{Code, Error, Result, TurnId, WorkspacePath};
use wharfd_workspace::{Checkpoint, ForgetIgnored, ObjectName};

use super::failures::is_failure_to_store;
use super::{Chain, Checkpointer, FolderLock, warnings};
use crate::session::{Session, Sessions};

/// The time in which one call may change the workspace. Open it, log the call's intent, then `run` the
/// call and `close` it.
pub(crate) struct Window<'a> {
    checkpoints: Checkpointer<'a>,
    /// The turn that makes the call, if one does.
    turn: Option<TurnId>,
    kind: Kind,
    /// Set if the checkpoint before the call failed. The call runs anyway, because it may be the one that
    /// frees the disk.
    failure: Option<Error>,
}

enum Kind {
    /// A file tool declares its paths, and is quick enough to hold the lock throughout.
    Paths {
        lock: FolderLock,
        paths: Vec<WorkspacePath>,
        /// The latest checkpoint before these paths were added to it.
        earlier: Option<ObjectName>,
    },
    /// A program may change anything and run for long, so the lock is free while it runs.
    Program { _announcement: Arc<()>, running: Option<Arc<()>> },
}

impl<'a> Window<'a> {
    /// `paths` are those that the call writes, or `None` if it runs a program.
    pub async fn open(
        sessions: &Sessions,
        session: &'a Arc<Session>,
        turn: Option<TurnId>,
        paths: Option<Vec<WorkspacePath>>,
    ) -> Result<Self> {
        let kind = match paths {
            Some(paths) => {
                let lock =
                    sessions.lock_folder(session, &session.workspace.settings().root).await?;
                Kind::Paths { lock, paths, earlier: None }
            }
            None => {
                let _announcement = sessions.announce_program(session).await;
                Kind::Program { _announcement, running: None }
            }
        };
        let checkpoints = session.checkpoints();
        let mut window = Self { checkpoints, turn, kind, failure: None };
        window.checkpoint_before().await?;
        Ok(window)
    }

    /// Fails only if the lock cannot be had, or the store is down so that the call cannot be logged.
    async fn checkpoint_before(&mut self) -> Result<()> {
        let (checkpoints, turn) = (self.checkpoints, self.turn);
        let take_whole = async |chain: &mut Chain| {
            checkpoints.take_whole(chain).await?;
            chain.scanned_turn = turn.or(chain.scanned_turn);
            Ok::<_, Error>(())
        };
        let taken = match &mut self.kind {
            Kind::Paths { lock: FolderLock { chain, .. }, paths, earlier } => {
                // After a crash in a turn's call, every unrecorded change is attributed to the turn. So
                // what others changed before the turn must be recorded first.
                if turn.is_some() && chain.scanned_turn != turn {
                    checkpoints.warn_if_failed(take_whole(chain).await);
                }
                *earlier = checkpoints.latest();
                // A whole checkpoint is not enough: it omits ignored files and those past its limits.
                checkpoints.take(chain, Checkpoint::Paths(paths.clone()), false).await.map(drop)
            }
            Kind::Program { running, .. } => {
                let mut chain = checkpoints.lock().await?;
                let taken = take_whole(&mut chain).await;
                taken.map(|()| *running = Some(chain.running_programs.clone()))
            }
        };
        self.failure = match taken {
            Err(error) if error.is_store_outage => return Err(error),
            taken => taken.err(),
        };
        Ok(())
    }

    pub async fn run<T>(&mut self, call: impl Future<Output = T>) -> T {
        // A turn may have waited for disk space to log its intent, so the checkpoint may work now.
        if self.failure.as_ref().is_some_and(|error| error.code == Code::StorageFailed) {
            let _ = Box::pin(self.checkpoint_before()).await;
        }
        Box::pin(self.begin_if_checkpoint_failed()).await;
        match &self.kind {
            Kind::Paths { lock, paths, .. } => {
                lock.write(Checkpoint::Paths(paths.clone()), call).await
            }
            Kind::Program { .. } => call.await,
        }
    }

    async fn begin_if_checkpoint_failed(&mut self) {
        let (checkpoints, Some(error)) = (self.checkpoints, &self.failure) else { return };
        match &mut self.kind {
            Kind::Paths { lock, .. } => checkpoints.log_if_others_changed(&lock.chain, error).await,
            Kind::Program { running, .. } => {
                if let Ok(chain) = checkpoints.lock().await {
                    checkpoints.log_if_others_changed(&chain, error).await;
                    *running = Some(chain.running_programs.clone());
                }
            }
        }
    }

    /// Takes the checkpoint after the call. Returns a warning for the caller if a checkpoint failed.
    /// `cancel` is the token of the call's turn.
    pub async fn close(
        mut self,
        succeeded: bool,
        left_program_running: bool,
        cancel: &CancellationToken,
    ) -> Option<String> {
        let warning = match self.failure.clone() {
            // The workspace was unreachable for the call too.
            Some(error) if !succeeded && !is_failure_to_store(&error) => None,
            failure => {
                let mixed = failure.filter(|_| self.checkpoints.others().may_exist());
                let taken = Box::pin(self.checkpoint_after(left_program_running, cancel)).await;
                let behind = taken.as_ref().err().map(|error| warnings::behind(&error.message));
                self.checkpoints.warn_if_failed(taken);
                mixed.map(|error| warnings::incomplete(&error.message)).or(behind)
            }
        };
        let Self { checkpoints, turn, kind, .. } = self;
        drop(kind);
        if turn.is_some() {
            checkpoints.await_backlog().await;
        }
        warning.filter(|_| !checkpoints.session.state.now().deleted)
    }

    async fn checkpoint_after(
        &mut self,
        left_program_running: bool,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let (checkpoints, turn) = (self.checkpoints, self.turn);
        let session = checkpoints.session;
        let running = match &mut self.kind {
            // With no checkpoint before it, a checkpoint of these paths would record an edited ignored file
            // as new, and a rewind would delete it.
            Kind::Paths { lock: FolderLock { chain, .. }, .. } if self.failure.is_some() => {
                let take = || checkpoints.take(chain, Checkpoint::Whole, true);
                return session.retry_if_turn(turn, take).await.map(drop);
            }
            Kind::Paths { lock: FolderLock { chain, .. }, paths, earlier } => {
                let before = checkpoints.latest();
                let take = || checkpoints.take(chain, Checkpoint::Paths(paths.clone()), true);
                let after = Some(session.retry_if_turn(turn, take).await?);
                if after == before && before != *earlier {
                    // The call changed nothing, so an ignored file that it named must not stay tracked.
                    let forget = ForgetIgnored { paths: paths.clone(), earlier: earlier.clone() };
                    if checkpoints.ask(forget).await? {
                        checkpoints.take(chain, Checkpoint::Paths(Vec::new()), false).await?;
                    }
                }
                return Ok(());
            }
            Kind::Program { running, .. } => running,
        };
        let locked = session.retry_if_turn(turn, || async {
            let chain = checkpoints.lock_until(cancel).await?;
            match checkpoints.take(&chain, Checkpoint::Whole, true).await {
                Err(error) if error.is_store_outage && turn.is_some() => Err(error),
                taken => Ok((chain, taken)),
            }
        });
        let (mut chain, taken) = locked
            .await
            .inspect_err(|error| checkpoints.attribute_to_session(&error.message, None))?;
        if left_program_running && turn.is_some() {
            chain.turn_with_program = turn;
        }
        // Do this under the lock, so that the next checkpoint does not count the program as running.
        running.take();
        taken.map(drop)
    }
}
