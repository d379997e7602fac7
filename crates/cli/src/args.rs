//! The arguments of the commands that work on sessions. Where a command is one call, its fields
//! are the tool's arguments.

use clap::{Args, Subcommand};
use serde::Serialize;

#[derive(Subcommand, Serialize)]
#[serde(untagged)]
pub enum SessionCommand {
    /// Open a session, and print its name.
    New {
        /// The folder to work in [default: this one]
        #[arg(value_name = "DIR", conflicts_with = "scratch")]
        cwd: Option<String>,
        /// What to call it [default: a generated name]
        #[arg(short, long)]
        name: Option<String>,
        /// Work in a new empty folder.
        #[arg(long)]
        scratch: bool,
        /// Work in a pod made from this template.
        #[arg(long, value_name = "NAME", conflicts_with_all = ["cwd", "scratch"])]
        template: Option<String>,
        /// Work in a private clone of the folder, until `wharf apply`.
        #[arg(long)]
        isolate: bool,
        /// A variable for its commands. May be repeated.
        #[arg(long, value_name = "KEY=VALUE")]
        env: Vec<String>,
        #[command(flatten)]
        #[serde(flatten)]
        engine: Engine,
    },
    /// List sessions, the most recently active first.
    #[command(alias = "list")]
    Ls {
        /// Also list closed ones.
        #[arg(short = 'a', long = "all")]
        include_closed: bool,
        /// The most to list.
        #[arg(short = 'n', long, default_value_t = 100, value_name = "N")]
        limit: usize,
        /// Only those with this in their name, owner or folder.
        search: Option<String>,
    },
    /// Show a session's state.
    Status(Named),
    /// Give a session's agent a task, and show its work. Ctrl-C cancels the turn.
    Prompt {
        #[command(flatten)]
        session: Named,
        /// The task. With none, or for `-`, it is read from stdin.
        text: Vec<String>,
        /// Return at once. `wharf wait` picks the turn up.
        #[arg(short, long)]
        detach: bool,
    },
    /// Talk to a session's agent, a prompt a line.
    Chat {
        /// The session's name or id [default: a new one on this folder]
        #[arg(conflicts_with = "Engine")]
        session: Option<String>,
        #[command(flatten)]
        engine: Engine,
    },
    /// Show the latest turn, and follow it to its end. Ctrl-C leaves it running.
    Wait(Named),
    /// Add guidance to the running turn.
    Steer {
        #[command(flatten)]
        session: Named,
        /// What to tell the agent. With none, or for `-`, it is read from stdin.
        text: Vec<String>,
    },
    /// Show a session's log.
    Log {
        #[command(flatten)]
        session: Named,
        /// Go on showing what happens.
        #[arg(short, long)]
        follow: bool,
        /// Only the newest N entries.
        #[arg(short = 'n', long, value_name = "N")]
        last: Option<u64>,
    },
    /// Show what a session has changed. In a pipe it is a patch that `git apply` takes.
    Diff {
        #[command(flatten)]
        #[serde(flatten)]
        session: Named,
        /// Only this file or folder.
        path: Option<String>,
        /// Only this turn, such as turn_7.
        #[arg(long = "turn", value_name = "TURN")]
        turn_id: Option<String>,
    },
    /// Stop the running turn.
    Cancel(Named),
    /// Allow the call that a turn waits on, and follow the turn.
    Approve {
        #[command(flatten)]
        session: Named,
        /// Only if this is the one that is pending, such as approval_9.
        approval: Option<String>,
        /// Deny it instead.
        #[arg(long, conflicts_with = "remember")]
        deny: bool,
        /// Do not ask again for this tool in this session.
        #[arg(long)]
        remember: bool,
    },
    /// Open a new session with this one's conversation and a copy of its files.
    Fork {
        #[command(flatten)]
        #[serde(flatten)]
        session: Named,
        /// As after this turn [default: as it is now]
        #[arg(long = "turn", value_name = "TURN")]
        turn_id: Option<String>,
        /// What to call the new one.
        #[arg(short, long)]
        name: Option<String>,
    },
    /// Put the conversation and the session's files back as before a turn.
    Rewind {
        #[command(flatten)]
        #[serde(flatten)]
        session: Named,
        /// The first turn to take back, such as turn_7. `wharf log` shows them.
        #[arg(value_name = "TURN")]
        turn_id: String,
    },
    /// Merge an isolated or forked session's changes into its source folder.
    Apply(Named),
    /// Let another principal read a session, or work in it.
    Share {
        #[command(flatten)]
        #[serde(flatten)]
        session: Named,
        /// Their name, or * for everyone.
        #[arg(value_name = "PRINCIPAL")]
        with: String,
        /// What they may do; none takes it back.
        #[arg(value_parser = ["read", "write", "none"], default_value = "read")]
        access: String,
    },
    /// End a session's turn and processes, and hide it from the list.
    Close {
        #[command(flatten)]
        #[serde(flatten)]
        session: Named,
        /// Also remove its log and any folder that Wharf made for it, for good.
        #[arg(long)]
        delete: bool,
    },
    /// Watch and type in a session's terminal. Ctrl-] detaches.
    Attach {
        #[command(flatten)]
        session: Named,
        /// Default: its newest running terminal, or a new shell.
        terminal: Option<String>,
    },
}

#[derive(Args, Serialize)]
pub struct Named {
    /// The session's name or id.
    #[arg(value_name = "SESSION")]
    pub session_id: String,
}

// What works in a new session, and how freely.
#[derive(Args, Serialize)]
pub struct Engine {
    /// A model named in the host's config.
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// An outside agent named in the host's config.
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Standing instructions for the agent.
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Whether the agent must ask before it writes or runs anything.
    #[arg(long, value_name = "MODE", value_parser = ["auto", "ask", "read_only"])]
    approval: Option<String>,
}
