//! Prints tools' results for a person.

use std::io;
use std::path::Path;

use wharfd_protocol::AgentConversation;
use wharfd_protocol::text::serialized_name;
use wharfd_protocol::tools::{
    Applied, Cancelled, Changed, Forked, Landed, Opened, Restored, Rewound, SessionClosed, Shares,
    SharesSet, Steered, Synced, Withdrawn,
};

use super::state::{count, setup_text};
use crate::console::print::{self, DIM, RED, YELLOW, paint, sanitize, shell_quote};
use crate::exit::tools_as_commands;

/// Only the name goes to stdout, for `name=$(wharf new)`.
pub fn opened(session: &Opened) -> io::Result<()> {
    let branch = session.branch.as_ref().map(|it| format!(", on branch {it}")).unwrap_or_default();
    print::hint(&format!("Opened a session in {}{branch}", session.workspace.display()));
    note_warnings_and_setup(session);
    print::out(&sanitize(session.name.as_str()))
}

pub fn note_warnings_and_setup(session: &Opened) {
    warn(&session.warnings);
    if let Some(setup) = &session.setup {
        print::hint(&format!("Set-up: {}", setup_text(session.name.as_str(), setup)));
    }
}

pub fn forked(result: &Forked) -> io::Result<()> {
    opened(&result.session)?;
    note_conversation(result.conversation);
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

pub fn diff_stat(result: &Changed) -> io::Result<()> {
    super::stat::print(&result.patch)?;
    warn_about_checkpoints(result.checkpoint_error.as_deref(), &result.left_out);
    Ok(())
}

pub fn synced(session: &str, result: &Synced) -> io::Result<()> {
    let (from, session) = (sanitize(&result.from), shell_quote(session));
    warn(&result.warnings);
    if result.commits == 0 && result.conflicts.is_empty() {
        return print::out(&format!("Already up to date with {from}."));
    }
    print::out(&format!("Took in {} from {from}.", count(result.commits, "commit")))?;
    print::table(result.conflicts.iter().map(|path| [paint(RED, "conflict"), sanitize(path)]))?;
    if !result.conflicts.is_empty() {
        print::note(&sanitize(&format!(
            "Edit those files in `wharf path {session}`, or ask the agent to. No git command is needed."
        )));
    }
    print::hint(&format!("To undo the sync: wharf rewind {session} {}", result.undo_turn_id));
    Ok(())
}

pub fn landed(result: &Landed) -> io::Result<()> {
    warn(&result.warnings);
    let Landed { branch, commit, .. } = result;
    let summary = match result.commits {
        0 => format!("No new commits. {branch} is at {commit:.10}"),
        commits => format!("Landed {} on {branch}, now at {commit:.10}", count(commits, "commit")),
    };
    print::out(&format!("{} in {}.", sanitize(&summary), path_text(&result.source)))
}

pub fn rewound(result: &Rewound) -> io::Result<()> {
    let summary = format!("Rewound. To undo that, rewind to {}.", result.undo_turn_id);
    restored(&result.restored, &summary, result.checkpoint_error.as_deref())?;
    note_conversation(result.conversation);
    Ok(())
}

fn note_conversation(conversation: Option<AgentConversation>) {
    match conversation {
        Some(AgentConversation::AgentFork) => {
            print::hint("The agent will fork its own conversation.")
        }
        Some(AgentConversation::Transcript) => {
            print::hint("The agent will start a new conversation, with the transcript so far.")
        }
        Some(AgentConversation::Continued) | None => {}
    }
}

pub fn applied(result: &Applied) -> io::Result<()> {
    restored(&result.restored, &format!("Applied to {}.", path_text(&result.source)), None)?;
    warn(result.hint.as_slice());
    Ok(())
}

fn restored(result: &Restored, summary: &str, checkpoint_error: Option<&str>) -> io::Result<()> {
    let files = result.files.iter();
    print::table(files.map(|it| [paint(DIM, &serialized_name(it.status)), sanitize(&it.path)]))?;
    print::out(&format!("{summary} Files changed: {}.", result.total_files))?;
    warn_about_checkpoints(checkpoint_error, &result.left_out);
    Ok(())
}

pub fn withdrawn(result: &Withdrawn) -> io::Result<()> {
    let tools = Some(result.allowed_tools.join(", ")).filter(|tools| !tools.is_empty());
    print::out(&sanitize(&format!("Always allowed: {}", tools.unwrap_or("nothing".into()))))
}

pub fn shared(SharesSet { shares: result, hint }: &SharesSet) -> io::Result<()> {
    warn(hint.as_slice());
    let list = if result.shares.is_empty() { "nobody".into() } else { share_list(result) };
    print::out(&format!("Shared with: {}", sanitize(&list)))
}

/// `name` says which session it is, when a command closes several.
pub fn closed(name: Option<&str>, result: &SessionClosed) -> io::Result<()> {
    let name = name.map(|name| format!("{}: ", sanitize(name))).unwrap_or_default();
    let done = if result.deleted { "Deleted." } else { "Closed. It reopens when used." };
    print::out(&format!("{name}{done}"))
}

/// Writes the host's warnings or hints to stderr.
pub fn warn(warnings: &[String]) {
    for warning in warnings {
        print::note(&paint(YELLOW, &tools_as_commands(warning)));
    }
}

pub fn warn_about_checkpoints(error: Option<&str>, left_out: &[String]) {
    if let Some(error) = error {
        print::note(&paint(YELLOW, error));
    }
    for path in left_out {
        let line = format!("Left out as ignored, too large or unreadable: {path}");
        print::note(&paint(YELLOW, &line));
    }
}

pub(super) fn share_list(Shares { shares }: &Shares) -> String {
    let shares = shares.iter().map(|it| format!("{} ({})", it.with, serialized_name(it.access)));
    Vec::from_iter(shares).join(", ")
}

pub(super) fn path_text(path: &Path) -> String {
    sanitize(&path.to_string_lossy())
}
