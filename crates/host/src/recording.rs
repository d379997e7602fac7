//! Appending for work that has no caller to fail, such as a turn. It must not drop an outcome, so it
//! waits out a full disk or a database that is down.

use std::sync::Arc;
use std::time::Duration;

use wharfd_store::{Approval, ApprovalId, Draft, Event, Summary, TurnId};

use crate::session::Session;
use crate::{Host, Object, Result};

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
        loop {
            let write = write.clone();
            let appended = session.change(move |log| {
                Ok(write(log.summary()).map(|draft| log.append(draft)).transpose()?)
            });
            match appended.await {
                Err(error) if error.may_pass() && !self.is_stopping() => {
                    session.state.send_if_modified(|state| state.stalled.replace(error).is_none());
                    tokio::time::sleep(STORAGE_RETRY).await;
                }
                settled => return settled,
            }
        }
    }
}
