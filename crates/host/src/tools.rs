//! The list of Wharf's tools, and a handler for each. Their inputs and outputs are in the protocol crate.
//!
//! A model is sent every description with every request, so the descriptions are short.

mod caller;
mod clones;
mod closing;
mod commands;
mod diagnosis;
mod diff;
mod editor;
mod files;
mod history;
mod opening;
mod overview;
mod report;
mod restore;
mod sandbox_diagnosis;
mod sharing;
mod terminals;
mod transcript;
mod turns;

use wharfd_protocol::tools::{
    DeleteFile, EditFile, ListFiles, MoveFile, ReadFile, RunCommand, SearchFiles, SessionHistory,
    TerminalRead, TerminalSend, WriteFile,
};

pub use self::diagnosis::{diagnose_alone, model_variables};
use self::files::forward;
pub use self::transcript::{Changes, Transcripts};
use crate::call::Access::{End, Manage, Read, Run, Write};
use crate::call::Effect::{Inspects, RunsProgram};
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
To try things on one repo, open each with isolate, compare with session_diff and keep the best with session_apply. Errors say what to do next.";

#[rustfmt::skip]
pub fn tools() -> Vec<Tool> {
    vec![
        Tool::host(Manage, opening::new,
            "Open a durable session on a folder (cwd), on a new empty one (scratch) or in a pod (template).").with_idempotency_key(),
        Tool::host(Read, overview::list,
            "List sessions, the most recently active first."),
        Tool::session(Read, overview::status,
            "Show a session's state: whether it is busy, its last turn, usage, terminals and any pending approval."),
        Tool::session(Run, turns::prompt,
            "Give the session's agent a task and wait for its answer. It remembers earlier turns. \
             One turn runs at a time; if stop_reason is running, call session_wait.").with_idempotency_key(),
        Tool::session(Read, turns::wait,
            "Wait for a turn and return its outcome, also long after it ended."),
        Tool::host(Read, turns::wait_any,
            "Wait until one of several sessions' latest turns is not running."),
        Tool::session(Manage, turns::steer,
            "Add guidance to the running turn. The agent reads it at its next step."),
        Tool::session(End, turns::cancel,
            "Stop the running turn, its model request and its command. Changes so far stay."),
        Tool::session(Run, turns::approve,
            "Allow or deny the call that a turn needs approval for, then wait as session_prompt does.").with_rule(Rule::Approve),
        Tool::session(Read, history::history,
            "Read the session's log, oldest first: prompts, replies, tool calls and direct changes."),
        Tool::session(Read, diff::diff,
            "Show what the session, or one turn, changed in its files, shell commands included."),
        Tool::session(Write, clones::fork,
            "Open a new session with this one's conversation and a private copy of its files.").for_owners(),
        Tool::session(Write, restore::rewind,
            "Put the conversation, and the files that this session changed, back as before a turn."),
        Tool::session(Write, restore::apply,
            "Merge an isolated or forked session's changes into its source folder, all or nothing.").for_owners(),
        Tool::session(End, closing::close,
            "End a session's turn and processes and hide it from the list. It reopens when used, unless deleted.").for_owners(),
        Tool::session(Manage, sharing::share,
            "Let another principal of this host read a session, or work in it.").for_owners(),
        Tool::workspace(files::READS, forward::<ReadFile>,
            "Read a text file, a page at a time, or view an image."),
        Tool::workspace(files::REPLACES, forward::<WriteFile>,
            "Create or replace a file, making its folders."),
        Tool::workspace(files::EDITS, forward::<EditFile>,
            "Replace exact text in a file. Line endings and all other bytes are kept."),
        Tool::workspace(Inspects, forward::<ListFiles>,
            "List the files under a folder, at any depth, honouring .gitignore."),
        Tool::workspace(Inspects, forward::<SearchFiles>,
            "Search file contents by regular expression, honouring .gitignore."),
        Tool::workspace(files::MOVES, forward::<MoveFile>,
            "Move or rename a file or folder. It never overwrites."),
        Tool::workspace(files::DELETES, forward::<DeleteFile>,
            "Delete a file or folder."),
        Tool::workspace(RunsProgram, commands::git,
            "Run git in the workspace, with no pager, editor or prompt."),
        Tool::workspace(RunsProgram, commands::run,
            "Run a shell command in the workspace. Each starts a new shell, in a sandbox: for temporary files use $TMPDIR. Long output keeps its head and tail.").with_idempotency_key(),
        Tool::workspace(RunsProgram, terminals::open,
            "Start a program on a real terminal, such as a REPL, debugger, editor or dev server. It outlives restarts."),
        Tool::workspace(RunsProgram, terminals::send,
            "Type text or keys into a terminal, wait, and return its screen.").with_secret_argument("text"),
        Tool::workspace(Inspects, terminals::read,
            "Return the screen or output of a terminal or a command, at once or after a wait. rows and cols resize it."),
        Tool::workspace(RunsProgram, terminals::close,
            "End a terminal or a command with all it started, and drop its output."),
        Tool::session(Read, terminals::view,
            "Show a terminal to a person.").unlisted_as::<TerminalRead>(),
        Tool::session(Run, terminals::type_in,
            "Pass on a person's keys, and the size of their window.").unlisted_as::<TerminalSend>(),
        Tool::session(Read, history::follow,
            "Wait for new entries and live text.").unlisted_as::<SessionHistory>(),
        Tool::session(Run, editor::set_servers,
            "Give the session's agent an editor's MCP servers.").unlisted_as::<RunCommand>().for_owners(),
        Tool::host(Read, diagnosis::diagnose,
            "Check the host's model, git and sandbox.").unlisted().with_rule(Rule::Administer),
        Tool::host(Read, caller::templates,
            "List the pod templates that the caller may use.").unlisted(),
        Tool::host(Read, caller::whoami,
            "Say who the caller is, and what they may do.").unlisted(),
    ]
}
