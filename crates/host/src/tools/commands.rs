//! `run_command` and `git`: start a program in the session's holder, and wait a while for its end.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wharfd_workspace::{
    End, Ending, Look, Operation, Program, Sight, Start, TerminalId, Until, Wait,
};

use crate::output::with_notes;
use crate::session::Session;
use crate::{Call, Code, Error, Output, Result, ToolOutput};

#[derive(Deserialize, JsonSchema)]
pub(super) struct RunCommand {
    /// Shell text, run by bash in the workspace.
    command: String,
    /// Text for its standard input.
    stdin: Option<String>,
    /// When to kill it and all it started. Default: never.
    #[schemars(range(min = 0))]
    timeout_seconds: Option<f64>,
    /// How long to wait; after that it runs on as terminal_id. Default 45.
    #[schemars(range(min = 0))]
    wait_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Git {
    /// Arguments after "git", one per item, such as ["commit", "-m", "Fix the parser"].
    args: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Ran {
    /// 128 + N after signal N. Absent if it still runs or was stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    /// Standard output and error, as they interleaved.
    output: String,
    /// The middle of the output was left out.
    truncated: bool,
    timed_out: bool,
    running: bool,
    /// Set if it still runs or was truncated.
    #[serde(skip_serializing_if = "Option::is_none")]
    terminal_id: Option<TerminalId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(skip)]
    ending: Option<Ending>,
}

impl ToolOutput for Ran {
    fn text(&self) -> Option<String> {
        let follow = self.terminal_id.map(|id| match self.running {
            true => format!(
                "Wait for {id} with terminal_read and wait_for_exit, or end it with terminal_close"
            ),
            false => {
                format!("terminal_read on {id} with cursor \"start\" pages through the output")
            }
        });
        with_notes(
            &self.output,
            [Some(standing(self.ending)), follow, self.hint.clone().filter(|hint| hint != LOST)],
        )
    }
}

pub(super) fn standing(ending: Option<Ending>) -> String {
    match ending {
        None => "Still running".into(),
        Some(Ending::Exited(code)) => format!("Exit code {code}"),
        Some(Ending::TimedOut) => "Timed out, and was killed".into(),
        Some(Ending::Stopped) => "Stopped before it finished".into(),
        Some(Ending::Lost) => LOST.into(),
    }
}

pub(super) const LOST: &str =
    "Lost: the process that held it died, so its outcome is unknown. It was not run again";

pub(super) fn exit_code(ending: Option<Ending>) -> Option<i32> {
    if let Some(Ending::Exited(code)) = ending { Some(code) } else { None }
}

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
    let look = |seconds| Look::at(id, Wait { until: Until::Exit, seconds });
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
    waiting: impl Operation<Output = Sight>,
) -> Result<Ran> {
    let patient = call.patient();
    let mut sight = patient.operate(session, waiting).await?;
    match &call.turn {
        Some(turn) if sight.ending.is_none() && call.cancel.is_cancelled() => {
            patient.operate(session, End::CommandsOf(turn.turn_id.to_string())).await?;
            sight = patient.operate(session, Look::at(id, Wait::default())).await?;
        }
        // The next host takes up the wait.
        Some(_) if sight.ending.is_none() && call.host.is_stopping() => {
            return Err(Error::handed_over());
        }
        _ => {}
    }
    let Sight { ending, output, truncated, .. } = sight;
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
