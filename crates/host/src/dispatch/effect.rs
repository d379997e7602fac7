//! Running a tool that has an effect at most once: permission, then intent, then outcome.

use std::sync::Arc;
use std::time::Duration;

use wharfd_store::{ApprovalMode, Event, KeyUse, ToolOutcome};

use crate::checkpoints::Window;
use crate::output::{clip_strings, outcome};
use crate::session::Session;
use crate::tools::recover;
use crate::{Access, Call, Code, Error, Object, Output, Result};

#[derive(Clone, Copy)]
pub(super) struct Effect<'a> {
    pub name: &'a str,
    pub access: Access,
    /// An argument that may be a secret.
    pub unlogged: Option<&'a str>,
}

pub(super) async fn run_once<F: Future<Output = Result<Output>>>(
    call: Call,
    session: &Arc<Session>,
    tool: Effect<'_>,
    mut arguments: Object,
    run: impl FnOnce(Call) -> F,
) -> Result<Output> {
    permit(&call, session, tool, &arguments).await?;
    let open = || Box::pin(Window::open(&call, session, tool.access, &arguments));
    // The first checkpoint of a large workspace takes a while.
    let window = call.unless_cancelled(call.outlast_store(session, open)).await??;
    let budget = call.host.config.limits.result_bytes;
    arguments.values_mut().for_each(|value| _ = clip_strings(value, budget));
    if let Some(value) = tool.unlogged.and_then(|name| arguments.get_mut(name)) {
        *value = "[not logged]".into();
    }

    let call_id = call.turn.as_ref().map(|turn| turn.call_id.clone());
    let intent = call.draft(Event::ToolStarted {
        tool: tool.name.into(),
        call_id: call_id.clone(),
        arguments: arguments.into(),
        idempotency: call.idempotency.clone(),
    });
    let finished = |started, result: &Result<Output>| {
        let mut outcome = outcome(result);
        let structured = result.as_ref().ok().filter(|_| call.idempotency.is_some());
        outcome.result = structured.map(|output| output.structured.clone());
        call.draft(Event::ToolFinished {
            tool: tool.name.into(),
            call_id,
            started: Some(started),
            outcome,
        })
    };

    if call.turn.is_some() {
        let started = call.host.record(session, intent).await?;
        let result =
            window.run(Box::pin(run(Call { intent: Some(started), ..call.clone() }))).await;
        if !result.as_ref().is_err_and(crate::error::is_handed_over) {
            call.host.record(session, finished(started, &result)).await?;
        }
        return result;
    }

    let (key, running) = (call.idempotency.clone(), session.clone());
    let begun = session.change(move |mut log| {
        if let Some(first) = key.map(|key| log.key_use(&key.key)).transpose()?.flatten() {
            return Ok(Err(first));
        }
        let (started, hold) = log.begin_call(intent)?;
        running.state.send_modify(|state| _ = state.in_flight.insert(started));
        Ok(Ok((started, hold)))
    });
    let (started, _known_to_replicas) = match begun.await? {
        Ok(begun) => begun,
        Err(first) => {
            drop(window);
            return repeat(&call, session, first).await;
        }
    };
    let result = window.run(Box::pin(run(Call { intent: Some(started), ..call.clone() }))).await;
    let logged = session.append(finished(started, &result)).await;
    session.state.send_modify(|state| _ = state.in_flight.remove(&started));
    match logged {
        Err(error) if result.is_ok() => {
            let message =
                format!("{} ran, but its outcome could not be logged. {error}", tool.name);
            let sentences = Vec::from_iter([message].into_iter().chain(session.checkpoint_error()));
            Err(error.code.because(sentences.join(" ")))
        }
        _ => result,
    }
}

/// The table of approvals. Asking logs the request and fails the call; the turn then waits.
async fn permit(
    call: &Call,
    session: &Arc<Session>,
    tool: Effect<'_>,
    arguments: &Object,
) -> Result<()> {
    match (call.host.approval_mode(session), &call.turn) {
        // Programs get a sandbox in which they cannot write.
        (ApprovalMode::ReadOnly, _) if tool.access == Access::Write => Err(Code::Forbidden
            .because(format!(
                "This session is read_only, so {} is not allowed. Open another session to make \
                 changes.",
                tool.name
            ))),
        (ApprovalMode::Ask, Some(turn))
            if !turn.approved && !session.summary().allowed_tools.contains(tool.name) =>
        {
            let asker = (turn.turn_id, turn.call_id.clone());
            call.host.record_question(session, asker, tool.name.into(), arguments.clone()).await?;
            Err(Code::Forbidden.because("The call waits for approval."))
        }
        _ => Ok(()),
    }
}

/// The outcome of the call that first used this idempotency key.
async fn repeat(call: &Call, session: &Arc<Session>, first: KeyUse) -> Result<Output> {
    call.check_repeats(Some(&first.idempotency))?;
    if call.wait_for(Some(f64::MAX), ended(session, first.seq)).await.transpose()?.is_none() {
        return Err(
            Code::Unavailable.because("The first call with this key is still running. Call again.")
        );
    }
    let outcome = session.read(move |log| {
        log.seek(first.seq)?;
        for entry in log.entries() {
            if let Event::ToolFinished { started, outcome, .. } = entry?.event
                && started == Some(first.seq)
            {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    });
    match outcome.await? {
        Some(ToolOutcome { text, result: Some(structured), image, .. }) => {
            Ok(Output { structured, text, image })
        }
        Some(failed) => Err(Error::from_body(&failed.text).unwrap_or_else(unknown)),
        None => recover(call, session, first.seq, None).await?.ok_or_else(unknown),
    }
}

/// Returns once no host runs the direct call that has this intent.
async fn ended(session: &Arc<Session>, intent: u64) -> Result<()> {
    let mut state = session.state.subscribe();
    let _ = state.wait_for(|state| !state.in_flight.contains(&intent)).await;
    while session.is_contended
        && session.with_log(move |mut log| Ok(log.calls_of_others()?.contains(&intent))).await?
    {
        // Nothing tells of a lease that lapses.
        let _ = tokio::time::timeout(Duration::from_secs(1), state.changed()).await;
    }
    Ok(())
}

fn unknown() -> Error {
    Code::Unavailable.because(
        "The outcome of the first call with this key is unknown: the host was interrupted while it \
         ran. It was not run again. Check what it did, then use a new key.",
    )
}
