//! Prints tools' results for a person.

#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

use jiff::Timestamp;
use wharfd_client::call_title;
use wharfd_protocol::text::serialized_name;
use wharfd_protocol::tools::{
    Applied, Cancelled, Changed, Forked, Opened, Restored, Rewound, SandboxStatus, SessionClosed,
    SessionPage, SessionRow, Shares, Status, Steered, Unreadable,
};

use crate::console::print::{self, DIM, GREEN, RED, YELLOW, paint, sanitize};

/// Only the name goes to stdout, for `name=$(wharf new)`.
pub fn opened(session: &Opened) -> io::Result<()> {
    print::hint(&format!("Opened a session in {}", session.workspace.display()));
    print::out(&sanitize(session.name.as_str()))
}

pub fn forked(result: &Forked) -> io::Result<()> {
    opened(&result.session)?;
    warn_about_checkpoints(None, &result.left_out);
    Ok(())
}

pub fn steered(result: &Steered) -> io::Result<()> {
    print::out(&format!("It joins {}.", result.turn_id))
}

pub fn cancelled(result: &Cancelled) -> io::Result<()> {
    match result.turn_id {
        Some(turn) => print::out(&format!("Cancelled {turn}.")),
        None => print::out("No turn is running."),
    }
}

pub fn diff(result: &Changed) -> io::Result<()> {
    print::patch(&result.patch)?;
    warn_about_checkpoints(result.checkpoint_error.as_deref(), &result.left_out);
    Ok(())
}

pub fn rewound(result: &Rewound) -> io::Result<()> {
    let summary = format!("Rewound. To undo that, rewind to {}.", result.undo_turn_id);
    restored(&result.restored, &summary, result.checkpoint_error.as_deref())
}

pub fn applied(result: &Applied) -> io::Result<()> {
    restored(&result.restored, &format!("Applied to {}.", path_text(&result.source)), None)
}

fn restored(result: &Restored, summary: &str, checkpoint_error: Option<&str>) -> io::Result<()> {
    let files = result.files.iter();
    print::table(files.map(|it| [paint(DIM, &serialized_name(it.status)), sanitize(&it.path)]))?;
    print::out(&format!("{summary} Files changed: {}.", result.total_files))?;
    warn_about_checkpoints(checkpoint_error, &result.left_out);
    Ok(())
}

pub fn shared(result: &Shares) -> io::Result<()> {
    let list = if result.shares.is_empty() { "nobody".into() } else { share_list(result) };
    print::out(&format!("Shared with: {}", sanitize(&list)))
}

pub fn closed(result: &SessionClosed) -> io::Result<()> {
    print::out(if result.deleted { "Deleted." } else { "Closed. It reopens when used." })
}

pub fn sessions(page: &SessionPage) -> io::Result<()> {
    let now = Timestamp::now();
    let rows = page.sessions.iter().map(|session| session_row(session, now));
    print::titled_table(["NAME", "STATE", "ACTIVE", "WORKSPACE"], rows)?;
    if page.next_cursor.is_some() {
        print::note("There are more: raise --limit.");
    }
    Ok(())
}

pub fn unreadable(logs: &[Unreadable]) {
    for Unreadable { file, reason } in logs {
        print::note(&paint(RED, &format!("{file} cannot be opened: {reason}")));
    }
}

pub fn status(status: &Status) -> io::Result<()> {
    print::table(status_rows(status).into_iter().map(|(name, value)| [paint(DIM, name), value]))?;
    warn_about_checkpoints(status.checkpoint_error.as_deref(), &[]);
    Ok(())
}

fn warn_about_checkpoints(error: Option<&str>, left_out: &[String]) {
    if let Some(error) = error {
        print::note(&paint(YELLOW, error));
    }
    for path in left_out {
        let line = format!("Left out as ignored, too large or unreadable: {path}");
        print::note(&paint(YELLOW, &line));
    }
}

fn session_row(session: &SessionRow, now: Timestamp) -> [String; 4] {
    let SessionRow { name, owner, .. } = session;
    [
        sanitize(&if session.own { name.to_string() } else { format!("{owner}/{name}") }),
        state(session.pending_approval.is_some(), session.busy, session.closed),
        time_ago(session.updated_at.parse().unwrap_or_default(), now),
        path_text(&session.workspace),
    ]
}

/// The label and value of each row that has a value.
fn status_rows(status: &Status) -> Vec<(&'static str, String)> {
    let Status { session, usage, pending_approval, .. } = status;
    let last_turn = status.last_turn.as_ref().map(|turn| {
        let [activity, error] =
            [&turn.activity, &turn.error].map(|text| text.as_deref().unwrap_or_default());
        join(&[&turn.turn_id.to_string(), &serialized_name(turn.stop_reason), activity, error])
    });
    let waits_for = pending_approval
        .as_ref()
        .map(|it| join(&[&it.approval_id.to_string(), &call_title(&it.tool, &it.arguments)]));
    let mut rows = vec![
        ("Session", join(&[session.name.as_str(), session.session_id.as_str()])),
        ("State", state(pending_approval.is_some(), status.busy, status.closed)),
        ("Owner", sanitize(&status.owner)),
        ("Shared with", sanitize(&share_list(&status.shares))),
        ("Workspace", path_text(&session.workspace)),
        ("Model", sanitize(status.model.as_deref().unwrap_or_default())),
        ("Agent", sanitize(status.agent.as_deref().unwrap_or_default())),
        ("Approval", serialized_name(status.approval)),
    ];
    rows.extend(sandbox_rows(&status.sandbox).map(|(label, value)| (label, sanitize(&value))));
    rows.extend([
        ("Tokens", format!("{} in, {} out", usage.input_tokens, usage.output_tokens)),
        ("Last turn", last_turn.unwrap_or_default()),
        ("Waits for", waits_for.unwrap_or_default()),
    ]);
    rows.extend(status.ports.iter().map(|it| ("Port", join(&[&it.port.to_string(), &it.url]))));
    rows.extend(status.terminals.iter().map(|terminal| {
        let state = if terminal.running { "running" } else { "ended" };
        ("Terminal", join(&[&terminal.terminal_id.to_string(), state, &terminal.command]))
    }));
    rows.retain(|(_, value)| !value.is_empty());
    rows
}

fn sandbox_rows(sandbox: &SandboxStatus) -> [(&'static str, String); 6] {
    let off = |why: &Option<String>| why.as_ref().map(|why| format!("off, because {why}"));
    let egress = sandbox.egress.as_ref().map(|hosts| match hosts.is_empty() {
        true => "no host".into(),
        false => hosts.join(", "),
    });
    let limits = off(&sandbox.limits_reason).or(sandbox.limits.then(|| "on".into()));
    [
        ("Sandbox", off(&sandbox.reason).unwrap_or("on".into())),
        ("Limits", limits.unwrap_or_default()),
        ("Hidden", sandbox.hide.join(", ")),
        ("Network", if sandbox.network { "" } else { "off" }.into()),
        ("Egress", egress.unwrap_or_default()),
        ("Refused", sandbox.refused_hosts.join(", ")),
    ]
}

fn state(needs_approval: bool, is_busy: bool, is_closed: bool) -> String {
    if needs_approval {
        paint(YELLOW, "needs approval")
    } else if is_busy {
        paint(GREEN, "running")
    } else if is_closed {
        paint(DIM, "closed")
    } else {
        "idle".into()
    }
}

fn share_list(Shares { shares }: &Shares) -> String {
    let shares = shares.iter().map(|it| format!("{} ({})", it.with, serialized_name(it.access)));
    Vec::from_iter(shares).join(", ")
}

/// Sanitizes and joins the parts that are not empty.
fn join(parts: &[&str]) -> String {
    let parts = parts.iter().filter(|part| !part.is_empty()).map(|part| sanitize(part));
    Vec::from_iter(parts).join("  ")
}

fn path_text(path: &Path) -> String {
    sanitize(&path.to_string_lossy())
}

fn time_ago(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_secs() {
        ..60 => "just now".into(),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}
