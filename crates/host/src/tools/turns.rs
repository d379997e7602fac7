//! Starting, directing and waiting for turns. A tool directs a turn by appending to the log.

use std::sync::Arc;

use wharfd_config::receivers_of_turn;
use wharfd_protocol::tools::{
    Cancelled, RunCommand, SessionApprove, SessionCancel, SessionPrompt, SessionSteer, SessionWait,
    SessionWithdraw, Steered, TurnReport, Withdrawn,
};
use wharfd_protocol::{Code, Draft, Event, Result, TurnId};
use wharfd_store::TurnState;

use super::images;
use super::report::{settled, wait_and_report};
use crate::call::Call;
use crate::policy::Quota;
use crate::session::Session;
use crate::turn::check_ready;

/// Cancelling takes well under a second, unless the disk or a process is stuck.
const CANCEL_SECONDS: f64 = 10.0;

pub(super) async fn prompt(
    call: Call,
    session: Arc<Session>,
    request: SessionPrompt,
) -> Result<TurnReport> {
    let (text, caller) = (non_blank(request.text)?, call.clone());
    let until_check = request.until_check == Some(true);
    if until_check {
        call.services.table.require::<RunCommand>(&call.principal)?;
        session.check_command()?;
    }
    let images = images::read(&call, &session, request.images.unwrap_or_default()).await;
    let reserve = |quota| call.policy().reserve(&call.principal, &session.header, quota);
    let reopening = match session.summary().closed {
        true => reserve(Quota::OpenSessions).await.map(Some),
        false => Ok(None),
    };
    let running = reserve(Quota::RunningTurns).await;
    let header = session.header.clone();
    let started = session.change(move |mut log| {
        let idempotency = caller.idempotency.clone();
        if let Some(first) = caller.repeated_entry(&mut log)? {
            return Ok(TurnId(first));
        }
        if let Some(open) = log.summary().open_turn() {
            return Err(Code::SessionBusy.because(match &open.state {
                TurnState::NeedsApproval(approval) => format!(
                    "{} waits for {}. Call session_approve or session_cancel.",
                    open.id, approval.approval_id
                ),
                _ => format!(
                    "{} is running. Call session_wait, session_steer or session_cancel.",
                    open.id
                ),
            }));
        }
        if log.summary().restoring.is_some() {
            return Err(super::restore::busy());
        }
        check_ready(caller.config(), &caller.sessions().locations, &header)?;
        let images = images?;
        // A quota's error comes last, because a repeat or a busy session has a better answer.
        let _reserved = (reopening?, running?);
        let id = TurnId(log.summary().last_seq + 1);
        let role = caller.principal.logged_role();
        let notify = receivers_of_turn(&caller.config().notify);
        let event = Event::TurnStarted { text, images, role, idempotency, until_check, notify };
        log.append(of_turn(&caller, id, event))?;
        Ok(id)
    });
    let id = started.await?;
    call.sessions().wake_turn(&session);
    wait_and_report(&call, &session, id, request.wait_seconds).await
}

pub(super) async fn wait(
    call: Call,
    session: Arc<Session>,
    request: SessionWait,
) -> Result<TurnReport> {
    let id = request.turn_id.map_or_else(|| latest_turn(&session), Ok)?;
    wait_and_report(&call, &session, id, request.wait_seconds).await
}

pub(super) async fn steer(
    call: Call,
    session: Arc<Session>,
    request: SessionSteer,
) -> Result<Steered> {
    let text = non_blank(request.text)?;
    let steered = session.change(move |mut log| {
        let idempotency = call.idempotency.clone();
        if let Some(first) = call.repeated_entry(&mut log)? {
            return Ok(first);
        }
        let open = log.summary().open_turn().filter(|turn| turn.state != TurnState::Cancelling);
        let none = || {
            Code::InvalidArgument.because("No turn is running. Send the text with session_prompt.")
        };
        let turn_id = open.ok_or_else(none)?.id;
        Ok(log.append(of_turn(&call, turn_id, Event::Steered { text, idempotency }))?)
    });
    let seq = steered.await?;
    let turn_id = session.read(move |log| log.entry(seq)).await?.and_then(|entry| entry.turn_id);
    Ok(Steered { turn_id: turn_id.map_or_else(|| latest_turn(&session), Ok)? })
}

pub(super) async fn cancel(
    call: Call,
    session: Arc<Session>,
    request: SessionCancel,
) -> Result<Cancelled> {
    let turn_id = stop_turn(&call, &session, request.turn_id).await?;
    Ok(Cancelled { cancelled: turn_id.is_some(), turn_id })
}

/// Cancels the open turn, if there is one, and waits for its end.
pub(super) async fn stop_turn(
    call: &Call,
    session: &Arc<Session>,
    only: Option<TurnId>,
) -> Result<Option<TurnId>> {
    let open = session.summary().open_turn().map(|turn| turn.id);
    let Some(id) = open.filter(|id| only.is_none_or(|only| only == *id)) else { return Ok(None) };
    let request = of_turn(call, id, Event::CancelRequested);
    let logged = session.change(move |log| {
        if log
            .summary()
            .open_turn()
            .is_some_and(|turn| turn.id == id && turn.state != TurnState::Cancelling)
        {
            log.append(request)?;
        }
        Ok(())
    });
    let logged = logged.await;
    // Stop the turn's command even if the disk is too full to log the request.
    session.turn_slot.cancel(id);
    logged?;
    call.sessions().wake_turn(session);
    call.detached().wait_for(Some(CANCEL_SECONDS), settled(call, session, id)).await;
    Ok(Some(id))
}

pub(super) async fn approve(
    call: Call,
    session: Arc<Session>,
    request: SessionApprove,
) -> Result<TurnReport> {
    let SessionApprove { approval_id, allow, remember, reason, wait_seconds } = request;
    let reason = reason.filter(|reason| !reason.trim().is_empty());
    if allow && reason.is_some() {
        return Err(Code::InvalidArgument
            .because("reason goes with a denial. To add guidance, use session_steer."));
    }
    let caller = call.clone();
    let decided = session.change(move |log| {
        let pending = log.summary().pending_approval().map(|approval| approval.approval_id);
        let Some(id) =
            log.summary().open_turn().filter(|_| pending == Some(approval_id)).map(|turn| turn.id)
        else {
            let instead = pending
                .map_or("session_wait shows how the turn stands".into(), |id| format!("{id} is"));
            return Err(Code::NotFound.because(format!("{approval_id} is not pending; {instead}.")));
        };
        let remember = allow && remember == Some(true);
        log.append(of_turn(
            &caller,
            id,
            Event::ApprovalDecided { approval_id, allow, remember, reason },
        ))?;
        Ok(id)
    });
    let id = decided.await?;
    call.sessions().wake_turn(&session);
    wait_and_report(&call, &session, id, wait_seconds).await
}

pub(super) async fn withdraw(
    call: Call,
    session: Arc<Session>,
    SessionWithdraw { tool }: SessionWithdraw,
) -> Result<Withdrawn> {
    let withdrawn = session.change(move |log| {
        let mut allowed = log.summary().allowed_tools.clone();
        if allowed.remove(&tool) {
            log.append(call.draft(Event::ApprovalWithdrawn { tool }))?;
        }
        Ok(Withdrawn { allowed_tools: allowed.into_iter().collect() })
    });
    withdrawn.await
}

fn of_turn(call: &Call, id: TurnId, event: Event) -> Draft {
    Draft { turn_id: Some(id), ..call.draft(event) }
}

/// Providers refuse a blank message, and would go on refusing the conversation that holds it.
fn non_blank(text: String) -> Result<String> {
    Some(text)
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| Code::InvalidArgument.because("text is empty."))
}

pub(super) fn latest_turn(session: &Session) -> Result<TurnId> {
    session.summary().turn.as_ref().map(|turn| turn.id).ok_or_else(|| {
        Code::NotFound.because(format!(
            "Session {:?} has had no turn. session_prompt starts one.",
            session.header.name.as_str()
        ))
    })
}
