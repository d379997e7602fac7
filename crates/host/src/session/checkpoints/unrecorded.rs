//! Telling whose each change is while checkpoints fail.
//!
//! The workspace can list changed paths without storing anything, so a list stands in for each failed
//! checkpoint. Someone else's paths are kept in memory. The session's own are attributed to it in the log,
//! each with the time by which it had changed them.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use wharfd_protocol::{Error, Missed, Result, WorkspacePath};
use wharfd_workspace::{CatchUp, Checkpoint, ListUnrecorded, ObjectName};

use super::failures::is_failure_to_store;
use super::{Chain, Checkpointer};

/// The paths at which someone else has changes that no checkpoint holds.
#[derive(Clone)]
pub(super) enum Others {
    At(Vec<String>),
    Unknown,
}

impl Others {
    pub fn may_exist(&self) -> bool {
        !matches!(self, Self::At(paths) if paths.is_empty())
    }

    /// Which of the `changed` paths count as the session's. They are `None` if they are not known.
    fn own_part_of(&self, changed: Option<Vec<String>>) -> Vec<String> {
        let (Self::At(theirs), Some(mut changed)) = (self, changed) else {
            return if self.may_exist() { Vec::new() } else { vec![Missed::EVERYTHING.into()] };
        };
        changed.retain(|path| !theirs.contains(path));
        // Attributing a folder covers all of it. And if it has been moved, their changes may be at any new path.
        let holds_theirs = |path| theirs.iter().any(|it| Path::new(it).starts_with(path));
        if changed.iter().any(holds_theirs) { Vec::new() } else { changed }
    }
}

impl Checkpointer<'_> {
    pub(super) fn others(self) -> Others {
        // The log has no list of them, and says only that some changes could not be told apart.
        let from_log = || match self.missed() {
            Some(Missed { incomplete: true, .. }) => Others::Unknown,
            _ => Others::At(Vec::new()),
        };
        let known = self.state.others.lock().clone();
        known.unwrap_or_else(from_log)
    }

    /// Notes whose changes a checkpoint has just failed to record. `own` says whose they are.
    pub(super) async fn note_unrecorded(
        self,
        chain: &Chain,
        scope: &Checkpoint,
        own: bool,
        failure: &Error,
    ) {
        if own && let Some(paths) = self.declared_paths(chain, scope) {
            self.note_missed(&failure.message, paths, false);
        } else if own {
            // A crash can leave a checkpoint that is stored but not logged. A list would lack its changes.
            let changed = self.list_unattributed_after(failure, self.latest_taken()).await;
            self.attribute_to_session(&failure.message, changed);
        } else {
            let theirs = self.list_unattributed_after(failure, None).await;
            *self.state.others.lock() = Some(theirs.map_or(Others::Unknown, Others::At));
            self.note_missed(&failure.message, Vec::new(), false);
        }
    }

    /// Call this before the session changes files although the checkpoint before that has failed. It keeps
    /// the next host, after a crash, from taking other people's changes for the session's.
    pub(super) async fn log_if_others_changed(self, chain: &Chain, failure: &Error) {
        if is_failure_to_store(failure) && self.others().may_exist() {
            self.note_missed(&failure.message, Vec::new(), true);
            self.warn_if_failed(self.log_backlog(chain).await);
        }
    }

    /// Catches up before a checkpoint that counts every change as the session's own. The session's latest
    /// changes are attributed first, or they would be disputed. Other people's are recorded as theirs.
    pub(super) async fn attribute_and_catch_up(self, chain: &Chain) -> Result<()> {
        let others = self.others();
        if self.missed().is_some() || others.may_exist() {
            let changed = self.list_unattributed(None).await?;
            self.attribute_to_session(
                self.last_error().as_deref().unwrap_or("it could not be logged"),
                changed,
            );
        }
        if !others.may_exist() {
            return self.catch_up(chain).await;
        }
        // The catch-up clears `incomplete`, from which `others` may have been derived.
        *self.state.others.lock() = Some(others);
        self.catch_up(chain).await?;
        self.scan_and_log(Checkpoint::Whole, false).await.map(drop)
    }

    /// Notes the session's part of the `changed` paths, which are `None` if any path may have changed.
    pub(super) fn attribute_to_session(self, error: &str, changed: Option<Vec<String>>) {
        let others = self.others();
        // Nothing shows whether the session has also changed a path that someone else had changed.
        self.note_missed(error, others.own_part_of(changed), others.may_exist());
    }

    /// A file tool's paths, if the session can have changed no others.
    pub(super) fn declared_paths(self, chain: &Chain, scope: &Checkpoint) -> Option<Vec<String>> {
        let Checkpoint::Paths(paths) = scope else { return None };
        let only_these = !self.is_changing_files(chain);
        only_these.then(|| paths.iter().map(|path| path.0.clone()).collect())
    }

    async fn list_unattributed_after(
        self,
        failure: &Error,
        since: Option<ObjectName>,
    ) -> Option<Vec<String>> {
        // Any other failure means that the workspace is unreachable, so asking would only waste time.
        if !is_failure_to_store(failure) {
            return None;
        }
        self.list_unattributed(since).await.ok()?
    }

    /// The changed paths that are neither in a checkpoint nor attributed to the session, if they can be listed.
    async fn list_unattributed(self, since: Option<ObjectName>) -> Result<Option<Vec<String>>> {
        self.ask(ListUnrecorded { since, after: self.missed().as_ref().map(catch_up_request) })
            .await
    }
}

/// The request that records what has been attributed to the session.
pub(super) fn catch_up_request(missed: &Missed) -> CatchUp {
    let literal = |path: &str| match path {
        Missed::EVERYTHING => WorkspacePath(path.into()),
        _ => WorkspacePath(Path::new(".").join(path).display().to_string()),
    };
    let cutoffs = missed.changed.iter().map(|(path, at)| {
        (literal(path), UNIX_EPOCH + Duration::from_micros(at.as_microsecond().unsigned_abs()))
    });
    CatchUp(cutoffs.collect())
}
