//! Running a command on sessions, and wording its result.

use std::io;

use anyhow::Result;
use serde_json::{Value, json};
use wharfd_server::{Beat, Follower, Remote, headline, object};

use crate::attach::attach;
use crate::narrator::{Narrator, Telling};
use crate::print::{self, BOLD, DIM, GREEN, RED, YELLOW, items, paint, text};
use crate::turns::{Companion, read_text};
use crate::{Exit, SessionCommand};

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
            return companion(&text(&remote.ask("session_new", arguments).await?["session_id"]))
                .await?
                .chat()
                .await;
        }
        Wait(session) => return companion(&session.session_id).await?.wait().await,
        Approve { session, approval, deny, remember } => {
            return companion(&session.session_id).await?.approve(approval, !deny, remember).await;
        }
        Log { session, follow, last } => {
            return log(&remote, &session.session_id, follow, last, json).await;
        }
        Attach { session, terminal } => {
            return attach(remote, session.session_id, terminal).await.map(|()| Exit::Done);
        }
        New { cwd, scratch, template, .. } => {
            arguments["cwd"] = json!(cwd.or((!scratch && template.is_none()).then(|| ".".into())));
            ("session_new", opened)
        }
        Steer { session, text: words } => {
            arguments = json!({"session_id": session.session_id, "text": read_text(&words)?});
            ("session_steer", |it| print::out(&format!("It joins {}.", text(&it["turn_id"]))))
        }
        Ls { .. } => ("session_list", list),
        Status(_) => ("session_status", status),
        Diff { .. } => {
            ("session_diff", |it| print::patch(it["patch"].as_str().unwrap_or_default()))
        }
        Cancel(_) => ("session_cancel", |it| {
            print::out(
                &it["turn_id"]
                    .as_str()
                    .map_or("No turn is running.".into(), |turn| format!("Cancelled {turn}.")),
            )
        }),
        Fork { .. } => ("session_fork", opened),
        Rewind { .. } => ("session_rewind", |it| {
            restored(it, format!("Rewound. To undo that, rewind to {}.", text(&it["undo_turn_id"])))
        }),
        Apply(_) => {
            ("session_apply", |it| restored(it, format!("Applied to {}.", text(&it["source"]))))
        }
        Share { .. } => ("session_share", |it| {
            print::out(&format!("Shared with: {}", shares(it).unwrap_or("nobody".into())))
        }),
        Close { .. } => ("session_close", |it| {
            print::out(if it["deleted"] == true {
                "Deleted."
            } else {
                "Closed. It reopens when used."
            })
        }),
    };
    let result = all_pages(&remote, tool, arguments).await?;
    if json {
        print::json(&result)?;
    } else {
        show(&result)?;
        items(&result["left_out"]).for_each(|path| {
            print::aside(&paint(
                YELLOW,
                &format!("Left out as ignored, too large or unreadable: {}", text(path)),
            ))
        });
    }
    Ok(Exit::Done)
}

/// One result that holds all the pages, up to any `limit` on sessions.
async fn all_pages(remote: &Remote, tool: &str, mut arguments: Value) -> Result<Value> {
    let (limit, mut whole) =
        (arguments["limit"].as_u64(), object(remote.ask(tool, arguments.clone()).await?));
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

/// The name stands alone on stdout, for `name=$(wharf new)`.
fn opened(session: &Value) -> io::Result<()> {
    print::aside(&paint(DIM, &format!("Opened a session in {}", text(&session["workspace"]))));
    print::out(&text(&session["name"]))
}

fn state(session: &Value) -> String {
    match () {
        () if session["pending_approval"].is_object() => paint(YELLOW, "needs approval"),
        () if session["busy"] == true => paint(GREEN, "running"),
        () if session["closed"] == true => paint(DIM, "closed"),
        () => "idle".into(),
    }
}

fn shares(session: &Value) -> Option<String> {
    let shares = items(&session["shares"])
        .map(|it| format!("{} ({})", text(&it["with"]), text(&it["access"])));
    shares.reduce(|all, next| format!("{all}, {next}"))
}

fn list(page: &Value) -> io::Result<()> {
    let name = |it: &Value| {
        if it["own"] == false {
            format!("{}/{}", text(&it["owner"]), text(&it["name"]))
        } else {
            text(&it["name"])
        }
    };
    let rows = items(&page["sessions"])
        .map(|it| [name(it), state(it), print::ago(&it["updated_at"]), text(&it["workspace"])]);
    match items(&page["sessions"]).next() {
        None => print::aside("No sessions. `wharf new` opens one on this folder."),
        Some(_) => print::table(
            [["NAME", "STATE", "ACTIVE", "WORKSPACE"].map(|title| paint(BOLD, title))]
                .into_iter()
                .chain(rows),
        )?,
    }
    if page["next_cursor"].is_string() {
        print::aside("There are more: raise --limit.");
    }
    items(&page["unreadable"]).for_each(|it| {
        print::aside(&paint(
            RED,
            &format!("{} cannot be opened: {}", text(&it["file"]), text(&it["reason"])),
        ))
    });
    Ok(())
}

fn status(it: &Value) -> io::Result<()> {
    let (turn, approval, usage) = (&it["last_turn"], &it["pending_approval"], &it["usage"]);
    let joined = |parts: &[&Value]| {
        parts
            .iter()
            .map(|part| text(part))
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("  ")
    };
    let asked = approval["tool"]
        .as_str()
        .map(|tool| headline(tool, &object(approval["arguments"].clone())));
    let mut rows = vec![
        ("Session", joined(&[&it["name"], &it["session_id"]])),
        ("State", state(it)),
        ("Owner", text(&it["owner"])),
        ("Shared with", shares(it).unwrap_or_default()),
        ("Workspace", text(&it["workspace"])),
        ("Model", text(&it["model"])),
        ("Agent", text(&it["agent"])),
        ("Approval", text(&it["approval"])),
        (
            "Sandbox",
            it["sandbox"]["reason"]
                .as_str()
                .map_or("on".into(), |why| format!("off, because {why}")),
        ),
        ("Tokens", format!("{} in, {} out", usage["input_tokens"], usage["output_tokens"])),
        (
            "Last turn",
            joined(&[&turn["turn_id"], &turn["stop_reason"], &turn["activity"], &turn["error"]]),
        ),
        ("Waits for", joined(&[&approval["approval_id"], &json!(asked)])),
    ];
    rows.extend(items(&it["terminals"]).map(|terminal| {
        let standing = json!(if terminal["running"] == true { "running" } else { "ended" });
        ("Terminal", joined(&[&terminal["terminal_id"], &standing, &terminal["command"]]))
    }));
    print::table(
        rows.into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| [paint(DIM, name), value]),
    )
}

fn restored(result: &Value, summary: String) -> io::Result<()> {
    print::table(
        items(&result["files"])
            .map(|file| [paint(DIM, &text(&file["status"])), text(&file["path"])]),
    )?;
    print::out(&format!("{summary} Files changed: {}.", result["total_files"]))
}
