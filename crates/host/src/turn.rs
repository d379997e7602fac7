//! Running turns. A task drives a session's turn from its log, and only while there is work to
//! do: a turn that waits for an approval has none. Others direct a turn by appending to the log.

mod briefing;
mod driver;
mod outside;
mod recent;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use wharfd_store::{Claim, Draft, Event, StopReason, TurnId, TurnState};
use wharfd_workspace::End;

use self::driver::Driver;
use self::outside::OutsideTurn;
pub(crate) use self::recent::Recent;
use crate::peers::Peers;
use crate::recording::STORAGE_RETRY;
use crate::session::{Driving, Session};
use crate::{Code, Error, Host, Result};

/// Makes sure that the session's turn, if it can go on, has a task to drive it.
pub(crate) fn wake(host: &Arc<Host>, session: &Arc<Session>) {
    let mut slot = session.driver.lock();
    let summary = session.summary();
    let Some(turn) = summary.open_turn() else { return };
    if slot.is_some() || !summary.is_runnable() || host.stopping.is_cancelled() {
        return;
    }
    // A host that lacks the turn's engine or workspace leaves it for one that has them.
    let is_cancelled = turn.state == TurnState::Cancelling;
    let stalled = host.check_engine(&session.header).err().filter(|_| !is_cancelled);
    session.state.send_modify(|state| state.stalled.clone_from(&stalled));
    if stalled.is_some() || (session.is_elsewhere && !is_cancelled) {
        return;
    }
    let (turn_id, (cancel, superseded)) = (turn.id, Default::default());
    let driving = slot.insert(Driving { turn_id, cancel, superseded }).clone();
    let span = tracing::info_span!(parent: None, "turn", session_id = %session.header.session_id, %turn_id);
    let (task_host, session) = (host.clone(), session.clone());
    let task = async move {
        let host = task_host;
        host.metrics.turns_running.inc();
        session.peers.hold();
        let ended = tokio::select! {
            ended = see_through(&host, &session, &driving) => ended,
            () = driving.superseded.cancelled() => Ok(()),
            never = host.speak_for(&session) => match never {},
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

/// Drives the turn through outages of the store, and ends it if it fails. `session_busy` means that
/// it is another replica's.
async fn see_through(host: &Arc<Host>, session: &Arc<Session>, driving: &Driving) -> Result<()> {
    loop {
        let driven = AssertUnwindSafe(drive(host, session, driving)).catch_unwind().await;
        match driven.unwrap_or_else(|_| Err(Error::bug("a panic"))) {
            Err(error) if host.is_stopping() || error.code == Code::SessionBusy => {
                return Err(error);
            }
            Err(error) if error.code == Code::Unavailable => {
                tokio::time::sleep(STORAGE_RETRY).await
            }
            Err(error) => {
                let ending = Ending {
                    stop_reason: StopReason::Error,
                    error: Some(error.message),
                    final_text: String::new(),
                    seen: 0,
                };
                return end(host, session, driving.turn_id, &driving.cancel, ending).await;
            }
            Ok(()) => return Ok(()),
        }
    }
}

async fn drive(host: &Arc<Host>, session: &Arc<Session>, driving: &Driving) -> Result<()> {
    let (id, cancel) = (driving.turn_id, &driving.cancel);
    let claim = session.claim(move |summary| summary.open_turn().is_some_and(|turn| turn.id == id));
    let claim = claim.await?;
    if claim == Claim::NotOurs {
        return Err(wharfd_store::Error::Fenced.into());
    }
    require_role(host, session, id).await?;
    match &session.header.agent {
        None => {
            Driver::new(host.clone(), session.clone(), id, cancel.clone())
                .run(claim == Claim::TakenOver)
                .await
        }
        Some(name) => OutsideTurn::new(host, session, id, name, cancel).run().await,
    }
}

/// Fails a turn whose role has been removed from the config, and ends the commands that it began.
/// One that is being cancelled is left to end that way.
async fn require_role(host: &Host, session: &Session, id: TurnId) -> Result<()> {
    let is_cancelled =
        session.summary().open_turn().is_none_or(|it| it.state == TurnState::Cancelling);
    let checked = if is_cancelled { Ok(()) } else { host.actor(session).check_role() };
    if checked.is_err() {
        let commands = End::CommandsOf(id.to_string());
        let _ = session.workspace.call(commands, &CancellationToken::new()).await;
    }
    checked
}

struct Ending {
    stop_reason: StopReason,
    error: Option<String>,
    final_text: String,
    /// The last entry that the agent has read.
    seen: u64,
}

/// Ends the turn, unless the agent is done and text has been steered in that it has not seen.
async fn end(
    host: &Host,
    session: &Arc<Session>,
    id: TurnId,
    cancel: &CancellationToken,
    ending: Ending,
) -> Result<()> {
    match session.tree() {
        Some(_) => session.checkpoint_between_calls().await,
        // The first checkpoint of a large workspace takes a while.
        None => _ = cancel.run_until_cancelled(session.checkpoint_between_calls()).await,
    }
    let Ending { stop_reason, error, final_text, seen } = ending;
    let usage = session.summary().open_turn().map(|turn| turn.usage).unwrap_or_default();
    let ended = host.record_with(session, move |summary| {
        summary.open_turn().filter(|turn| {
            turn.id == id && (stop_reason != StopReason::EndTurn || turn.last_steer <= seen)
        })?;
        let event = Event::TurnEnded {
            stop_reason,
            final_text: final_text.clone(),
            usage,
            error: error.clone(),
        };
        Some(Draft::of_turn(id, event))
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
