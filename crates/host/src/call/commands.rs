//! Starting a program for a call, and waiting for a command to end.
//!
//! A program's id is the number of its call's intent. That is how the next host finds a command that was
//! running when this one stopped.

use wharfd_protocol::tools::{Ending, LOST, Ran, exit_code};
use wharfd_protocol::{Code, Error, Result, TerminalId, Unfinished};
use wharfd_workspace::{End, Operation, Program, ReadTerminal, Start, TerminalState, Until, Wait};

use super::{Call, Returned};
use crate::session::Session;

/// How a shell's tools end a line about a path that the sandbox has denied or does not show.
const DENIALS: [&str; 4] = [
    ": Permission denied",
    ": Operation not permitted",
    ": Read-only file system",
    ": No such file or directory",
];

/// The request that starts `program` in the session's sandbox.
pub(crate) async fn start_request(
    call: &Call,
    session: &Session,
    program: Program,
    wait: Wait,
) -> Result<Start> {
    let intent =
        call.intent.ok_or_else(|| Error::bug("a tool that runs a program has no intent"))?;
    // The sandbox needs the store. The intent is logged already, so a turn must wait for the store.
    let sandbox = session.retry_if_turn(call.turn_id(), || session.sandbox());
    let sandbox = call.unless_cancelled(sandbox).await?;
    let turn = call.turn_id().map(|turn| turn.to_string());
    Ok(Start { id: TerminalId(intent), turn, program, sandbox, wait })
}

/// Runs a command, and waits for up to `wait_seconds` for it to end.
pub(crate) async fn run(
    call: &Call,
    session: &Session,
    program: Program,
    wait_seconds: Option<f64>,
) -> Result<Ran> {
    let wait = Wait { until: Until::Exit, seconds: call.wait_seconds(wait_seconds) };
    let start = start_request(call, session, program, wait).await?;
    await_command(call, session, start.id, start).await
}

/// Waits for the command whose intent an earlier host logged. `None` if the call started no command.
pub(crate) async fn recover(
    call: &Call,
    session: &Session,
    intent: u64,
    wait_seconds: Option<f64>,
) -> Result<Option<Returned>> {
    let id = TerminalId(intent);
    let read = |seconds| ReadTerminal::at(id, Wait { until: Until::Exit, seconds });
    let ran = match call.operate(session, read(0.0)).await {
        Ok(state) if state.interactive => return Ok(None),
        // An ended command is not read again, because the next command to start may remove its folder.
        Ok(state) if state.ending.is_some() => result_of(session, id, state),
        Ok(_) => await_command(call, session, id, read(call.wait_seconds(wait_seconds))).await?,
        Err(error) if error.code == Code::NotFound => return Ok(None),
        Err(error) => return Err(error),
    };
    Ok(Some(Returned::of(Ok(ran))))
}

/// Whether a turn's wait for its command was cut short because the host is stopping. The outcome is then
/// not logged, and the next host takes up the wait.
pub(crate) fn is_handed_over(call: &Call, returned: &Returned) -> bool {
    returned.unfinished == Some(Unfinished::Command)
        && call.services.tasks.is_stopping()
        && !call.cancel.is_cancelled()
}

/// The wait goes on if the client leaves, so that the log gets the outcome.
async fn await_command(
    call: &Call,
    session: &Session,
    id: TerminalId,
    request: impl Operation<Output = TerminalState>,
) -> Result<Ran> {
    let detached = call.detached();
    let mut state = detached.operate(session, request).await?;
    if let Some(turn) = call.turn_id()
        && state.ending.is_none()
        && call.cancel.is_cancelled()
    {
        detached.operate(session, End::CommandsOf(turn.to_string())).await?;
        state = detached.operate(session, ReadTerminal::at(id, Wait::default())).await?;
    }
    Ok(result_of(session, id, state))
}

fn result_of(session: &Session, id: TerminalId, state: TerminalState) -> Ran {
    let TerminalState { ending, output, truncated, incidents, .. } = state;
    // A command that succeeded may merely have printed such words, so only an error's form counts.
    let is_denial = |line: &&str| DENIALS.iter().any(|denial| line.ends_with(denial));
    let suspect = match exit_code(ending) {
        Some(0) => output.lines().find(is_denial).unwrap_or_default(),
        _ => &output,
    };
    Ran {
        hint: hint(session, ending, suspect, &incidents),
        exit_code: exit_code(ending),
        timed_out: ending == Some(Ending::TimedOut),
        running: ending.is_none(),
        terminal_id: (ending.is_none() || truncated).then_some(id),
        output,
        truncated,
        ending,
    }
}

/// Says why a program may not have done what was expected of it.
pub(crate) fn hint(
    session: &Session,
    ending: Option<Ending>,
    output: &str,
    incidents: &[String],
) -> Option<String> {
    if ending == Some(Ending::Lost) {
        return Some(LOST.into());
    }
    let settings = session.workspace.settings();
    let guess = session.location.denial_hint(output, settings, session.is_read_only());
    let has_failed = exit_code(ending).is_some_and(|code| code != 0);
    let setup = session.summary().work.setup.filter(|it| has_failed && it.has_failed());
    let setup = setup.map(|it| format!("The session's set-up had failed: see {}.", it.terminal_id));
    incidents.iter().cloned().chain(guess).chain(setup).reduce(|all, next| format!("{all} {next}"))
}
