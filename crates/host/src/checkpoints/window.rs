//! The checkpoints before and after one call that has an effect.

use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wharfd_workspace::{Checkpoint, ForgetIgnored, ObjectName, WorkspacePath};

use super::failures::{behind, incomplete};
use super::{Chain, Writing};
use crate::session::Session;
use crate::table::CHECKPOINT_ERROR;
use crate::{Access, Call, Code, Error, Object, Output, Result};

/// The time in which one call may change the workspace.
pub(crate) struct Window<'a> {
    call: &'a Call,
    session: &'a Arc<Session>,
    kind: Kind,
    /// Why there is no checkpoint before the call. It runs all the same, since it may be the one
    /// that frees the disk.
    failure: Option<Error>,
    /// The latest checkpoint before a file tool's paths were added to it.
    earlier: Option<ObjectName>,
}

enum Kind {
    /// A file tool names its paths, and is quick enough to have the chain to itself.
    Paths(Writing, Vec<WorkspacePath>),
    Program {
        _announced: Arc<()>,
        running: Option<Arc<()>>,
    },
}

impl<'a> Window<'a> {
    pub async fn open(
        call: &'a Call,
        session: &'a Arc<Session>,
        access: Access,
        arguments: &Object,
    ) -> Result<Self> {
        let kind = if access == Access::Write {
            let paths = ["path", "from", "to"].iter().filter_map(|it| arguments.get(*it)?.as_str());
            let paths = paths.map(|path| WorkspacePath(path.into())).collect();
            Kind::Paths(
                Writing::lock(&call.host, session, &session.workspace.settings().root).await?,
                paths,
            )
        } else {
            let _announced = call.host.writes.announce_program(session).await;
            Kind::Program { _announced, running: None }
        };
        let mut window = Self { call, session, kind, failure: None, earlier: None };
        window.checkpoint_before().await?;
        Ok(window)
    }

    /// Fails only where the call could not be logged either.
    async fn checkpoint_before(&mut self) -> Result<()> {
        let (session, turn) = (self.session, self.call.turn.as_ref().map(|turn| turn.turn_id));
        let whole = async |chain: &mut Chain| {
            session.checkpoint(chain, Checkpoint::Whole, false).await?;
            chain.begun_turn = turn.or(chain.begun_turn);
            Ok::<_, Error>(())
        };
        let taken = match &mut self.kind {
            Kind::Paths(Writing { chain, .. }, paths) => {
                // After a crash in a turn's call, all that is new is taken for the turn's. So what
                // others did before the turn must be on record by then.
                if turn.is_some() && chain.begun_turn != turn {
                    session.or_warn(whole(chain).await);
                }
                self.earlier = session.tree();
                // Also after a whole one, which leaves out ignored files and those past its limit.
                session.checkpoint(chain, Checkpoint::Paths(paths.clone()), false).await.map(drop)
            }
            Kind::Program { running, .. } => {
                let mut chain = session.lock_chain().await?;
                whole(&mut chain).await.map(|()| *running = Some(chain.programs.clone()))
            }
        };
        self.failure = match taken {
            Err(error) if error.is_store_outage => return Err(error),
            taken => taken.err(),
        };
        Ok(())
    }

    /// Runs the call, whose intent is logged, and takes the checkpoint after it. If a checkpoint
    /// fails, the result says so.
    pub async fn run(mut self, work: impl Future<Output = Result<Output>>) -> Result<Output> {
        // A turn may have waited for room on the disk in order to log its intent.
        if self.failure.as_ref().is_some_and(|error| error.code == Code::StorageFailed) {
            let _ = Box::pin(self.checkpoint_before()).await;
        }
        let unrecorded_before = match &self.failure {
            Some(error) => self.session.list_unrecorded(error).await,
            None => None,
        };
        let result = match &self.kind {
            Kind::Paths(writing, paths) => {
                writing.apart_from_neighbours(Checkpoint::Paths(paths.clone()), work).await
            }
            Kind::Program { .. } => work.await,
        };
        let warning = match (&self.failure, &result) {
            (_, Err(error)) if crate::error::is_handed_over(error) && self.call.turn.is_some() => {
                None
            }
            (Some(_), Err(_)) => None,
            (Some(error), Ok(_)) => {
                Box::pin(self.close_after_failure(error, unrecorded_before)).await
            }
            (None, _) => {
                let closed = Box::pin(self.close(&result)).await;
                let warning = closed.as_ref().err().map(|error| behind(&error.message));
                self.session.or_warn(closed);
                warning
            }
        };
        match warning.filter(|_| !self.session.state.borrow().deleted) {
            Some(warning) => result.map(|output| with_warning(output, warning)),
            None => result,
        }
    }

    async fn close(&mut self, result: &Result<Output>) -> Result<()> {
        let (call, session) = (self.call, self.session);
        let running = match &mut self.kind {
            Kind::Paths(Writing { chain, .. }, paths) => {
                let before = session.tree();
                let take = || session.checkpoint(chain, Checkpoint::Paths(paths.clone()), true);
                let after = Some(call.outlast_store(session, take).await?);
                if after == before && before != self.earlier {
                    // The call changed nothing, so an ignored file that it named is not to be held.
                    let release =
                        ForgetIgnored { paths: paths.clone(), earlier: self.earlier.clone() };
                    if session.workspace.call(release, &CancellationToken::new()).await? {
                        session.checkpoint(chain, Checkpoint::Paths(Vec::new()), false).await?;
                    }
                }
                return Ok(());
            }
            Kind::Program { running, .. } => running,
        };
        let locked = call.outlast_store(session, || async {
            let chain = session.lock_chain_until(&call.cancel).await?;
            match session.checkpoint(&chain, Checkpoint::Whole, true).await {
                Err(error) if error.is_store_outage && call.turn.is_some() => Err(error),
                taken => Ok((chain, taken)),
            }
        });
        let (mut chain, taken) =
            locked.await.inspect_err(|error| session.note_missed(error, None, false))?;
        let runs_on = result.as_ref().is_ok_and(|it| it.structured["running"] == Value::Bool(true));
        if let Some(turn) = call.turn.as_ref().filter(|_| runs_on) {
            chain.restless_turn = Some(turn.turn_id);
        }
        // Under the lock, so that the next checkpoint does not take the program to be running.
        running.take();
        taken.map(drop)
    }

    /// With no checkpoint before it, a call gets the paths that were unchanged then and are not now.
    /// Nothing shows whether it has also changed a path that someone else had.
    async fn close_after_failure(
        &self,
        error: &Error,
        before: Option<Vec<String>>,
    ) -> Option<String> {
        let session = self.session;
        tracing::warn!(session_id = %session.header.session_id, %error, "no checkpoint");
        let missed = session.missed_paths();
        let is_clean = before.as_ref().is_some_and(|all| all.iter().all(|it| missed.contains(it)));
        let paths = match (before, session.list_unrecorded(error).await) {
            (Some(before), Some(now)) => {
                Some(now.into_iter().filter(|path| !before.contains(path)).collect())
            }
            _ if is_clean => None,
            _ => Some(Vec::new()),
        };
        session.note_missed(error, paths, !is_clean);
        let caught_up = async {
            match &self.kind {
                Kind::Paths(writing, _) => session.make_up_for_failures(&writing.chain).await,
                Kind::Program { .. } => {
                    let chain = session.lock_chain_until(&self.call.cancel).await?;
                    session.make_up_for_failures(&chain).await
                }
            }
        };
        let caught_up = caught_up.await;
        match is_clean {
            true => {
                caught_up.inspect(|()| session.note_success()).err().map(|it| behind(&it.message))
            }
            false => Some(incomplete(&error.message)),
        }
    }
}

fn with_warning(mut output: Output, warning: String) -> Output {
    let is_json =
        serde_json::from_str::<Value>(&output.text).is_ok_and(|it| it == output.structured);
    let note = format!("{}\n[{warning}]", output.text.trim_end_matches('\n'));
    output.structured[CHECKPOINT_ERROR] = warning.into();
    output.text = if is_json { output.structured.to_string() } else { note };
    output
}
