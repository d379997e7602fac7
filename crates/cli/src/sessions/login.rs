//! `wharf login`: runs an agent's own sign-in, in a scratch session that is deleted afterwards.

use std::convert::Infallible;
use std::io;
use std::os::fd::AsFd;

use anyhow::{Result, ensure};
use wharfd_client::{Client, RemoteHost};
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::{
    HostLogin, LoginStarted, SessionClose, SessionLogin, SessionNew, Size, TerminalType,
};

use super::args::LoginArgs;
use super::attach::{self, Parting};
use super::exec::output::{self, Sink};
use crate::console::input::{Lines, typed_line};
use crate::console::print;
use crate::console::signals::StopSignals;
use crate::exit::Exit;

pub async fn login(host: &RemoteHost, args: LoginArgs, json: bool) -> Result<Exit> {
    let LoginArgs { agent, remove, arguments } = args;
    let request = HostLogin { agent: agent.clone(), remove: Some(remove) };
    let mut login = host.call(request.clone()).await?;
    if !remove {
        ensure!(!json, "a sign-in is for a person, so only --remove has --json");
        let exit = in_scratch_session(host, &agent, arguments).await?;
        if exit != Exit::Done {
            return Ok(exit);
        }
        login = host.call(request).await?;
        ensure!(login.signed_in, "the sign-in of {agent} ended, but left no login");
    }
    match (json, remove) {
        (true, _) => print::json(&login)?,
        (false, true) => print::out(&format!("Deleted the login of {agent}."))?,
        (false, false) => print::out(&format!("Signed in. To use it: wharf chat --agent {agent}"))?,
    }
    Ok(Exit::Done)
}

async fn in_scratch_session(
    host: &RemoteHost,
    agent: &str,
    arguments: Vec<String>,
) -> Result<Exit> {
    let mut signals = StopSignals::all()?;
    let (title, agent) = (Some(format!("Sign in to {agent}")), Some(agent.into()));
    let opened = host.call(SessionNew { scratch: Some(true), title, agent, ..Default::default() });
    let session = opened.await?.session_id;
    let exit = tokio::select! {
        exit = sign_in(host, session.as_str(), arguments) => exit,
        () = signals.recv() => Ok(Exit::Cancelled),
    };
    host.call_in(session.as_str(), SessionClose::DELETE).await?;
    exit
}

async fn sign_in(host: &RemoteHost, session: &str, arguments: Vec<String>) -> Result<Exit> {
    let request = SessionLogin { arguments: Some(arguments), size: attach::window_size() };
    let LoginStarted { terminal_id, full_screen, hint } = host.call_in(session, request).await?;
    if full_screen {
        ensure!(attach::is_possible(), "this agent's sign-in needs a terminal");
        if let Some(hint) = hint {
            let question = format!("{hint} Press Enter to begin.");
            print::note(&question);
            typed_line(&io::stdin().as_fd().try_clone_to_owned()?.into()).await;
        }
        let Parting::Ended(last_screen) = attach::show(host, session, terminal_id).await? else {
            return Ok(Exit::Cancelled);
        };
        print::hint(&last_screen);
        return Ok(Exit::Done);
    }
    hint.iter().for_each(|hint| print::hint(hint));
    // The output is printed as lines, so that a long URL stays in one piece.
    let mut sink = Sink::Dialogue(false);
    let outcome = tokio::select! {
        outcome = output::follow(host, session, terminal_id, &mut sink) => outcome?,
        never = forward_lines(host, session, terminal_id) => match never {},
    };
    sink.finish(outcome)
        .map(|exit| if exit == Exit::OfCommand(0) { Exit::Done } else { Exit::Failed })
}

/// Passes on what the person types, such as a code from their browser.
async fn forward_lines(host: &RemoteHost, session: &str, terminal_id: TerminalId) -> Infallible {
    let mut lines = Lines::new(io::stdin());
    while let Some(Ok(line)) = lines.next().await {
        let input = Some(format!("{line}\r").into());
        let _ =
            host.call_in(session, TerminalType { terminal_id, input, size: Size::default() }).await;
    }
    std::future::pending().await
}
