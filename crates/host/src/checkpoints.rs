//! When a workspace is checkpointed, and whose each change is.
//!
//! A session's checkpoints form one chain. One is taken before and after each call with an effect,
//! so what changed during such a call is the session's own, and all else is someone else's.

use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wharfd_store::{Draft, Event, Summary, TurnId};
use wharfd_workspace::{Checkpoint, ObjectName, Span, WorkspacePath};

use crate::chain_lock::LockedChain;
use crate::session::Session;
use crate::{Access, Call, Object, Output, Result};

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

impl Session {
    /// The latest checkpoint.
    pub(crate) fn tree(&self) -> Option<ObjectName> {
        self.tree_in(&self.summary())
    }

    /// A clone has its base until it takes a checkpoint of its own.
    fn tree_in(&self, summary: &Summary) -> Option<ObjectName> {
        summary.tree.clone().or_else(|| self.header.workspace.base().map(str::to_owned))
    }

    /// Takes a checkpoint, and logs it if anything has changed.
    pub(crate) async fn checkpoint(
        self: &Arc<Self>,
        chain: &Chain,
        scope: Checkpoint,
        own: bool,
    ) -> Result<ObjectName> {
        if self.state.borrow().deleted {
            return Err(wharfd_store::Error::Gone.into());
        }
        let is_restless =
            self.summary().open_turn().is_some_and(|turn| chain.restless_turn == Some(turn.id));
        let own = own || is_restless || Arc::strong_count(&chain.programs) > 1;
        let latest = self.summary().tree.clone();
        let (from, tree) =
            (self.tree(), self.workspace.call(scope, &CancellationToken::new()).await?);
        if from.as_ref() != Some(&tree) {
            let tree = tree.clone();
            let logged = self.change(move |log| {
                // A replica whose lease has lapsed has lost the chain, and this may be the older one.
                if log.summary().tree == latest {
                    // Asked only now, since another's call may have begun during the checkpoint.
                    let own = from.is_some() && (own || log.is_busy_elsewhere()?);
                    log.append(Draft::of_host(Event::Checkpoint { own, from, tree }))?;
                }
                Ok(())
            });
            logged.await?;
        }
        Ok(tree)
    }

    /// For the checkpoints that go with other work. That work is not stopped for want of one, unless
    /// the store is down, in which case it could not be logged either.
    async fn try_checkpoint(
        self: &Arc<Self>,
        chain: &Chain,
        scope: Checkpoint,
        own: bool,
    ) -> Result<bool> {
        match self.checkpoint(chain, scope, own).await {
            Err(error) if error.is_store_outage() => Err(error),
            taken => Ok(self.or_warn(taken).is_some()),
        }
    }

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

    /// The workspace as after the entry numbered `seq`. If it had no checkpoint by then, its first
    /// stands in, which precedes every change of the session's own.
    pub(crate) async fn tree_after(&self, seq: u64) -> Result<Option<ObjectName>> {
        let then = self.summary_before(seq + 1).await?;
        if let Some(tree) = self.tree_in(&then) {
            return Ok(Some(tree));
        }
        let first = self.read(move |log| {
            log.seek(seq)?;
            for entry in log.entries() {
                if let Event::Checkpoint { tree, .. } = entry?.event {
                    return Ok(Some(tree));
                }
            }
            Ok(None)
        });
        first.await
    }

    /// The session's own changes among the entries from `first` to `last`.
    pub(crate) async fn own_spans(&self, first: u64, last: u64) -> Result<Vec<Span>> {
        let spans = self.read(move |log| {
            let mut spans = Vec::new();
            log.seek(first)?;
            for entry in log.entries() {
                match entry? {
                    entry if entry.seq > last => break,
                    wharfd_store::Entry {
                        event: Event::Checkpoint { from: Some(from), tree, own: true },
                        ..
                    } => spans.push((from, tree)),
                    _ => {}
                }
            }
            Ok(spans)
        });
        spans.await
    }
}

/// The time in which one call may change the workspace.
pub(crate) enum Window {
    /// A file tool names its paths, and is quick enough to have the chain to itself.
    Paths(LockedChain, Vec<WorkspacePath>),
    Program {
        _running: Arc<()>,
    },
    /// With no checkpoint before it, what it changed cannot be told from what others did.
    Blind,
}

impl Window {
    pub async fn open(
        call: &Call,
        session: &Arc<Session>,
        access: Access,
        arguments: &Object,
    ) -> Result<Self> {
        let mut chain = session.lock_chain().await?;
        let paths = ["path", "from", "to"].iter().filter_map(|name| arguments.get(*name)?.as_str());
        let paths: Vec<_> = paths.map(|path| WorkspacePath(path.into())).collect();
        let names_paths = access == Access::Write;
        // After a crash in a turn's call, all that is new is taken for the turn's. So what others did
        // before the turn must be on record by then.
        let turn = call.turn.as_ref().map(|turn| turn.turn_id);
        let mut is_taken = false;
        if !names_paths || turn.is_some_and(|turn| chain.begun_turn != Some(turn)) {
            is_taken = session.try_checkpoint(&chain, Checkpoint::Whole, false).await?;
            chain.begun_turn = turn.filter(|_| is_taken).or(chain.begun_turn);
        }
        // Also after a whole one, which leaves out the files past its limit.
        if names_paths {
            is_taken =
                session.try_checkpoint(&chain, Checkpoint::Paths(paths.clone()), false).await?;
        }
        Ok(match is_taken {
            false => Self::Blind,
            true if names_paths => Self::Paths(chain, paths),
            true => Self::Program { _running: chain.programs.clone() },
        })
    }

    pub async fn close(self, call: &Call, session: &Arc<Session>, result: &Result<Output>) {
        match self {
            Self::Paths(chain, paths) => {
                let take = || session.checkpoint(&chain, Checkpoint::Paths(paths.clone()), true);
                session.or_warn(call.outlast_store(session, take).await);
            }
            Self::Program { _running } => {
                let locked = call.outlast_store(session, || async {
                    let chain = session.lock_chain_until(&call.cancel).await?;
                    session.try_checkpoint(&chain, Checkpoint::Whole, true).await.map(|_| chain)
                });
                let Some(mut chain) = session.or_warn(locked.await) else { return };
                let runs_on = result
                    .as_ref()
                    .is_ok_and(|output| output.structured["running"] == Value::Bool(true));
                if let Some(turn) = call.turn.as_ref().filter(|_| runs_on) {
                    chain.restless_turn = Some(turn.turn_id);
                }
                drop(_running);
            }
            Self::Blind => {}
        }
    }
}
