//! `session_check`, what a status says of the check, and `require_check`.

use std::sync::Arc;

use wharfd_protocol::tools::{CheckStatus, Checked, Ran, SessionCheck};
use wharfd_protocol::{CheckOutcome, Code, Event, Result, TerminalId};
use wharfd_store::CheckRun;
use wharfd_workspace::{ReadTerminal, TerminalState, Wait};

use super::fleet::count_behind;
use crate::call::{Call, commands};
use crate::session::{Checker, Session};

/// How long a status waits to find out whether the files have changed since the check.
const REFRESH_SECONDS: f64 = 10.0;

pub(super) async fn check(
    call: Call,
    session: Arc<Session>,
    request: SessionCheck,
) -> Result<Checked> {
    session.check_command()?;
    call.reopen(&session).await?;
    let started = session.start_check(Checker::Caller(call.principal.name().into())).await?;
    session.watch_check();
    call.wait_for(request.wait_seconds, session.await_check(started)).await;
    let id = TerminalId(started);
    if let Some(outcome) = logged_outcome(&session, started).await? {
        let Checked { passed, mut ran } = Checked::ended(outcome, id);
        let suspect = if passed { "" } else { &ran.output };
        let more = commands::hint(&session, ran.ending, suspect, &[]);
        ran.hint = Some(Vec::from_iter(ran.hint.into_iter().chain(more)).join(" "));
        return Ok(Checked { passed, ran });
    }
    let state = match call.detached().operate(&session, ReadTerminal::at(id, Wait::default())).await
    {
        // The check was closed or never began. Whoever follows it is about to log that.
        Err(error) if error.code == Code::NotFound => TerminalState::default(),
        read => read?,
    };
    let ran = Ran {
        exit_code: None,
        output: state.output,
        truncated: state.truncated,
        timed_out: false,
        running: true,
        terminal_id: Some(id),
        hint: Some("When it has ended, session_status has the result.".into()),
        ending: None,
    };
    Ok(Checked { passed: false, ran })
}

async fn logged_outcome(session: &Session, wanted: u64) -> Result<Option<CheckOutcome>> {
    let read = session.read(move |log| {
        log.seek(wanted)?;
        for entry in log.entries() {
            if let Event::CheckFinished { started, outcome } = entry?.event
                && started == wanted
            {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    });
    read.await
}

/// Takes a checkpoint if there has been a check, because the files may have been edited by hand since.
pub(super) async fn status(call: &Call, session: &Arc<Session>) -> Option<CheckStatus> {
    let latest = || session.summary().work.check.as_ref().map(CheckRun::status);
    let (logged, is_busy) = (latest()?, session.summary().open_turn().is_some());
    // A turn takes its own checkpoints, and may change the files at any moment.
    if is_busy {
        return Some(CheckStatus { current: false, ..logged });
    }
    let owned = session.clone();
    // Use a task, so that a caller who leaves does not interrupt the checkpoint.
    let refresh = call.services.tasks.spawn(async move {
        owned.settle_check().await;
        // A pod is not started for this.
        if owned.location.is_on_this_machine() {
            owned.checkpoints().take_whole(&*owned.checkpoints().lock().await?).await?;
        }
        Result::Ok(())
    });
    let is_fresh = matches!(call.wait_for(Some(REFRESH_SECONDS), refresh).await, Some(Ok(Ok(()))));
    latest().map(|check| CheckStatus { current: check.current && is_fresh, ..check })
}

/// Fails unless the latest checkpoint has passed the check.
pub(super) fn require_passed(session: &Session) -> Result<()> {
    if let Err(error) = session.check_command() {
        return refuse(&error.message);
    }
    match session.summary().work.check.as_ref().map(CheckRun::status) {
        None => refuse("The check has not been run. Call session_check first."),
        Some(check) if check.running => refuse("The check is still running."),
        Some(check) if !check.current => {
            refuse("The files have changed since the check began. Call session_check again.")
        }
        Some(check) if !check.passed => refuse("The check did not pass."),
        Some(_) => Ok(()),
    }
}

/// Also fails if the source's ref `onto` has commits that were not part of what was checked.
pub(super) async fn require_proof(
    call: &Call,
    session: &Session,
    onto: Option<String>,
) -> Result<()> {
    require_passed(session)?;
    match count_behind(call, session, onto).await {
        Ok(None | Some(0)) => Ok(()),
        Ok(Some(_)) => refuse(
            "The source has newer commits, which the check did not see. Call session_sync to take in the \
             branch that the source is on, and then session_check again.",
        ),
        Err(error) => refuse(&format!("Wharf cannot tell whether the source has moved. {error}")),
    }
}

fn refuse(why: &str) -> Result<()> {
    Err(Code::CheckRequired.because(format!("The source was not changed. {why}")))
}
