//! Running a command on sessions. Most are one call, whose result is printed.

use std::io;

use anyhow::Result;
use serde_json::{Value, json};
use wharfd_client::{Beat, Follower, Remote};
use wharfd_server::object;

use crate::attach::attach;
use crate::input::read_text;
use crate::narrator::{Narrator, Telling};
use crate::print::{self, items};
use crate::turns::{Companion, Decision};
use crate::{Exit, SessionCommand, results};

pub async fn run(command: SessionCommand, remote: Remote, json: bool) -> Result<Exit> {
    use SessionCommand::*;
    let mut arguments = json!(command);
    let companion = async |session: &str| Companion::new(remote.clone(), session, json).await;
    let (tool, show): (_, fn(&Value) -> io::Result<()>) = match command {
        Prompt { session, text, detach } => {
            let text = read_text(&text)?;
            return companion(&session.session_id).await?.prompt(&text, detach).await;
        }
        Chat { session: Some(session), .. } => return companion(&session).await?.chat().await,
        Chat { session: None, engine } => {
            let mut arguments = json!(engine);
            arguments["cwd"] = ".".into();
            let opened = remote.ask("session_new", arguments).await?;
            return companion(&print::text(&opened["session_id"])).await?.chat().await;
        }
        Wait(session) => return companion(&session.session_id).await?.wait().await,
        Approve { session, approval, deny, remember } => {
            let decision = match (deny, remember) {
                (true, _) => Decision::Deny,
                (false, true) => Decision::AllowAlways,
                (false, false) => Decision::Allow,
            };
            return companion(&session.session_id).await?.approve(approval, decision).await;
        }
        Log { session, follow, last } => {
            return log(&remote, &session.session_id, follow, last, json).await;
        }
        Attach { session, terminal } => return attach(remote, session.session_id, terminal).await,
        Ls { .. } => return list(&remote, arguments, json).await,
        New { cwd, scratch, template, .. } => {
            arguments["cwd"] = json!(cwd.or((!scratch && template.is_none()).then(|| ".".into())));
            ("session_new", results::opened)
        }
        Steer { session, text } => {
            arguments = json!({"session_id": session.session_id, "text": read_text(&text)?});
            ("session_steer", results::steered)
        }
        Status(_) => ("session_status", results::status),
        Diff { .. } => ("session_diff", results::diff),
        Cancel(_) => ("session_cancel", results::cancelled),
        Fork { .. } => ("session_fork", results::opened),
        Rewind { .. } => ("session_rewind", results::rewound),
        Apply(_) => ("session_apply", results::applied),
        Share { .. } => ("session_share", results::shared),
        Close { .. } => ("session_close", results::closed),
    };
    let result = all_pages(&remote, tool, arguments).await?;
    if json {
        print::json(&result)?;
    } else {
        show(&result)?;
        results::checkpoint_warnings(&result);
    }
    Ok(Exit::Done)
}

async fn list(remote: &Remote, arguments: Value, json: bool) -> Result<Exit> {
    let page = all_pages(remote, "session_list", arguments).await?;
    if json {
        print::json(&page)?;
        return Ok(Exit::Done);
    }
    if items(&page["sessions"]).next().is_some() {
        results::sessions(&page)?;
    } else if may_call(remote, "session_new").await {
        print::aside("No sessions. `wharf new` opens one on this folder.");
    } else {
        print::aside("No sessions.");
    }
    results::unreadable(&page);
    Ok(Exit::Done)
}

async fn may_call(remote: &Remote, tool: &str) -> bool {
    let identity = remote.ask("host_whoami", json!({})).await;
    identity.is_ok_and(|identity| items(&identity["tools"]).any(|name| name == tool))
}

/// One result that holds all the pages, up to any `limit` on sessions.
async fn all_pages(remote: &Remote, tool: &str, mut arguments: Value) -> Result<Value> {
    let limit = arguments["limit"].as_u64();
    let mut whole = object(remote.ask(tool, arguments.clone()).await?);
    while let Some(cursor) = whole.get("next_cursor").cloned() {
        if let Some(limit) = limit {
            let left @ 1.. = limit.saturating_sub(items(&whole["sessions"]).count() as u64) else {
                break;
            };
            arguments["limit"] = left.into();
        }
        whole.remove("next_cursor");
        arguments["cursor"] = cursor;
        for (name, more) in object(remote.ask(tool, arguments.clone()).await?) {
            match (whole.get_mut(&name), more) {
                (Some(Value::String(text)), Value::String(more)) => *text += &more,
                (Some(Value::Array(items)), Value::Array(more)) if name != "left_out" => {
                    items.extend(more)
                }
                (_, more) => drop(whole.insert(name, more)),
            }
        }
    }
    Ok(whole.into())
}

async fn log(
    remote: &Remote,
    session: &str,
    follow: bool,
    last: Option<u64>,
    json: bool,
) -> Result<Exit> {
    let status = remote.ask("session_status", json!({"session_id": session})).await?;
    let after = status["entry_count"]
        .as_u64()
        .zip(last)
        .map_or(0, |(count, last)| count.saturating_sub(last));
    let mut follower = Follower::new(remote, &status, after);
    let mut narrator = Narrator::new(if json { Telling::Nothing } else { Telling::Log });
    loop {
        match follower.next().await? {
            Beat::CaughtUp if !follow => return Ok(narrator.end_line().map(|()| Exit::Done)?),
            Beat::Entry(entry) if json => print::json(&entry)?,
            beat => narrator.tell(&beat)?,
        }
    }
}
