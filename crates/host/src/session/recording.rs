//! Using the store for work that has no caller to report a failure to, such as a turn.
//!
//! Such work must not drop an outcome, or skip an effect whose intent is logged. So it retries while
//! the disk is full or the database is down.

use std::sync::Arc;
use std::time::Duration;

use wharfd_protocol::{Approval, ApprovalId, Draft, Error, Event, Object, Result, TurnId};
use wharfd_store::Summary;

use super::Session;

/// The time between attempts while the store fails.
pub(crate) const STORAGE_RETRY: Duration = Duration::from_millis(250);

impl Session {
    /// Appends an entry, retrying while the store fails, and returns its number.
    pub async fn record(self: &Arc<Self>, draft: Draft) -> Result<u64> {
        Ok(self.record_with(move |_| Some(draft.clone())).await?.unwrap_or_default())
    }

    /// Logs that a turn's call needs approval. The approval's id is the number of that entry.
    pub async fn record_approval_request(
        self: &Arc<Self>,
        turn: TurnId,
        call_id: String,
        tool: String,
        arguments: Object,
        tape_line: Option<u64>,
    ) -> Result<u64> {
        let recorded = self.record_with(move |summary| {
            let approval_id = ApprovalId(summary.last_seq + 1);
            let approval =
                Approval { approval_id, tool: tool.clone(), arguments: arguments.clone() };
            let event = Event::ApprovalRequested { call_id: call_id.clone(), approval, tape_line };
            Some(Draft::of_turn(turn, event))
        });
        Ok(recorded.await?.unwrap_or_default())
    }

    /// Like `record`, for entries that depend on the state. They share one sync. Returns the number of the
    /// first, or `None` if `drafts` gives none.
    pub async fn record_with<D: IntoIterator<Item = Draft>>(
        self: &Arc<Self>,
        drafts: impl Fn(&Summary) -> D + Send + Sync + 'static,
    ) -> Result<Option<u64>> {
        let drafts = Arc::new(drafts);
        let append = || {
            let drafts = drafts.clone();
            self.change(move |log| {
                let mut drafts = drafts(log.summary()).into_iter();
                Ok(drafts.next().map(|first| log.append_all(first, drafts)).transpose()?)
            })
        };
        let first = self.retry_while(Error::is_temporary, append).await?;
        if first.is_some_and(|first| self.summary().unsent.iter().any(|(seq, _)| *seq >= first)) {
            let _ = self.unsent.send(self.id().clone());
        }
        Ok(first)
    }

    /// Repeats a step of the session's turn for as long as it fails because the store is down.
    pub async fn retry_during_outage<T, F: Future<Output = Result<T>>>(
        &self,
        step: impl Fn() -> F,
    ) -> Result<T> {
        self.retry_while(|error| error.is_store_outage, step).await
    }

    /// Carries out a step of a call that is safe to repeat. A turn's call waits for an outage to end. A
    /// direct call fails at once, because it has a caller to tell.
    pub async fn retry_if_turn<T, F: Future<Output = Result<T>>>(
        &self,
        turn: Option<TurnId>,
        step: impl Fn() -> F,
    ) -> Result<T> {
        if turn.is_some() { self.retry_during_outage(step).await } else { step().await }
    }

    /// Repeats `step` until it succeeds, fails in another way or the host stops. Meanwhile, callers who
    /// wait for the turn are told why it is stalled.
    pub async fn retry_while<T, F: Future<Output = Result<T>>>(
        &self,
        is_retried: fn(&Error) -> bool,
        step: impl Fn() -> F,
    ) -> Result<T> {
        let mut stall = None;
        loop {
            match step().await {
                Err(error) if is_retried(&error) && !self.tasks.is_stopping() => {
                    stall.get_or_insert_with(|| Stall(self));
                    self.state.stall(error);
                }
                result => return result,
            }
            tokio::time::sleep(STORAGE_RETRY).await;
        }
    }
}

/// Clears the report of a stall when dropped, which covers a retry that is cancelled.
struct Stall<'a>(&'a Session);

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        self.0.state.clear_temporary_stall();
    }
}
