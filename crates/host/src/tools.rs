//! Wharf's tools. Descriptions are written for a model, which pays for every word.

mod caller;
mod clones;
mod closing;
mod commands;
mod diff;
mod editor;
mod history;
mod opening;
mod overview;
mod report;
mod restore;
mod sharing;
mod terminals;
mod turns;
mod workspace;

use wharfd_workspace::{
    DeleteFile, EditFile, ListFiles, MoveFile, ReadFile, SearchFiles, WriteFile,
};

pub(crate) use self::commands::recover;
pub(crate) use self::restore::finish as finish_restore;
use self::workspace::operate;
use crate::Access::{End, Manage, Read, Run, Write};
use crate::Scope::{Session, Workspace};
use crate::Tool;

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
        Tool::host("session_new", Manage, opening::new,
            "Open a durable session on a folder (cwd), on a new empty one (scratch) or in a pod (template).").keyed(),
        Tool::host("session_list", Read, overview::list,
            "List sessions, the most recently active first."),
        Tool::on(Session, "session_status", Read, overview::status,
            "Show a session's state: whether it is busy, its last turn, usage, terminals and any pending approval."),
        Tool::on(Session, "session_prompt", Run, turns::prompt,
            "Give the session's agent a task and wait for its answer. It remembers earlier turns. \
             One turn runs at a time; if stop_reason is running, call session_wait.").keyed(),
        Tool::on(Session, "session_wait", Read, turns::wait,
            "Wait for a turn and return its outcome, also long after it ended."),
        Tool::host("session_wait_any", Read, turns::wait_any,
            "Wait until one of several sessions' latest turns is not running."),
        Tool::on(Session, "session_steer", Manage, turns::steer,
            "Add guidance to the running turn. The agent reads it at its next step."),
        Tool::on(Session, "session_cancel", End, turns::cancel,
            "Stop the running turn, its model request and its command. Changes so far stay."),
        Tool::on(Session, "session_approve", Run, turns::approve,
            "Allow or deny the call that a turn needs approval for, then wait as session_prompt does."),
        Tool::on(Session, "session_history", Read, history::history,
            "Read the session's log, oldest first: prompts, replies, tool calls and direct changes."),
        Tool::on(Session, "session_diff", Read, diff::diff,
            "Show what the session, or one turn, changed in its files, shell commands included."),
        Tool::on(Session, "session_fork", Write, clones::fork,
            "Open a new session with this one's conversation and a private copy of its files.").for_owners(),
        Tool::on(Session, "session_rewind", Write, restore::rewind,
            "Put the conversation, and the files that this session changed, back as before a turn."),
        Tool::on(Session, "session_apply", Write, restore::apply,
            "Merge an isolated or forked session's changes into its source folder, all or nothing.").for_owners(),
        Tool::on(Session, "session_close", End, closing::close,
            "End a session's turn and processes and hide it from the list. It reopens when used, unless deleted.").for_owners(),
        Tool::on(Session, "session_share", Manage, sharing::share,
            "Let another principal of this host read a session, or work in it.").for_owners(),
        Tool::on(Workspace, "read_file", Read, operate::<ReadFile>,
            "Read a text file, a page at a time, or view an image."),
        Tool::on(Workspace, "write_file", Write, operate::<WriteFile>,
            "Create or replace a file, making its folders."),
        Tool::on(Workspace, "edit_file", Write, operate::<EditFile>,
            "Replace exact text in a file. Line endings and all other bytes are kept."),
        Tool::on(Workspace, "list_files", Read, operate::<ListFiles>,
            "List the files under a folder, at any depth, honouring .gitignore."),
        Tool::on(Workspace, "search_files", Read, operate::<SearchFiles>,
            "Search file contents by regular expression, honouring .gitignore."),
        Tool::on(Workspace, "move_file", Write, operate::<MoveFile>,
            "Move or rename a file or folder. It never overwrites."),
        Tool::on(Workspace, "delete_file", Write, operate::<DeleteFile>,
            "Delete a file or folder."),
        Tool::on(Workspace, "git", Run, commands::git,
            "Run git in the workspace, with no pager, editor or prompt."),
        Tool::on(Workspace, "run_command", Run, commands::run,
            "Run a shell command in the workspace. Each starts a new shell, in a sandbox: for temporary files use $TMPDIR. Long output keeps its head and tail.").keyed(),
        Tool::on(Workspace, "terminal_open", Run, terminals::open,
            "Start a program on a real terminal, such as a REPL, debugger, editor or dev server. It outlives restarts."),
        Tool::on(Workspace, "terminal_send", Run, terminals::send,
            "Type text or keys into a terminal, wait, and return its screen.").not_logging("text"),
        Tool::on(Workspace, "terminal_read", Read, terminals::read,
            "Return the screen or output of a terminal or a command, at once or after a wait. rows and cols resize it."),
        Tool::on(Workspace, "terminal_close", Run, terminals::close,
            "End a terminal or a command with all it started, and drop its output."),
        Tool::on(Session, "terminal_view", Read, terminals::view,
            "Show a terminal to a person.").unlisted("terminal_read"),
        Tool::on(Session, "terminal_type", Run, terminals::type_in,
            "Pass on a person's keys, and the size of their window.").unlisted("terminal_send"),
        Tool::on(Session, "session_follow", Read, history::follow,
            "Wait for new entries and live text.").unlisted("session_history"),
        Tool::on(Session, "session_set_servers", Run, editor::set_servers,
            "Give the session's agent an editor's MCP servers.").unlisted("run_command").for_owners(),
        Tool::host("host_diagnose", Read, crate::diagnosis::diagnose,
            "Check the host's model, git and sandbox.").unlisted("host_diagnose"),
        Tool::host("host_templates", Read, caller::templates,
            "List the pod templates that the caller may use.").unlisted("host_whoami"),
        Tool::host("host_whoami", Read, caller::whoami,
            "Say who the caller is, and what they may do.").unlisted("host_whoami"),
    ]
}
