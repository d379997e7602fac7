//! One-sentence descriptions of entries, for people.

use super::{Entry, Event, Landing, Purpose, Restoring, Share, StopReason};
use crate::ids::{TerminalId, TurnId};
use crate::text::{last_lines, minute, serialized_name};

/// How many of the last lines of a failed check are shown.
const CHECK_LINES: usize = 12;

/// Describes an entry that is not a prompt, a reply or a tool call, such as a rewind.
pub fn remark(entry: &Entry) -> Option<String> {
    let by = entry.by.as_deref().unwrap_or_default();
    Some(match &entry.event {
        Event::ApprovalDecided { reason: Some(reason), .. } => format!("Denied by {by}: {reason}"),
        Event::RateLimited { until, error } => {
            format!("The turn is paused until {}, because {error}", minute(*until))
        }
        Event::ApprovalDecided { allow, .. } => {
            format!("{} by {by}.", if *allow { "Allowed" } else { "Denied" })
        }
        Event::ApprovalWithdrawn { tool } => format!("{by} no longer always allows {tool}."),
        Event::Notice { text, through: 0 } => text.clone(),
        Event::Reply { reply, .. } if reply.fell_back.is_some() || !reply.warnings.is_empty() => {
            let fell_back =
                reply.fell_back.iter().map(|why| format!("The fallback answered after {why}"));
            Vec::from_iter(fell_back.chain(reply.warnings.clone())).join("\n")
        }
        Event::Compacted { .. } => "The conversation was compacted.".into(),
        Event::TurnResumed { .. } => "The turn was resumed after a restart.".into(),
        Event::TurnEnded { stop_reason, error, .. } if *stop_reason != StopReason::EndTurn => {
            format!(
                "The turn ended as {}. {}",
                serialized_name(stop_reason),
                error.as_deref().unwrap_or_default()
            )
        }
        Event::RestoreStarted(Restoring { purpose: Purpose::Rewind { to, .. }, .. }) => {
            format!("Rewound by {by} to before {to}.")
        }
        Event::RestoreStarted(_) => format!("Applied to the source folder by {by}."),
        Event::RestoreFinished { error: Some(error) } => format!("That failed: {error}"),
        Event::Shared { with, access: Share::None } => format!("{by} stopped sharing with {with}."),
        Event::Shared { with, access } => format!("{by} let {with} {}.", serialized_name(access)),
        Event::SetupStarted { command } => {
            format!("The set-up is running as {}: {command}", TerminalId(entry.seq))
        }
        Event::SetupFinished { exit_code: Some(0), .. } => "The set-up has finished.".into(),
        Event::SetupFinished { exit_code, output } => {
            let how = exit_code
                .map_or("did not finish".into(), |it| format!("failed with exit code {it}"));
            format!("The set-up {how}, so the workspace may not be ready.\n{output}").trim().into()
        }
        Event::CheckStarted { command, .. } => {
            format!("The check is running as {}: {command}", TerminalId(entry.seq))
        }
        Event::CheckFinished { outcome, .. } if outcome.passed => outcome.verdict(),
        Event::CheckFinished { outcome, .. } => {
            let end = last_lines(&outcome.output, CHECK_LINES);
            let round = outcome.round.map(|it| format!(" The agent is told, in round {it}."));
            format!("{}{}\n{end}", outcome.verdict(), round.unwrap_or_default())
        }
        Event::SyncStarted { from, .. } => {
            format!("{by} began a sync with {from}. A rewind to {} undoes it.", TurnId(entry.seq))
        }
        Event::Synced { from, conflicts } if conflicts.is_empty() => {
            format!("The newer commits of {from} were merged into the workspace.")
        }
        Event::Synced { from, conflicts } => format!(
            "The newer commits of {from} were merged into the workspace, with conflicts in: {}. Edit \
             those files to resolve the conflicts and remove the markers. No git command is needed.",
            conflicts.join(", ")
        ),
        Event::Landed(Landing { branch, .. }) => format!("Landed on {branch} by {by}."),
        Event::Closed => format!("Closed by {by}."),
        _ => return None,
    })
}
