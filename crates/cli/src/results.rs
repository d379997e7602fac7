//! Tools' results, in words for a person.

use std::io;

use serde_json::{Value, json};
use wharfd_client::headline;
use wharfd_server::object;

use crate::print::{self, DIM, GREEN, RED, YELLOW, items, paint, text};

/// The name stands alone on stdout, for `name=$(wharf new)`.
pub fn opened(session: &Value) -> io::Result<()> {
    print::hint(&format!("Opened a session in {}", text(&session["workspace"])));
    print::out(&text(&session["name"]))
}

pub fn steered(result: &Value) -> io::Result<()> {
    print::out(&format!("It joins {}.", text(&result["turn_id"])))
}

pub fn cancelled(result: &Value) -> io::Result<()> {
    match result["turn_id"].as_str() {
        Some(turn) => print::out(&format!("Cancelled {turn}.")),
        None => print::out("No turn is running."),
    }
}

pub fn diff(result: &Value) -> io::Result<()> {
    print::patch(result["patch"].as_str().unwrap_or_default())
}

pub fn rewound(result: &Value) -> io::Result<()> {
    restored(result, format!("Rewound. To undo that, rewind to {}.", text(&result["undo_turn_id"])))
}

pub fn applied(result: &Value) -> io::Result<()> {
    restored(result, format!("Applied to {}.", text(&result["source"])))
}

pub fn shared(result: &Value) -> io::Result<()> {
    print::out(&format!("Shared with: {}", shares(result).unwrap_or("nobody".into())))
}

pub fn closed(result: &Value) -> io::Result<()> {
    print::out(if result["deleted"] == true { "Deleted." } else { "Closed. It reopens when used." })
}

/// What a result says that checkpoints lack.
pub fn checkpoint_warnings(result: &Value) {
    if result["checkpoint_error"].is_string() {
        print::aside(&paint(YELLOW, &text(&result["checkpoint_error"])));
    }
    for path in items(&result["left_out"]) {
        let line = format!("Left out as ignored, too large or unreadable: {}", text(path));
        print::aside(&paint(YELLOW, &line));
    }
}

fn state(session: &Value) -> String {
    if session["pending_approval"].is_object() {
        paint(YELLOW, "needs approval")
    } else if session["busy"] == true {
        paint(GREEN, "running")
    } else if session["closed"] == true {
        paint(DIM, "closed")
    } else {
        "idle".into()
    }
}

fn shares(session: &Value) -> Option<String> {
    let shares = items(&session["shares"])
        .map(|it| format!("{} ({})", text(&it["with"]), text(&it["access"])));
    shares.reduce(|all, next| format!("{all}, {next}"))
}

pub fn sessions(page: &Value) -> io::Result<()> {
    let name = |it: &Value| {
        if it["own"] == false {
            format!("{}/{}", text(&it["owner"]), text(&it["name"]))
        } else {
            text(&it["name"])
        }
    };
    let rows = items(&page["sessions"])
        .map(|it| [name(it), state(it), print::ago(&it["updated_at"]), text(&it["workspace"])]);
    print::titled_table(["NAME", "STATE", "ACTIVE", "WORKSPACE"], rows)?;
    if page["next_cursor"].is_string() {
        print::aside("There are more: raise --limit.");
    }
    Ok(())
}

pub fn unreadable(page: &Value) {
    for log in items(&page["unreadable"]) {
        let line = format!("{} cannot be opened: {}", text(&log["file"]), text(&log["reason"]));
        print::aside(&paint(RED, &line));
    }
}

pub fn status(it: &Value) -> io::Result<()> {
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
