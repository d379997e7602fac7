//! Running turns. A task drives a session's turn from its log, and only while there is work to
//! do: a turn that waits for an approval has none. Others direct a turn by appending to the log.

mod briefing;
mod driver;
mod outside;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use wharfd_store::{Draft, Event, StopReason, Summary, TurnId, TurnState};

use self::driver::Driver;
use self::outside::OutsideTurn;
use crate::peers::Peers;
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
    // A host that lacks the turn's engine leaves it for one that has it.
    let is_cancelled = summary.open_turn().is_some_and(|turn| turn.state == TurnState::Cancelling);
    let stalled = host.check_engine(&session.header).err().filter(|_| !is_cancelled);
    session.state.send_modify(|state| state.stalled.clone_from(&stalled));
    if stalled.is_some() {
        return;
    }
    let cancel = CancellationToken::new();
    *slot = Some((turn_id, cancel.clone()));
    let span = tracing::info_span!(parent: None, "turn", session_id = %session.header.session_id, %turn_id);
    let (task_host, session) = (host.clone(), session.clone());
    let task = async move {
        let host = task_host;
        host.metrics.turns_running.inc();
        session.peers.hold();
        let driving = async {
            match &session.header.agent {
                None => {
                    Driver::new(host.clone(), session.clone(), turn_id, cancel).run(resumed).await
                }
                Some(name) => OutsideTurn::new(&host, &session, turn_id, name, &cancel).run().await,
            }
        };
        let driven = AssertUnwindSafe(driving).catch_unwind().await;
        let ended = match driven.unwrap_or_else(|_| Err(Error::panicked())) {
            Err(error) if !host.stopping.is_cancelled() => {
                let ending = Ending {
                    stop_reason: StopReason::Error,
                    error: Some(error.message),
                    final_text: String::new(),
                    seen: 0,
                };
                end(&host, &session, turn_id, ending).await
            }
            driven => driven,
        };
        Peers::release(&host, &session);
        host.metrics.turns_running.dec();
        *session.driver.lock() = None;
        // A prompt or an approval that came just now found this task still in place.
        if ended.is_ok() {
            wake(&host, &session);
        }
    };
    host.work.spawn(task.instrument(span));
}

struct Ending {
    stop_reason: StopReason,
    error: Option<String>,
    final_text: String,
    /// The last entry that the agent has read.
    seen: u64,
}

/// Ends the turn, unless the agent is done and text has been steered in that it has not seen.
async fn end(host: &Host, session: &Arc<Session>, id: TurnId, ending: Ending) -> Result<()> {
    if session.tree().is_some() {
        session.checkpoint_between_calls().await;
    }
    let Ending { stop_reason, error, final_text, seen } = ending;
    let usage = session.summary().open_turn().map(|turn| turn.usage).unwrap_or_default();
    let ended = record_with(host, session, move |summary| {
        summary.open_turn().filter(|turn| {
            turn.id == id && (stop_reason != StopReason::EndTurn || turn.last_steer <= seen)
        })?;
        let event = Event::TurnEnded {
            stop_reason,
            final_text: final_text.clone(),
            usage,
            error: error.clone(),
        };
        Some(Draft { turn_id: Some(id), by: None, event })
    });
    if ended.await?.is_some() {
        host.metrics.count_turn(stop_reason, usage);
        tracing::info!(
            stop_reason = crate::word(stop_reason),
            tokens = usage.total(),
            "turn ended"
        );
    }
    Ok(())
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
