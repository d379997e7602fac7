//! Waiting for a turn, and reporting its state or outcome.

use std::sync::Arc;

use jiff::Timestamp;
use wharfd_protocol::text::{clip, clip_strings, minute};
use wharfd_protocol::tools::TurnReport;
use wharfd_protocol::{Approval, Code, Event, Result, StopReason, TurnId, Usage};
use wharfd_store::{Summary, Turn, TurnState};

use crate::call::{Call, TAKING_FIRST_CHECKPOINT};
use crate::session::{Session, State};

/// Shortens the long arguments of an approval, for a result that holds many approvals.
pub(super) fn clip_arguments(mut approval: Approval, bytes: usize) -> Approval {
    approval.arguments.values_mut().for_each(|value| _ = clip_strings(value, bytes));
    approval
}

/// Returns once the turn is not running, or cannot go on for now.
pub(super) async fn settled(call: &Call, session: &Session, id: TurnId) {
    let settled = session.state.wait_until(|state| {
        let running = is_running(state, id) && !state.deleted && state.stalled.is_none();
        if running {
            call.report_progress(|| activity(state));
        }
        !running
    });
    settled.await;
}

pub(super) async fn wait_and_report(
    call: &Call,
    session: &Arc<Session>,
    id: TurnId,
    wait_seconds: Option<f64>,
) -> Result<TurnReport> {
    call.wait_for(wait_seconds, settled(call, session, id)).await;
    check_not_stalled(session, id)?;
    report(session, &session.summary(), id, call.result_bytes()).await
}

pub(super) fn check_not_stalled(session: &Session, id: TurnId) -> Result<()> {
    let state = session.state.now();
    match &state.stalled {
        _ if state.deleted => Err(wharfd_store::Error::Gone.into()),
        Some(error) if is_running(&state, id) => Err(error.code.because(format!(
            "{error} The turn is held and goes on by itself once that is fixed; \
             session_wait then gives its outcome."
        ))),
        _ => Ok(()),
    }
}

fn is_running(state: &State, id: TurnId) -> bool {
    state
        .summary
        .turn
        .as_ref()
        .is_some_and(|turn| turn.id == id && turn.stop_reason() == StopReason::Running)
}

fn paused_until(turn: &Turn) -> Option<Timestamp> {
    turn.paused_until.filter(|until| *until > wharfd_store::now())
}

/// The field `paused_until` of a result.
pub(super) fn pause_end(turn: &Turn) -> Option<String> {
    paused_until(turn).map(|until| format!("{until:.0}"))
}

fn activity(state: &State) -> String {
    let Some(turn) = &state.summary.turn else { return String::new() };
    if let Some(error) = &state.stalled {
        return format!("held: {error}");
    }
    if state.summary.work.running_check().is_some_and(|check| check.turn == Some(turn.id)) {
        return "running the check".into();
    }
    match (&state.note, &turn.tool) {
        _ if state.is_taking_first_checkpoint => TAKING_FIRST_CHECKPOINT.into(),
        _ if let Some(until) = paused_until(turn) => {
            format!("paused by a rate limit until {}", minute(until))
        }
        (Some(note), _) => note.clone(),
        (None, Some(tool)) => format!("step {}: {tool}", turn.steps),
        (None, None) if turn.is_outside => "the agent is working".into(),
        (None, None) => format!("step {}: asking the model", turn.steps + 1),
    }
}

pub(super) async fn report(
    session: &Arc<Session>,
    summary: &Summary,
    id: TurnId,
    budget: usize,
) -> Result<TurnReport> {
    let mut report = TurnReport {
        session_id: session.id().clone(),
        name: session.header.name.clone(),
        turn_id: id,
        stop_reason: StopReason::Interrupted,
        final_text: String::new(),
        usage: Usage::default(),
        started_at: String::new(),
        updated_at: summary.updated_at.to_string(),
        activity: None,
        paused_until: None,
        error: None,
        approval: None,
        fell_back: None,
        checkpoint_error: session.checkpoints().error(),
        warnings: Vec::new(),
    };
    let mut search_from = id.0;
    if let Some(turn) = summary.turn.as_ref().filter(|turn| turn.id == id) {
        (report.started_at, report.usage) = (turn.started_at.to_string(), turn.usage);
        (report.stop_reason, report.fell_back) = (turn.stop_reason(), turn.fell_back.clone());
        report.warnings.clone_from(&turn.warnings);
        let TurnState::Ended { seq, .. } = turn.state else {
            report.approval = summary.pending_approval().cloned();
            report.activity = report.approval.is_none().then(|| activity(&session.state.now()));
            report.paused_until = pause_end(turn);
            return Ok(report);
        };
        search_from = seq;
    }
    let found = session.read_from(search_from, move |log| {
        log.seek(search_from)?;
        for entry in log.entries() {
            let entry = entry?;
            match entry.turn_id {
                None if !report.started_at.is_empty() => continue,
                turn_id if turn_id != Some(id) => break,
                _ if report.started_at.is_empty() => report.started_at = entry.at.to_string(),
                _ => {}
            }
            if let Event::Reply { reply, .. } = &entry.event {
                report.fell_back = reply.fell_back.clone().or(report.fell_back);
                reply.add_warnings_to(&mut report.warnings);
            }
            if let Event::TurnEnded { stop_reason, final_text, usage, error, .. } = entry.event {
                let (final_text, updated_at) =
                    (clip(&final_text, budget).into_owned(), entry.at.to_string());
                return Ok(Some(TurnReport {
                    stop_reason,
                    final_text,
                    usage,
                    error,
                    updated_at,
                    ..report
                }));
            }
        }
        report.error = Some("The entry that ended this turn is damaged.".into());
        Ok(Some(report).filter(|report| !report.started_at.is_empty()))
    });
    found.await?.ok_or_else(|| {
        Code::NotFound
            .because(format!("This session has no {id}. Leave turn_id out for its latest turn."))
    })
}
