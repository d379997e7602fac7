//! Running turns. A task drives a session's turn from its log, and only while there is work to
//! do: a turn that waits for an approval has none. Others direct a turn by appending to the log.

mod briefing;
mod driver;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use wharfd_store::{Draft, Event, StopReason, Summary, TurnState};

use self::driver::Driver;
use crate::session::Session;
use crate::{Code, Error, Host, Result};

/// How often a turn tries again while its log cannot be written.
const STORAGE_RETRY: Duration = Duration::from_millis(250);

/// Makes sure that the session's turn, if it can go on, has a task to drive it.
pub(crate) fn wake(host: &Arc<Host>, session: &Arc<Session>) {
    spawn(host, session, false);
}

/// Like `wake`, for a turn that an earlier host began.
pub(crate) fn resume(host: &Arc<Host>, session: &Arc<Session>) {
    spawn(host, session, true);
}

fn spawn(host: &Arc<Host>, session: &Arc<Session>, resumed: bool) {
    let mut slot = session.driver.lock();
    let summary = session.summary();
    let Some(turn_id) = summary.open_turn().map(|turn| turn.id) else { return };
    if slot.is_some() || !summary.is_runnable() || host.stopping.is_cancelled() {
        return;
    }
    // A host that lacks the turn's model leaves it for one that has it.
    let is_cancelled = summary.open_turn().is_some_and(|turn| turn.state == TurnState::Cancelling);
    let stalled = host.models.get(session.header.model.as_deref()).err().filter(|_| !is_cancelled);
    session.state.send_modify(|state| state.stalled.clone_from(&stalled));
    if stalled.is_some() {
        return;
    }
    let cancel = CancellationToken::new();
    *slot = Some((turn_id, cancel.clone()));
    let span = tracing::info_span!("turn", session = %session.header.session_id, turn = %turn_id);
    let (task_host, session) = (host.clone(), session.clone());
    let task = async move {
        let host = task_host;
        let driving = Driver::new(host.clone(), session.clone(), turn_id, cancel).run(resumed);
        let driven = AssertUnwindSafe(driving).catch_unwind().await;
        let ended = match driven.unwrap_or_else(|_| Err(Error::panicked())) {
            Err(error) if !host.stopping.is_cancelled() => {
                let end = move |summary: &Summary| {
                    let usage = summary.open_turn().filter(|turn| turn.id == turn_id)?.usage;
                    let (stop_reason, error) = (StopReason::Error, Some(error.message.clone()));
                    let event =
                        Event::TurnEnded { stop_reason, final_text: String::new(), usage, error };
                    Some(Draft { turn_id: Some(turn_id), by: None, event })
                };
                record_with(&host, &session, end).await.map(drop)
            }
            driven => driven,
        };
        *session.driver.lock() = None;
        // A prompt or an approval that came just now found this task still in place.
        if ended.is_ok() {
            wake(&host, &session);
        }
    };
    host.work.spawn(task.instrument(span));
}

pub(crate) async fn record(host: &Host, session: &Arc<Session>, draft: Draft) -> Result<u64> {
    Ok(record_with(host, session, move |_| Some(draft.clone())).await?.unwrap_or_default())
}

/// Appends the entry that `write` makes of the state, if it makes one. A turn has no caller to
/// fail, and must not drop an outcome, so on a full disk it waits for room.
pub(crate) async fn record_with(
    host: &Host,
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
            Err(error) if error.code == Code::StorageFailed && !host.stopping.is_cancelled() => {
                session.state.send_if_modified(|state| state.stalled.replace(error).is_none());
                tokio::time::sleep(STORAGE_RETRY).await;
            }
            settled => return settled,
        }
    }
}
