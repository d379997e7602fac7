//! Reading a session's checkpoints back from its log.
//!
//! A checkpoint that makes up for a failed one counts at the place where it was due, which may be in
//! an earlier turn. It always comes before the next ordinary checkpoint.

use wharfd_store::{Entry, Event};
use wharfd_workspace::{ObjectName, Span};

use super::failures::{changed_again, incomplete};
use crate::Result;
use crate::session::Session;

#[derive(Default)]
pub(crate) struct OwnChanges {
    pub spans: Vec<Span>,
    /// Why the spans may lack some of the changes.
    pub gap: Option<String>,
}

impl Session {
    /// The workspace as after the entry numbered `seq`. If it had no checkpoint by then, its first
    /// stands in, which precedes every change of the session's own.
    pub(crate) async fn tree_after(&self, seq: u64) -> Result<Option<ObjectName>> {
        let mut then = self.tree_in(&*self.summary_before(seq + 1).await?);
        let found = self.read(move |log| {
            log.seek(seq)?;
            for entry in log.entries() {
                let entry = entry?;
                if let Event::Checkpoint { tree, due, missed: None, .. } = entry.event
                    && entry.seq > seq
                {
                    if due.is_none_or(|due| due > seq) {
                        return Ok(then.or(Some(tree)));
                    }
                    then = Some(tree);
                }
            }
            Ok(then)
        });
        found.await
    }

    /// The session's own changes after the entry numbered `first`, up to `last`.
    pub(crate) async fn own_changes(&self, first: u64, last: u64) -> Result<OwnChanges> {
        let changes = self.read(move |log| {
            let mut changes = OwnChanges::default();
            let (mut has_effects, mut has_missed) = (false, false);
            let mut all_disputed = Vec::new();
            log.seek(first)?;
            for entry in log.entries() {
                let Entry { seq, event, .. } = entry?;
                match event {
                    Event::ToolFinished { started: Some(_), outcome, .. } => {
                        has_effects |= seq <= last && !outcome.is_error;
                    }
                    Event::Checkpoint { missed: Some(missed), .. }
                        if first < missed.due && missed.due <= last =>
                    {
                        has_missed = true;
                        if missed.incomplete {
                            changes.gap = Some(incomplete(&missed.error));
                        }
                    }
                    Event::Checkpoint { from: None, .. } if has_effects => {
                        changes.gap = Some(incomplete("the first checkpoint had failed"));
                    }
                    Event::Checkpoint { due: Some(due), .. } if due <= first => {
                        changes.gap = changes.gap.or(has_missed.then(|| WITH_EARLIER.into()));
                    }
                    Event::Checkpoint { from, tree, own, due, disputed, missed: None } => {
                        if due.unwrap_or(seq) > last {
                            break;
                        }
                        all_disputed.extend(disputed);
                        changes.spans.extend(from.filter(|_| own).map(|from| (from, tree)));
                    }
                    _ => {}
                }
            }
            if !all_disputed.is_empty() {
                let others = changes.gap.map(|gap| gap + " ").unwrap_or_default();
                changes.gap = Some(others + &changed_again(&all_disputed));
            }
            Ok(changes)
        });
        changes.await
    }
}

const WITH_EARLIER: &str = "Checkpoints were failing when this turn began, so some of its changes \
    were recorded with earlier ones, and are not included. The session's whole diff has them.";
