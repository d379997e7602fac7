//! `wharf close`: closes or deletes sessions, and asks a person before their work is lost.

use anyhow::Result;
use wharfd_client::{Client, RemoteHost, parse_result};
use wharfd_protocol::Code;
use wharfd_protocol::tools::{SessionClose, SessionDiff, SessionStatus};

use super::args::CloseArgs;
use crate::console::{input, print};
use crate::display::results;
use crate::exit::Exit;

/// Goes on after a session fails, and returns the exit code of the first that did.
pub async fn close(host: &RemoteHost, args: CloseArgs, json: bool) -> Exit {
    let mut exit = Exit::Done;
    for session in &args.sessions {
        let label = (args.sessions.len() > 1).then_some(session.as_str());
        let closed = close_one(host, session, label, &args, json).await.unwrap_or_else(|error| {
            let error = if label.is_some() { error.context(session.clone()) } else { error };
            Exit::report(&error, json)
        });
        if exit == Exit::Done {
            exit = closed;
        }
    }
    exit
}

async fn close_one(
    host: &RemoteHost,
    session: &str,
    label: Option<&str>,
    args: &CloseArgs,
    json: bool,
) -> Result<Exit> {
    if args.delete
        && !args.force
        && input::can_ask()
        && let Some(risk) = risk_of_deleting(host, session).await?
        && !input::confirm(&format!("{session} {risk}. Delete it?"))?
    {
        print::note(&print::sanitize(&format!("{session} was kept.")));
        return Ok(Exit::Cancelled);
    }
    let request = SessionClose { delete: Some(args.delete), revision: None };
    let result = host.call_raw(Some(session), request).await?.structured;
    if json {
        print::json(&result)?;
    } else {
        results::closed(label, &parse_result::<SessionClose>(&result)?)?;
    }
    Ok(Exit::Done)
}

/// Describes the work that deleting the session may lose.
async fn risk_of_deleting(host: &RemoteHost, session: &str) -> Result<Option<String>> {
    // A diff takes a checkpoint, so that the status also counts edits made by hand since the last one.
    let diff = host.call_in(session, SessionDiff::default()).await;
    let status = match host.call_in(session, SessionStatus {}).await {
        Err(error) if error.code == Code::SessionNotFound => return Err(error.into()),
        status => status,
    };
    let failure = diff.map_or_else(|error| Some(error.message), |diff| diff.checkpoint_error);
    Ok(match (status, failure) {
        (Ok(status), _) if status.unsaved => Some("has work that is nowhere else".into()),
        (Ok(_), None) => None,
        (_, Some(why)) | (Err(wharfd_protocol::Error { message: why, .. }), None) => {
            Some(format!("could not be checked for unsaved work: {}", why.trim_end_matches('.')))
        }
    })
}
