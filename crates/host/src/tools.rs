//! The list of Wharf's tools, and a handler for each. Their inputs and outputs are in the protocol crate.
//!
//! A model is sent every description with every request, so the descriptions are short.

mod apply;
mod branches;
mod caller;
mod checks;
mod clones;
mod closing;
mod commands;
mod diagnosis;
mod diff;
mod editor;
mod engines;
mod files;
mod fleet;
mod forks;
mod history;
mod images;
mod logins;
mod opening;
mod overview;
mod pruning;
mod report;
mod restore;
mod revision;
mod sandbox_diagnosis;
mod sharing;
mod terminals;
mod transcript;
mod turns;
mod views;
mod waiting;

use wharfd_protocol::tools::{
    DeleteFile, ListFiles, MoveFile, ReadFile, RunCommand, SearchFiles, SessionApply,
    SessionApprove, SessionClose, SessionHistory, SessionList, SessionStatus, TerminalOpen,
    TerminalRead, TerminalSend, WriteFile,
};

pub use self::diagnosis::{diagnose_alone, model_variables};
use self::files::forward;
pub use self::transcript::{Changes, Transcripts};
use crate::call::Access::{End, Manage, Read, Run, Write};
use crate::call::Effect::{Inspects, RunsLine, RunsProgram};
use crate::call::Tool;
use crate::policy::Rule;

pub const INSTRUCTIONS: &str = "\
Wharf hosts durable sessions. Each has a workspace (one folder), its own coding agent and a log, \
and outlives this connection and restarts.
1. session_list finds earlier sessions; session_new opens one, for each repo or task.
2. Pass its id or name as session_id in every call. There is no current session: to switch, name another.
3. Work in it yourself with the file tools, git, run_command and terminals, or hand the task to its agent with session_prompt.
4. If stop_reason is running, the turn goes on: call session_wait, do not prompt again. If it is \
needs_approval, ask the user, then call session_approve.
Sessions run side by side: prompt several with wait_seconds 0, then session_wait_any. \
To try things on one repo, open each with isolate, compare with session_diff and keep the best with session_land (a branch) or session_apply (files). Errors say what to do next.";

#[rustfmt::skip]
pub fn tools() -> Vec<Tool> {
    vec![
        Tool::host(Manage, opening::new,
            "Open a session on a folder (cwd), an empty one (scratch) or a pod (template).").with_idempotency_key(),
        Tool::host(Read, overview::list,
            "List sessions, the most recently active first."),
        Tool::session(Read, overview::status,
            "Show a session's last turn, approval, changes, terminals and ports."),
        Tool::session(Run, turns::prompt,
            "Give the session's agent a task and wait. It remembers earlier turns. \
             One turn runs at a time; if stop_reason is running, call session_wait.").with_idempotency_key(),
        Tool::session(Read, turns::wait,
            "Wait for a turn, or get an ended one's outcome."),
        Tool::host(Read, waiting::wait_any,
            "Wait for the first of several sessions' turns."),
        Tool::session(Manage, turns::steer,
            "Add guidance to the running turn, for its next step.").with_idempotency_key(),
        Tool::session(End, turns::cancel,
            "Stop the running turn and its command. Changes so far stay."),
        Tool::session(Run, turns::approve,
            "Allow or deny a turn's pending call, then wait as session_prompt does.").with_rule(Rule::Approve),
        Tool::session(Run, checks::check,
            "Run the session's check, and log whether these files pass it.").needing::<RunCommand>().after_setup(),
        Tool::session(Read, history::history,
            "Read the session's log of prompts, replies and calls, oldest first."),
        Tool::session(Read, diff::diff,
            "Show what the session, or one turn, changed in its files."),
        Tool::session(Write, forks::fork,
            "Open a session with a copy of this one's conversation and files.").for_owners().after_setup(),
        Tool::session(Write, restore::rewind,
            "Put the conversation and the session's files back as before a turn.").after_setup(),
        Tool::session(Write, apply::apply,
            "Merge a clone's changes into its source's files, all or none.").for_owners().after_setup(),
        Tool::session(Write, branches::sync,
            "Merge the source's new commits into a clone. Conflicts become markers.").for_owners().needing::<SessionApply>().running_programs().after_setup(),
        Tool::session(Write, branches::land,
            "Commit a clone's work, and put it on a branch in the source.").for_owners().needing::<SessionApply>().running_programs().after_setup().with_idempotency_key(),
        Tool::session(End, closing::close,
            "End a session's turn and processes, and unlist it. It reopens when used.").for_owners(),
        Tool::session(Manage, sharing::share,
            "Let another principal read a session, or work in it.").for_owners(),
        Tool::workspace(files::READS, forward::<ReadFile>,
            "Read a text file, a page at a time, or view an image."),
        Tool::workspace(files::REPLACES, forward::<WriteFile>,
            "Create or replace a file, making its folders."),
        Tool::workspace(files::EDITS, files::edit,
            "Replace exact text in a file. Line endings and all other bytes are kept."),
        Tool::workspace(Inspects, forward::<ListFiles>,
            "List all files under a folder, honouring .gitignore."),
        Tool::workspace(Inspects, forward::<SearchFiles>,
            "Search file contents by regex, honouring .gitignore."),
        Tool::workspace(files::MOVES, forward::<MoveFile>,
            "Move or rename a file or folder. It never overwrites."),
        Tool::workspace(files::DELETES, forward::<DeleteFile>,
            "Delete a file or folder."),
        Tool::workspace(RunsLine(commands::git_line), commands::git,
            "Run git in the workspace, with no pager, editor or prompt.").after_setup(),
        Tool::workspace(RunsLine(|it: &RunCommand| Some(it.command.clone())), commands::run,
            "Run a command in a new, sandboxed shell. For temporary files use $TMPDIR. Long output keeps its head and tail.").with_idempotency_key().after_setup(),
        Tool::workspace(RunsLine(|it: &TerminalOpen| it.command.clone()), terminals::open,
            "Start a program on a terminal, such as a REPL or dev server. It outlives restarts.").after_setup(),
        Tool::workspace(RunsProgram, terminals::send,
            "Type text or keys into a terminal, wait, and return its screen.").with_secret_argument("text"),
        Tool::workspace(Inspects, terminals::read,
            "Return a terminal's or command's screen or output, now or after a wait."),
        Tool::workspace(RunsProgram, terminals::close,
            "End a terminal or a command with all it started, and drop its output."),
        Tool::session(Read, terminals::view,
            "Show a terminal to a person.").unlisted_as::<TerminalRead>(),
        Tool::session(Run, terminals::type_in,
            "Pass on a person's keys, and the size of their window.").unlisted_as::<TerminalSend>(),
        Tool::session(Read, history::follow,
            "Wait for new entries and live text.").unlisted_as::<SessionHistory>(),
        Tool::session(Read, views::outline,
            "List a session's turns, restores and syncs.").unlisted_as::<SessionHistory>(),
        Tool::session(Read, views::browse,
            "List files, without reopening the session.").unlisted_as::<ListFiles>(),
        Tool::session(Read, views::peek,
            "Read a file, without reopening the session.").unlisted_as::<ReadFile>(),
        Tool::host(Read, views::overview,
            "List and count sessions by repository, now or after a change.").unlisted_as::<SessionList>(),
        Tool::session(Manage, turns::withdraw,
            "Ask again for a tool that has been allowed for good.").unlisted_as::<SessionApprove>().with_rule(Rule::Approve),
        Tool::session(Run, editor::set_servers,
            "Give the session's agent an editor's MCP servers.").unlisted_as::<RunCommand>().for_owners(),
        Tool::session(Read, pruning::session_disk_use,
            "Say how much space a session takes, and whether it is safe to delete.").unlisted_as::<SessionStatus>().for_owners(),
        Tool::session(End, pruning::prune,
            "Delete a session, unless it is in use or has work that is nowhere else.").unlisted_as::<SessionClose>().for_owners(),
        Tool::session(Run, logins::sign_in,
            "Run the sign-in of the session's agent on a terminal.").unlisted().with_rule(Rule::Administer),
        Tool::host(Manage, logins::login,
            "Say whether an agent is signed in, or delete its login.").unlisted().with_rule(Rule::Administer),
        Tool::host(Read, pruning::host_disk_use,
            "Say how much space the caller's package caches take.").unlisted(),
        Tool::host(End, pruning::clear_caches,
            "Empty the caller's package caches.").unlisted_as::<SessionClose>(),
        Tool::host(Read, diagnosis::diagnose,
            "Check the host's model, git and sandbox.").unlisted().with_rule(Rule::Administer),
        Tool::host(Read, caller::templates,
            "List the pod templates that the caller may use.").unlisted(),
        Tool::host(Read, caller::whoami,
            "Say who the caller is, and what they may do.").unlisted(),
    ]
}
