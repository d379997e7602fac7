//! `run_command` and `git`: start a program in the session's holder, and wait a while for its end.

use std::sync::Arc;
use wharfd_protocol::tools::*;

use wharfd_workspace::{
    End, Ending, Operation, Program, ReadTerminal, Start, TerminalId, TerminalState, Until, Wait,
};

use crate::session::Session;
use crate::{Call, Code, Output, Result};

/// Why a program may not have done what was expected of it.
pub(super) fn hint(
    call: &Call,
    session: &Session,
    ending: Option<Ending>,
    shown: &str,
) -> Option<String> {
    match ending {
        Some(Ending::Lost) => Some(LOST.into()),
        _ => call.host.denial_hint(session, shown),
    }
}

pub(super) async fn run(call: Call, session: Arc<Session>, request: RunCommand) -> Result<Ran> {
    let RunCommand { command, stdin, timeout_seconds, wait_seconds } = request;
    let start = start(
        &call,
        &session,
        Program::Shell { command, stdin, timeout_seconds },
        Until::Exit,
        wait_seconds,
    )
    .await?;
    attend(&call, &session, start.id, start).await
}

pub(super) async fn git(call: Call, session: Arc<Session>, Git { args }: Git) -> Result<Ran> {
    let start = start(&call, &session, Program::Git { args }, Until::Exit, None).await?;
    attend(&call, &session, start.id, start).await
}

pub(super) async fn start(
    call: &Call,
    session: &Session,
    program: Program,
    until: Until,
    wait_seconds: Option<f64>,
) -> Result<Start> {
    // The sandbox needs the store, and the call's intent is logged already.
    let sandbox = call.outlast_store(session, || call.host.sandbox(session));
    let sandbox = call.unless_cancelled(sandbox).await??;
    Ok(Start {
        id: TerminalId(call.intent.expect("a tool that runs programs has its intent logged")),
        turn: call.turn.as_ref().map(|turn| turn.turn_id.to_string()),
        program,
        sandbox,
        wait: Wait { until, seconds: call.wait_seconds(wait_seconds) },
    })
}

/// The result of the command, if it was one, whose intent an earlier host logged as this entry.
pub(crate) async fn recover(
    call: &Call,
    session: &Session,
    intent: u64,
    wait_seconds: Option<f64>,
) -> Result<Option<Output>> {
    let id = TerminalId(intent);
    let look = |seconds| ReadTerminal::at(id, Wait { until: Until::Exit, seconds });
    match call.operate(session, look(0.0)).await {
        Ok(sight) if !sight.interactive => {}
        Err(error) if error.code != Code::NotFound => return Err(error),
        _ => return Ok(None),
    }
    Output::new(attend(call, session, id, look(call.wait_seconds(wait_seconds))).await?).map(Some)
}

/// Waits on a command. It goes on waiting if the caller leaves, so that the log gets the outcome.
async fn attend(
    call: &Call,
    session: &Session,
    id: TerminalId,
    waiting: impl Operation<Output = TerminalState>,
) -> Result<Ran> {
    let patient = call.patient();
    let mut sight = patient.operate(session, waiting).await?;
    match &call.turn {
        Some(turn) if sight.ending.is_none() && call.cancel.is_cancelled() => {
            patient.operate(session, End::CommandsOf(turn.turn_id.to_string())).await?;
            sight = patient.operate(session, ReadTerminal::at(id, Wait::default())).await?;
        }
        // The next host takes up the wait.
        Some(_) if sight.ending.is_none() && call.host.is_stopping() => {
            return Err(crate::error::handed_over());
        }
        _ => {}
    }
    let TerminalState { ending, output, truncated, .. } = sight;
    // A command that succeeded may only have printed such words, unless they end a line as an error does.
    let is_error = |line: &&str| {
        line.ends_with(": Permission denied") || line.ends_with(": Operation not permitted")
    };
    let suspect = if exit_code(ending) == Some(0) {
        output.lines().find(is_error).unwrap_or_default()
    } else {
        &output
    };
    let hint = hint(call, session, ending, suspect);
    Ok(Ran {
        exit_code: exit_code(ending),
        timed_out: ending == Some(Ending::TimedOut),
        running: ending.is_none(),
        terminal_id: (ending.is_none() || truncated).then_some(id),
        hint,
        output,
        truncated,
        ending,
    })
}
