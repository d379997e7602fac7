//! Telling whose each change is while checkpoints fail.
//!
//! The workspace can list changed paths without storing anything, so a list stands in for each failed
//! checkpoint. What is listed before the session goes on is someone else's. What is listed afterwards is
//! *claimed*: the log records it as the session's own up to that time.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use wharfd_protocol::{Error, Missed, Result, WorkspacePath};
use wharfd_workspace::{CatchUp, Checkpoint, ListUnrecorded};

use super::failures::is_failure_to_store;
use super::{Chain, Checkpointer};

/// The paths at which someone else has changes that no checkpoint holds.
#[derive(Clone, PartialEq)]
pub(super) enum Others {
    At(Vec<String>),
    Unknown,
}

impl Others {
    const NONE: Self = Self::At(Vec::new());

    pub fn may_exist(&self) -> bool {
        *self != Self::NONE
    }

    /// The session's part of the `changed` paths, which are `None` if they are not known.
    fn leave_of(&self, changed: Option<Vec<String>>) -> Vec<String> {
        match (self, changed) {
            (Self::At(theirs), Some(changed)) => {
                changed.into_iter().filter(|path| !theirs.contains(path)).collect()
            }
            (Self::At(theirs), None) if theirs.is_empty() => vec![Missed::EVERYTHING.into()],
            _ => Vec::new(),
        }
    }
}

impl Checkpointer<'_> {
    pub(super) fn others(self) -> Others {
        // An earlier host has left only the fact that there were some.
        let is_mixed = self.missed().is_some_and(|missed| missed.incomplete);
        let known = self.state.others.lock().clone();
        known.unwrap_or(if is_mixed { Others::Unknown } else { Others::NONE })
    }

    pub(super) fn set_others(self, others: Option<Others>) {
        *self.state.others.lock() = others;
    }

    /// Call this before the session changes files although the checkpoint before that has failed.
    pub(super) async fn go_on_after(self, chain: &Chain, failure: &Error) {
        if self.is_changing_files(chain) {
            return;
        }
        let Some(theirs) = self.list_unclaimed_after(failure).await else { return };
        if !theirs.is_empty() {
            // This is logged now, so that after a crash their changes are not taken for the session's.
            self.note_missed(&failure.message, Vec::new(), true);
            let _ = self.log_backlog(chain).await;
        }
        self.set_others(Some(Others::At(theirs)));
    }

    /// Claims the changes that a checkpoint of the session's own has just failed to record.
    pub(super) async fn claim_after(self, chain: &Chain, scope: &Checkpoint, failure: &Error) {
        let changed = match self.declared(chain, scope) {
            Some(paths) => Some(paths),
            None => self.list_unclaimed_after(failure).await,
        };
        self.claim(&failure.message, changed);
    }

    /// Claims the session's latest changes before a catch-up, which would otherwise dispute them.
    pub(super) async fn claim_if_behind(self, chain: &Chain, scope: &Checkpoint) -> Result<()> {
        if self.missed().is_some() || self.others().may_exist() {
            let changed = match self.declared(chain, scope) {
                Some(paths) => Some(paths),
                None => self.list_unclaimed().await?,
            };
            self.claim(self.last_error().as_deref().unwrap_or("it could not be logged"), changed);
        }
        Ok(())
    }

    /// `changed` is `None` if any path may have changed.
    pub(super) fn claim(self, error: &str, changed: Option<Vec<String>>) {
        let others = self.others();
        // Nothing shows whether the session has also changed a path that someone else had changed.
        self.note_missed(error, others.leave_of(changed), others.may_exist());
    }

    /// A file tool's paths, if the session can have changed no others.
    fn declared(self, chain: &Chain, scope: &Checkpoint) -> Option<Vec<String>> {
        let Checkpoint::Paths(paths) = scope else { return None };
        let only_these = !self.is_changing_files(chain);
        only_these.then(|| paths.iter().map(|path| path.0.clone()).collect())
    }

    async fn list_unclaimed_after(self, failure: &Error) -> Option<Vec<String>> {
        // Any other failure means that the workspace is unreachable, so asking would only waste time.
        if !is_failure_to_store(failure) {
            return None;
        }
        self.list_unclaimed().await.ok()?
    }

    /// The changed paths that neither a checkpoint nor a claim covers, if they can be listed.
    async fn list_unclaimed(self) -> Result<Option<Vec<String>>> {
        self.ask(ListUnrecorded { after: self.missed().as_ref().map(catch_up_on) }).await
    }
}

/// The request that records what has been claimed.
pub(super) fn catch_up_on(missed: &Missed) -> CatchUp {
    let literal = |path: &str| match path {
        Missed::EVERYTHING => WorkspacePath(path.into()),
        _ => WorkspacePath(Path::new(".").join(path).display().to_string()),
    };
    let cutoffs = missed.changed.iter().map(|(path, at)| {
        (literal(path), UNIX_EPOCH + Duration::from_micros(at.as_microsecond().unsigned_abs()))
    });
    CatchUp(cutoffs.collect())
}
