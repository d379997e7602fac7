//! Prints one session's status.

#[cfg(test)]
mod tests;

use std::io;

use wharfd_client::call_title;
use wharfd_protocol::text::serialized_name;
use wharfd_protocol::tools::{SandboxStatus, Status};

use super::results::{path_text, share_list, warn_about_checkpoints};
use super::state::{State, changes_text, count, setup_text};
use crate::console::print::{self, DIM, paint, sanitize, shell_quote};
use crate::exit::tools_as_commands;

pub fn print(status: &Status) -> io::Result<()> {
    print::table(status_rows(status).into_iter().map(|(name, value)| [paint(DIM, name), value]))?;
    warn_about_checkpoints(status.checkpoint_error.as_deref(), &[]);
    Ok(())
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
        ("Title", sanitize(&status.title)),
        ("State", State::of_status(status).painted()),
        ("Owner", sanitize(&status.owner)),
        ("Shared with", sanitize(&share_list(&status.shares))),
        ("Workspace", path_text(&session.workspace)),
    ];
    rows.extend(work_rows(status).into_iter().map(|(label, value)| (label, sanitize(&value))));
    rows.extend([
        ("Model", sanitize(status.model.as_deref().unwrap_or_default())),
        ("Agent", sanitize(status.agent.as_deref().unwrap_or_default())),
        ("Approval", serialized_name(status.approval)),
        ("Always allowed", sanitize(&status.allowed_tools.join(", "))),
    ]);
    rows.extend(sandbox_rows(&status.sandbox).map(|(label, value)| (label, sanitize(&value))));
    rows.extend([
        ("Tokens", format!("{} in, {} out", usage.input_tokens, usage.output_tokens)),
        ("Cost", usage.cost.map(|cost| format!("{cost:.4}")).unwrap_or_default()),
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

fn work_rows(status: &Status) -> Vec<(&'static str, String)> {
    let Status { session, changes, .. } = status;
    let name = session.name.as_str();
    let check_command = status.check_command.as_deref().unwrap_or_default();
    let unsaved = if status.unsaved { "has work that is nowhere else" } else { "" };
    let behind = status.behind.filter(|commits| *commits > 0).map(|commits| {
        format!("{}. To take them in: wharf sync {}", count(commits, "commit"), shell_quote(name))
    });
    let mut rows = vec![
        ("Source", status.source.as_deref().map(path_text).unwrap_or_default()),
        ("Branch", session.branch.clone().unwrap_or_default()),
        ("Changes", join(&[&changes_text(changes), unsaved])),
        ("Check", join(&[&State::of_check(status.check).text, check_command])),
        ("Landed on", status.landed.clone().unwrap_or_default()),
        ("Conflicts", status.conflicts.join(", ")),
        ("Behind", behind.unwrap_or_default()),
    ];
    let overlaps = status.overlaps.iter();
    rows.extend(overlaps.map(|it| ("Overlaps", join(&[it.name.as_str(), &it.paths.join(", ")]))));
    rows.extend(session.setup.map(|setup| ("Set-up", setup_text(name, &setup))));
    rows.extend(session.warnings.iter().map(|warning| ("Warning", tools_as_commands(warning))));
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

/// Sanitizes and joins the parts that are not empty.
fn join(parts: &[&str]) -> String {
    let parts = parts.iter().filter(|part| !part.is_empty()).map(|part| sanitize(part));
    Vec::from_iter(parts).join("  ")
}
