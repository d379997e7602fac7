//! When a workspace is checkpointed, and whose each change is.
//!
//! A session's checkpoints form one chain. One is taken before and after each call with an effect,
//! so what changed during such a call is the session's own, and all else is someone else's.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use wharfd_store::{Draft, Event, Hold, Summary, TurnId};
use wharfd_workspace::{Checkpoint, ObjectName, Span, WorkspacePath};

use crate::session::Session;
use crate::{Access, Call, Object, Output, Result};

/// How often a replica asks for a chain that another has.
const ASK_EVERY: Duration = Duration::from_millis(20);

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

/// A session's chain, which no other call on any replica has.
pub(crate) struct LockedChain {
    chain: OwnedMutexGuard<Chain>,
    _among_replicas: Option<Hold>,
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
        loop {
            let chain = self.lock_among_replicas(self.chain.clone().lock_owned().await).await?;
            if !self.is_contended || self.summary().restoring.is_none() {
                return Ok(chain);
            }
            // A replica has died in a restore. Whichever takes that up must get the chain first.
            drop(chain);
            let mut state = self.state.subscribe();
            let finished = state.wait_for(|state| state.summary.restoring.is_none());
            let _ = tokio::time::timeout(Duration::from_secs(1), finished).await;
        }
    }

    pub(crate) async fn lock_among_replicas(
        self: &Arc<Self>,
        chain: OwnedMutexGuard<Chain>,
    ) -> Result<LockedChain> {
        let mut hold = None;
        while self.is_contended && hold.is_none() {
            hold = self.with_log(true, |log| Ok(log.hold_files()?)).await?;
            if hold.is_none() {
                tokio::time::sleep(ASK_EVERY).await;
            }
        }
        Ok(LockedChain { chain, _among_replicas: hold })
    }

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

    /// For the checkpoints that go with other work. That work is not stopped for want of one.
    async fn try_checkpoint(self: &Arc<Self>, chain: &Chain, scope: Checkpoint, own: bool) -> bool {
        self.or_warn(self.checkpoint(chain, scope, own).await).is_some()
    }

    fn or_warn<T>(&self, result: Result<T>) -> Option<T> {
        let session_id = &self.header.session_id;
        result.inspect_err(|error| tracing::warn!(%session_id, %error, "no checkpoint")).ok()
    }

    pub(crate) async fn checkpoint_between_calls(self: &Arc<Self>) {
        if let Some(chain) = self.or_warn(self.lock_chain().await) {
            self.try_checkpoint(&chain, Checkpoint::Whole, false).await;
        }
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
            is_taken = session.try_checkpoint(&chain, Checkpoint::Whole, false).await;
            chain.begun_turn = turn.filter(|_| is_taken).or(chain.begun_turn);
        }
        // Also after a whole one, which leaves out the files past its limit.
        if names_paths {
            is_taken =
                session.try_checkpoint(&chain, Checkpoint::Paths(paths.clone()), false).await;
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
                session.try_checkpoint(&chain, Checkpoint::Paths(paths), true).await;
            }
            Self::Program { _running } => {
                let Some(mut chain) = session.or_warn(session.lock_chain().await) else { return };
                session.try_checkpoint(&chain, Checkpoint::Whole, true).await;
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
