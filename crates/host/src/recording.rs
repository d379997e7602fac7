//! Using the store for work that has no caller to fail, such as a turn. It must not drop an outcome or
//! skip an effect whose intent is logged, so it waits out a full disk or a database that is down.

use std::sync::Arc;
use std::time::Duration;

use wharfd_store::{Approval, ApprovalId, Draft, Event, Summary, TurnId};

use crate::session::Session;
use crate::{Call, Error, Host, Object, Result};

/// How often it is tried again while the log cannot be written.
pub(crate) const STORAGE_RETRY: Duration = Duration::from_millis(250);

impl Host {
    /// Returns the entry's number.
    pub(crate) async fn record(&self, session: &Arc<Session>, draft: Draft) -> Result<u64> {
        Ok(self.record_with(session, move |_| Some(draft.clone())).await?.unwrap_or_default())
    }

    /// Makes a turn's call wait for approval. The approval has the number of its entry.
    pub(crate) async fn record_question(
        &self,
        session: &Arc<Session>,
        (turn, call_id): (TurnId, String),
        tool: String,
        arguments: Object,
    ) -> Result<u64> {
        let asked = self.record_with(session, move |summary| {
            let approval_id = ApprovalId(summary.last_seq + 1);
            let approval =
                Approval { approval_id, tool: tool.clone(), arguments: arguments.clone() };
            Some(Draft::of_turn(
                turn,
                Event::ApprovalRequested { call_id: call_id.clone(), approval },
            ))
        });
        Ok(asked.await?.unwrap_or_default())
    }

    /// Appends the entry that `write` makes of the state, if it makes one.
    pub(crate) async fn record_with(
        &self,
        session: &Arc<Session>,
        write: impl Fn(&Summary) -> Option<Draft> + Send + Sync + 'static,
    ) -> Result<Option<u64>> {
        let write = Arc::new(write);
        let append = || {
            let write = write.clone();
            session.change(move |log| {
                Ok(write(log.summary()).map(|draft| log.append(draft)).transpose()?)
            })
        };
        session.retry_while(Error::is_temporary, append).await
    }
}

impl Call {
    /// Carries out a step that uses the store and is safe to repeat. A turn's call waits out an outage.
    /// Any other fails at once, as it has a caller to tell.
    pub(crate) async fn outlast_store<T, F: Future<Output = Result<T>>>(
        &self,
        session: &Session,
        step: impl Fn() -> F,
    ) -> Result<T> {
        if self.turn.is_some() { session.outlast_store(step).await } else { step().await }
    }
}

impl Session {
    /// Repeats a step of the session's turn while it fails because the store is down.
    pub(crate) async fn outlast_store<T, F: Future<Output = Result<T>>>(
        &self,
        step: impl Fn() -> F,
    ) -> Result<T> {
        self.retry_while(|error| error.is_store_outage, step).await
    }

    /// Repeats `step` until it works, fails for good or the host stops. Meanwhile, those who wait for
    /// the turn are told why it is held.
    async fn retry_while<T, F: Future<Output = Result<T>>>(
        &self,
        may_pass: fn(&Error) -> bool,
        step: impl Fn() -> F,
    ) -> Result<T> {
        let mut stall = None;
        loop {
            match step().await {
                Err(error) if may_pass(&error) && !self.stopping.is_cancelled() => {
                    stall.get_or_insert_with(|| Stall(self));
                    self.state.send_if_modified(|state| state.stalled.replace(error).is_none());
                }
                settled => return settled,
            }
            tokio::time::sleep(STORAGE_RETRY).await;
        }
    }
}

/// Clears the report that a turn is held, also when the wait is cancelled.
struct Stall<'a>(&'a Session);

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        self.0
            .state
            .send_if_modified(|state| state.stalled.take_if(|it| it.is_temporary()).is_some());
    }
}
