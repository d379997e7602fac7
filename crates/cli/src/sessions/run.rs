//! `wharf run`: opens a session for each try at a task, prompts them, and says how each did.
//!
//! `plan` decides the tries, `watch` follows several, `outcome` ranks them, `tests_touched` marks them, and
//! `report` prints them.

mod outcome;
mod plan;
mod report;
mod tests_touched;
mod watch;

use anyhow::Result;
use wharfd_client::{Client, RemoteHost};
use wharfd_protocol::tools::{
    HostWhoami, Opened, SessionCheck, SessionClose, SessionList, SessionNew, SessionPrompt,
    SessionStatus, TurnReport,
};
use wharfd_protocol::{Code, Request};

use self::outcome::Outcome;
use super::args::RunArgs;
use super::turn::TurnConsole;
use crate::console::input::read_prompt;
use crate::console::print::{self, sanitize, shell_quote};
use crate::display::results;
use crate::exit::{Exit, tools_as_commands};

pub async fn run(host: &RemoteHost, args: RunArgs, json: bool) -> Result<Exit> {
    if let Some(name) = &args.resume {
        let sessions = find(host, name).await?;
        let is_interrupted =
            watch::until_settled(host, &sessions, watch::OnInterrupt::Exit).await?;
        return finish(host, name, &sessions, is_interrupted, json).await;
    }
    let prompt = read_prompt(&args.text, &args.images)?;
    if prompt.text.trim().is_empty() {
        return Err(Code::InvalidArgument.because("The task is empty.").into());
    }
    let identity = host.call(HostWhoami {}).await?;
    let (name, requests) = plan::tries(&args, &prompt.text, &identity)?;
    let may_check = identity.tools.iter().any(|tool| tool == SessionCheck::TOOL);
    let turns = start(host, requests, prompt, may_check).await?;
    let resume = resume_command(&name);
    if args.detach {
        for turn in &turns {
            if json { print::json(turn)? } else { print::out(&sanitize(turn.name.as_str()))? }
        }
        print::hint(&format!("To see how it goes: {resume}"));
        return Ok(Exit::Done);
    }
    let sessions = Vec::from_iter(turns.iter().map(|turn| turn.session_id.to_string()));
    let is_interrupted = if let [turn] = &turns[..] {
        let mut console = TurnConsole::new(host, &sessions[0], json).await?;
        console.follow(turn.turn_id).await? == Exit::Cancelled
    } else {
        print::hint(&format!("The tries go on if this command ends. To come back: {resume}"));
        watch::until_settled(host, &sessions, watch::OnInterrupt::Cancel).await?
    };
    finish(host, &name, &sessions, is_interrupted, json).await
}

/// Opens all the sessions before it prompts any, so that they start from the same files, and so that a
/// mistake costs nothing. A session that gets no prompt has no work in it, and is deleted again.
async fn start(
    host: &RemoteHost,
    requests: Vec<SessionNew>,
    prompt: SessionPrompt,
    may_check: bool,
) -> Result<Vec<TurnReport>> {
    let discard = async |session: &Opened| {
        let _ = host.call_in(session.session_id.as_str(), SessionClose::DELETE).await;
    };
    let mut sessions = Vec::new();
    for request in requests {
        match host.call(request).await {
            Ok(opened) => sessions.push(opened),
            Err(error) => {
                futures::future::join_all(sessions.iter().map(discard)).await;
                return Err(error.into());
            }
        }
    }
    let (mut turns, mut failures) = (Vec::new(), Vec::new());
    for session in &sessions {
        let id = session.session_id.as_str();
        let status = host.call_in(id, SessionStatus {}).await?;
        let until_check = (may_check && status.check_command.is_some()).then_some(true);
        let request = SessionPrompt { until_check, wait_seconds: Some(0.0), ..prompt.clone() };
        match host.call_in(id, request).await {
            Ok(turn) => {
                report::started(&status, turns.is_empty());
                turns.push(turn);
            }
            // The prompt may have arrived.
            Err(error) if error.code == Code::Unavailable => return Err(error.into()),
            Err(error) => {
                discard(session).await;
                failures.push(error);
            }
        }
    }
    if let Some(error) = failures.first().filter(|_| turns.is_empty()) {
        return Err(error.clone().into());
    }
    let left_out =
        failures.iter().map(|it| format!("A try was left out. {}", tools_as_commands(&it.message)));
    results::warn(&Vec::from_iter(left_out));
    Ok(turns)
}

/// The ids of the sessions of an earlier run.
async fn find(host: &RemoteHost, name: &str) -> Result<Vec<String>> {
    let request =
        SessionList { search: Some(name.into()), include_closed: Some(true), ..Default::default() };
    let page =
        wharfd_client::parse_result::<SessionList>(&super::pages::sessions(host, request).await?)?;
    let mut rows = page.sessions;
    rows.retain(|it| it.own && plan::is_try_of(it.name.as_str(), name));
    rows.retain(|it| it.busy || it.stop_reason.is_some());
    // A run of one try and a run of several may have the same name. The list has the more recent first.
    let is_single = rows.first().is_some_and(|it| it.name.as_str() == name);
    rows.retain(|it| (it.name.as_str() == name) == is_single);
    rows.sort_by_key(|it| (it.name.as_str().len(), it.name.to_string()));
    if rows.is_empty() {
        let why = format!("No run is named {name:?}. See session_list.");
        return Err(Code::SessionNotFound.because(why).into());
    }
    Ok(rows.into_iter().map(|it| it.session_id.to_string()).collect())
}

fn resume_command(name: &str) -> String {
    format!("wharf run --resume {}", shell_quote(name))
}

async fn finish(
    host: &RemoteHost,
    name: &str,
    sessions: &[String],
    is_interrupted: bool,
    json: bool,
) -> Result<Exit> {
    let mut outcomes = Vec::new();
    for session in sessions {
        outcomes.push(Outcome::of(host, session).await?);
    }
    outcomes.sort_by_key(Outcome::rank);
    if json {
        outcomes.iter().try_for_each(|outcome| print::json(&outcome.json()))?;
    } else {
        report::finished(&outcomes, &resume_command(name))?;
    }
    Ok(if is_interrupted { Exit::Cancelled } else { Exit::for_turn(outcomes[0].turn.stop_reason) })
}
