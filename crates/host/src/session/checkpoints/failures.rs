//! Recovering from checkpoints that fail, as on a full disk.
//!
//! The log records which paths the session had changed, and by when (`unrecorded`). The next checkpoint
//! first catches up: it records those paths as the session's own. A path that has changed again since is
//! skipped and reported, because it may hold someone else's work.

use std::time::Duration;

use wharfd_protocol::{Code, Draft, Error, Event, Missed, Result, Standing};
use wharfd_workspace::{CaughtUp, Checkpoint, ObjectName};

use super::unrecorded::catch_up_request;
use super::{Chain, Checkpointer, warnings};
use crate::session::STORAGE_RETRY;

/// File times come from a clock that lags by up to this much.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(10);

/// The entries that could not be appended yet, in the order in which they must be.
#[derive(Default)]
pub(super) struct Backlog {
    taken: Option<Taken>,
    missed: Option<Missed>,
    /// Why the latest checkpoint failed.
    error: Option<String>,
    /// Whether a task is retrying the appends.
    is_retrying: bool,
}

impl Backlog {
    fn is_empty(&self) -> bool {
        self.taken.is_none() && self.missed.is_none()
    }
}

/// A checkpoint whose tree is stored. `Event::Checkpoint` documents the other fields.
#[derive(Clone)]
pub(super) struct Taken {
    /// The latest checkpoint in the log when this one began.
    pub logged_before: Option<ObjectName>,
    pub from: Option<ObjectName>,
    pub tree: ObjectName,
    pub own: bool,
    pub due: Option<u64>,
    pub disputed: Vec<String>,
    pub standing: Option<Box<Standing>>,
}

impl Checkpointer<'_> {
    /// Why the checkpoints are behind the workspace, if they are.
    pub fn error(self) -> Option<String> {
        self.last_error().map(|error| warnings::behind(&error))
    }

    pub(super) fn last_error(self) -> Option<String> {
        let in_memory = self.state.backlog.lock().error.clone();
        in_memory.or_else(|| Some(self.session.summary().missed.as_ref()?.error.clone()))
    }

    /// The latest checkpoint that is in the log or is waiting to be appended to it.
    pub(super) fn latest_taken(self) -> Option<ObjectName> {
        let unlogged = self.state.backlog.lock().taken.as_ref().map(|it| it.tree.clone());
        unlogged.or_else(|| self.latest())
    }

    /// The session's own changes that no checkpoint holds, whether or not the log has them yet.
    pub(super) fn missed(self) -> Option<Missed> {
        let logged = self.session.summary().missed.clone();
        match self.state.backlog.lock().missed.clone() {
            Some(unlogged) => Some(unlogged.after(logged)),
            None => logged,
        }
    }

    /// Logs a checkpoint. If that fails, the checkpoint goes into the backlog.
    pub(super) async fn log(self, taken: Taken) -> Result<()> {
        let Taken { logged_before, from, tree, own, due, disputed, standing } = taken.clone();
        let as_checked = Box::pin(self.is_as_checked(&tree)).await;
        let logged = self.session.change(move |mut log| {
            // If this replica's lease has expired, another may have logged a newer checkpoint.
            if log.summary().tree == logged_before {
                // This is asked only now, because another replica's call may have begun during the scan.
                let own = from.is_some() && (own || log.is_busy_elsewhere()?);
                let event = Event::Checkpoint {
                    own,
                    from,
                    tree,
                    due,
                    disputed,
                    missed: None,
                    standing,
                    as_checked,
                };
                log.append(Draft::of_host(event))?;
            }
            Ok(())
        });
        let logged = logged.await;
        let due = due.or(Some(self.next_seq()));
        self.state.backlog.lock().taken = logged.is_err().then_some(Taken { due, ..taken });
        logged
    }

    /// Records what failed checkpoints did not. No other checkpoint may be taken until this succeeds.
    pub(super) async fn catch_up(self, chain: &Chain) -> Result<()> {
        self.log_backlog(chain).await?;
        let Some(missed) = self.session.summary().missed.clone() else { return Ok(()) };
        let (request, Missed { due, changed, .. }) = (catch_up_request(&missed), missed);
        let (logged_before, from) = (self.session.summary().tree.clone(), self.latest());
        let caught_up = self.ask(request).await?;
        // If the workspace cannot tell which changes are newer, none of them counts as the session's.
        let unchanged =
            || Some(CaughtUp { tree: from.clone()?, disputed: changed.into_keys().collect() });
        let Some(CaughtUp { tree, disputed }) = caught_up.or_else(unchanged) else { return Ok(()) };
        self.log(Taken {
            logged_before,
            from,
            tree,
            own: true,
            due: Some(due),
            disputed,
            standing: None,
        })
        .await
    }

    pub(super) fn forget_unlogged(self) {
        self.state.backlog.lock().taken = None;
    }

    pub(super) fn note_success(self) {
        self.state.backlog.lock().error = None;
    }

    pub(super) async fn note_failure(
        self,
        chain: &Chain,
        scope: &Checkpoint,
        own: bool,
        error: &Error,
    ) {
        self.note_unrecorded(chain, scope, own, error).await;
        // Wait, so that an edit made right after the call returns has a later time than the failure.
        tokio::time::sleep(FILE_CLOCK_TICK).await;
        let _ = self.log_backlog(chain).await;
    }

    /// Adds a failure to the backlog, and makes sure that a task keeps trying to log it. `paths` have
    /// the session's own changes. `incomplete` means that the list may lack some.
    pub(super) fn note_missed(self, error: &str, paths: Vec<String>, incomplete: bool) {
        let (due, error) = (self.next_seq(), error.to_owned());
        let mut backlog = self.state.backlog.lock();
        backlog.error = Some(error.clone());
        if incomplete || !paths.is_empty() {
            let now = wharfd_store::now();
            let changed = paths.into_iter().map(|path| (path, now)).collect();
            let missed = Missed { due, error, changed, incomplete };
            backlog.missed = Some(missed.after(backlog.missed.take()));
        }
        if !backlog.is_empty() && !std::mem::replace(&mut backlog.is_retrying, true) {
            let session = self.session.clone();
            let retry = async move { session.checkpoints().retry_backlog().await };
            self.session.tasks.spawn_background(retry);
        }
    }

    /// Makes a turn wait until the backlog is logged. Its next entry could otherwise be logged first, and a
    /// crash would then leave the turn's changes as someone else's.
    pub(super) async fn await_backlog(self) {
        let Some(turn) = self.session.turn_slot.current() else { return };
        let log = || async {
            if self.state.backlog.lock().is_empty() {
                return Ok(());
            }
            self.log_backlog(&*self.lock_until(&turn.cancel).await?).await
        };
        self.warn_if_failed(Box::pin(self.session.retry_while(is_failure_to_store, log)).await);
    }

    async fn retry_backlog(self) {
        loop {
            tokio::time::sleep(STORAGE_RETRY).await;
            let logged = async { self.log_backlog(&*self.lock().await?).await }.await;
            let mut backlog = self.state.backlog.lock();
            if backlog.is_empty() || logged.is_err_and(|error| !error.is_temporary()) {
                backlog.is_retrying = false;
                return;
            }
        }
    }

    pub(super) async fn log_backlog(self, _locked: &Chain) -> Result<()> {
        let taken = self.state.backlog.lock().taken.clone();
        if let Some(taken) = taken {
            self.log(taken).await?;
            self.note_success();
        }
        let Some(missed) = self.state.backlog.lock().missed.clone() else { return Ok(()) };
        let (session, entry) = (self.session.clone(), missed.clone());
        let logged = self.session.change(move |log| {
            // If there is no checkpoint at all, a later one has nothing to be compared with.
            if let Some(tree) = session.checkpoints().latest_in(log.summary()) {
                log.append(Draft::of_host(Event::Checkpoint {
                    from: Some(tree.clone()),
                    tree,
                    own: false,
                    due: None,
                    disputed: Vec::new(),
                    missed: Some(entry),
                    as_checked: false,
                    standing: None,
                }))?;
            }
            Ok(())
        });
        logged.await?;
        self.state.backlog.lock().missed.take_if(|kept| *kept == missed);
        Ok(())
    }

    fn next_seq(self) -> u64 {
        self.session.summary().last_seq + 1
    }
}

/// Whether the disk or the store has failed, as opposed to the workspace or the wait for its lock.
pub(super) fn is_failure_to_store(error: &Error) -> bool {
    error.code == Code::StorageFailed || error.is_store_outage
}
