//! Checkpoints that fail, as on a full disk.
//!
//! The log is told which paths the session had changed, and by when. The next checkpoint first records
//! those as the session's. A path that has changed again is passed over and named, since it may hold
//! someone else's work.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use tokio_util::sync::CancellationToken;
use wharfd_store::{Draft, Event, Missed};
use wharfd_workspace::{CatchUp, CaughtUp, Checkpoint, ListUnrecorded, ObjectName, WorkspacePath};

use super::Chain;
use crate::recording::STORAGE_RETRY;
use crate::session::Session;
use crate::{Code, Error, Result};

/// The times of files come from a clock that is behind by up to this much.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(10);

/// What the log could not be told yet, in the order in which it is to be appended.
#[derive(Default)]
pub(super) struct Backlog {
    taken: Option<Taken>,
    missed: Option<Missed>,
    /// Why the latest checkpoint failed.
    error: Option<String>,
    /// Whether a task is waiting for the log to take the entries.
    is_retrying: bool,
}

/// A checkpoint whose tree is stored.
#[derive(Clone)]
pub(super) struct Taken {
    /// The log's latest checkpoint when this one began.
    pub latest: Option<ObjectName>,
    pub from: Option<ObjectName>,
    pub tree: ObjectName,
    pub own: bool,
    pub due: Option<u64>,
    pub disputed: Vec<String>,
}

impl Session {
    /// Why the checkpoints are behind the workspace, if they are.
    pub(crate) fn checkpoint_error(&self) -> Option<String> {
        let in_memory = self.checkpointing.backlog.lock().error.clone();
        in_memory
            .or_else(|| Some(self.summary().missed.as_ref()?.error.clone()))
            .map(|it| behind(&it))
    }

    /// If the log does not take it, it is kept for later.
    pub(super) async fn log_checkpoint(self: &Arc<Self>, taken: Taken) -> Result<()> {
        let Taken { latest, from, tree, own, due, disputed } = taken.clone();
        let logged = self.change(move |mut log| {
            // A replica whose lease has lapsed has lost the chain, and this may be the older one.
            if log.summary().tree == latest {
                // Asked only now, since another's call may have begun during the checkpoint.
                let own = from.is_some() && (own || log.is_busy_elsewhere()?);
                log.append(Draft::of_host(Event::Checkpoint {
                    own,
                    from,
                    tree,
                    due,
                    disputed,
                    missed: None,
                }))?;
            }
            Ok(())
        });
        let logged = logged.await;
        let due = due.or(Some(self.next_seq()));
        self.checkpointing.backlog.lock().taken = logged.is_err().then_some(Taken { due, ..taken });
        logged
    }

    /// Records what earlier checkpoints failed to. No other may be taken before this succeeds.
    pub(super) async fn make_up_for_failures(self: &Arc<Self>, chain: &Chain) -> Result<()> {
        self.log_backlog(chain).await?;
        let Some(Missed { due, changed, .. }) = self.summary().missed.clone() else {
            return Ok(());
        };
        let literal = |path: &str| match path {
            Missed::EVERYTHING => WorkspacePath(path.into()),
            _ => WorkspacePath(Path::new(".").join(path).display().to_string()),
        };
        let cutoffs = changed.iter().map(|(path, at)| {
            (literal(path), UNIX_EPOCH + Duration::from_micros(at.as_microsecond().unsigned_abs()))
        });
        let request = CatchUp(cutoffs.collect());
        let (latest, from) = (self.summary().tree.clone(), self.tree());
        let caught_up = self.workspace.call(request, &CancellationToken::new()).await?;
        // If the workspace cannot tell what is newer, none of it counts as the session's.
        let unchanged =
            || Some(CaughtUp { tree: from.clone()?, disputed: changed.into_keys().collect() });
        let Some(CaughtUp { tree, disputed }) = caught_up.or_else(unchanged) else { return Ok(()) };
        self.log_checkpoint(Taken { latest, from, tree, own: true, due: Some(due), disputed }).await
    }

    pub(super) fn forget_unlogged_checkpoint(&self) {
        self.checkpointing.backlog.lock().taken = None;
    }

    pub(super) fn note_success(&self) {
        self.checkpointing.backlog.lock().error = None;
    }

    /// `own` is the scope of a checkpoint whose changes were the session's.
    pub(super) async fn note_failure(
        self: &Arc<Self>,
        chain: &Chain,
        error: &Error,
        own: Option<Checkpoint>,
    ) {
        let paths = match own {
            None => Some(Vec::new()),
            Some(Checkpoint::Paths(paths)) => Some(paths.into_iter().map(|path| path.0).collect()),
            Some(_) => self.list_unrecorded(error).await,
        };
        self.note_missed(error, paths, false);
        // So that an edit made straight after the reply has a later time than the failure.
        tokio::time::sleep(FILE_CLOCK_TICK).await;
        let _ = self.log_backlog(chain).await;
    }

    /// The paths that have changed since the latest stored checkpoint, if they can be found out.
    pub(super) async fn list_unrecorded(&self, failure: &Error) -> Option<Vec<String>> {
        // After any other failure the workspace is out of reach, and asking would only take time.
        if failure.code != Code::StorageFailed && !failure.is_store_outage {
            return None;
        }
        self.workspace.call(ListUnrecorded, &CancellationToken::new()).await.ok()?
    }

    /// The paths that are known to be the session's and are not recorded yet.
    pub(super) fn missed_paths(&self) -> Vec<String> {
        let in_memory = self.checkpointing.backlog.lock().missed.clone();
        let both = in_memory.into_iter().chain(self.summary().missed.clone());
        both.flat_map(|missed| missed.changed.into_keys()).collect()
    }

    /// Keeps a failure for the log, which a task goes on trying to tell.
    pub(super) fn note_missed(
        self: &Arc<Self>,
        error: &Error,
        paths: Option<Vec<String>>,
        incomplete: bool,
    ) {
        let (due, error) = (self.next_seq(), error.message.clone());
        let mut backlog = self.checkpointing.backlog.lock();
        backlog.error = Some(error.clone());
        let paths = paths.unwrap_or_else(|| vec![Missed::EVERYTHING.into()]);
        if incomplete || !paths.is_empty() {
            let now = wharfd_store::now();
            let changed = paths.into_iter().map(|path| (path, now)).collect();
            let missed = Missed { due, error, changed, incomplete };
            backlog.missed = Some(missed.after(backlog.missed.take()));
        }
        if !backlog.is_empty() && !std::mem::replace(&mut backlog.is_retrying, true) {
            tokio::spawn(
                self.stopping.clone().run_until_cancelled_owned(self.clone().retry_backlog()),
            );
        }
    }

    async fn retry_backlog(self: Arc<Self>) {
        loop {
            tokio::time::sleep(STORAGE_RETRY).await;
            let logged = async { self.log_backlog(&*self.lock_chain().await?).await }.await;
            let mut backlog = self.checkpointing.backlog.lock();
            if backlog.is_empty() || logged.is_err_and(|error| !error.is_temporary()) {
                backlog.is_retrying = false;
                return;
            }
        }
    }

    pub(super) async fn log_backlog(self: &Arc<Self>, _locked: &Chain) -> Result<()> {
        let taken = self.checkpointing.backlog.lock().taken.clone();
        if let Some(taken) = taken {
            self.log_checkpoint(taken).await?;
            self.note_success();
        }
        let Some(missed) = self.checkpointing.backlog.lock().missed.clone() else { return Ok(()) };
        let (session, entry) = (self.clone(), missed.clone());
        let logged = self.change(move |log| {
            // With no checkpoint at all, there is nothing that a later one could be compared with.
            if let Some(tree) = session.tree_in(log.summary()) {
                let (from, missed) = (Some(tree.clone()), Some(entry));
                let event = Event::Checkpoint {
                    from,
                    tree,
                    own: false,
                    due: None,
                    disputed: Vec::new(),
                    missed,
                };
                log.append(Draft::of_host(event))?;
            }
            Ok(())
        });
        logged.await?;
        self.checkpointing.backlog.lock().missed.take_if(|kept| *kept == missed);
        Ok(())
    }

    fn next_seq(&self) -> u64 {
        self.summary().last_seq + 1
    }
}

impl Backlog {
    fn is_empty(&self) -> bool {
        self.taken.is_none() && self.missed.is_none()
    }
}

pub(super) fn behind(error: &str) -> String {
    format!(
        "A checkpoint failed ({}). The session's changes stay its own, but diff, rewind and apply \
         fail until a checkpoint succeeds. They leave out any path that changes again before then.",
        error.trim_end_matches('.')
    )
}

pub(super) fn changed_again(paths: &[String]) -> String {
    format!(
        "While checkpoints were failing, these paths changed at a time when someone else may have \
         changed them, so diff and rewind leave out what the session did to them then: {}.",
        paths.join(", ")
    )
}

pub(super) fn incomplete(error: &str) -> String {
    format!(
        "A call ran with no checkpoint before it ({}). Diff and rewind may miss what it changed.",
        error.trim_end_matches('.')
    )
}
