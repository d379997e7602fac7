//! Reading a session's checkpoints back from its log.
//!
//! A checkpoint that catches up after a failure counts at the place where it was due, which may be in an
//! earlier turn. It always comes before the next ordinary checkpoint.

use wharfd_protocol::{Entry, Event, Result};
use wharfd_workspace::{ObjectName, Span};

use super::Checkpointer;
use super::warnings::{RECORDED_EARLIER, changed_again, incomplete};

#[derive(Clone, Default)]
pub(crate) struct OwnChanges {
    /// Pairs of checkpoints, each before and after one change.
    pub spans: Vec<Span>,
    /// Why the spans may lack some of the changes.
    pub gap: Option<String>,
}

impl Checkpointer<'_> {
    /// The workspace as it was after the entry numbered `seq`. If there was no checkpoint by then, this
    /// is the first one, which precedes all of the session's own changes.
    pub async fn tree_after(self, seq: u64) -> Result<Option<ObjectName>> {
        let mut then = self.latest_in(&*self.session.summary_before(seq + 1).await?);
        let found = self.session.read(move |log| {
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
    pub async fn own_changes(self, first: u64, last: u64) -> Result<OwnChanges> {
        let key = [first, last, self.session.summary().last_seq];
        if let Some((_, changes)) = self.state.last_read.lock().as_ref().filter(|it| it.0 == key) {
            return Ok(changes.clone());
        }
        let changes = self.read_own_changes(first, last).await?;
        *self.state.last_read.lock() = Some((key, changes.clone()));
        Ok(changes)
    }

    async fn read_own_changes(self, first: u64, last: u64) -> Result<OwnChanges> {
        let changes = self.session.read(move |log| {
            let mut changes = OwnChanges::default();
            let (mut has_effects, mut has_missed) = (false, false);
            let (mut all_disputed, mut is_recorded_earlier) = (Vec::new(), false);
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
                        is_recorded_earlier |= has_missed;
                    }
                    Event::Checkpoint { from, tree, own, due, disputed, missed: None, .. } => {
                        if due.unwrap_or(seq) > last {
                            break;
                        }
                        all_disputed.extend(disputed);
                        changes.spans.extend(from.filter(|_| own).map(|from| (from, tree)));
                    }
                    _ => {}
                }
            }
            let gaps = [
                changes.gap,
                is_recorded_earlier.then(|| RECORDED_EARLIER.into()),
                (!all_disputed.is_empty()).then(|| changed_again(&all_disputed)),
            ];
            changes.gap = gaps.into_iter().flatten().reduce(|all, next| all + " " + &next);
            Ok(changes)
        });
        changes.await
    }
}
