//! Commands and terminals, as the host asks for them. A command is a terminal with a pipe in place
//! of a PTY. While either runs it belongs to the session's holder; then, to its folder on disk.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::{Ending, Frame, Size};

use super::Input;

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub id: TerminalId,
    /// The turn that asks, whose cancelling ends a command.
    pub turn: Option<String>,
    pub program: Program,
    pub sandbox: Option<Sandbox>,
    pub wait: Wait,
}

#[derive(Serialize, Deserialize)]
pub enum Program {
    Shell {
        command: String,
        stdin: Option<String>,
        timeout_seconds: Option<f64>,
    },
    Git {
        args: Vec<String>,
    },
    /// On a PTY. With no command, an interactive shell.
    Terminal {
        command: Option<String>,
        size: Size,
    },
    /// One that the host talks to, by [`crate::Workspace::connect`]. Its output is its stderr.
    Peer(Peer),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Peer {
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// If set, its `HOME` is the session's agent folder, with these files put in it.
    pub home: Option<Vec<(PathBuf, Vec<u8>)>>,
}

/// Any wait also ends when the program does.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Wait {
    pub until: Until,
    pub seconds: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Until {
    #[default]
    Exit,
    /// A regular expression matches. After input, only what has changed since counts.
    Match(String),
    /// Output has come and paused.
    Quiet,
    /// The screen is no longer that of this frame.
    FrameAfter(u64),
}

/// Resizes, types, waits and looks, in that order.
#[derive(Serialize, Deserialize)]
pub struct ReadTerminal {
    pub id: TerminalId,
    pub size: Size,
    pub input: Option<Input>,
    pub wait: Wait,
    /// `start`, or a page's `next_cursor`.
    pub cursor: Option<String>,
}

impl ReadTerminal {
    pub fn at(id: TerminalId, wait: Wait) -> Self {
        Self { id, size: Size::default(), input: None, wait, cursor: None }
    }
}

/// How a terminal stands. Holders and their files outlive upgrades, so fields are only ever added.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TerminalState {
    pub ending: Option<Ending>,
    /// Whether it has a PTY.
    pub interactive: bool,
    /// For a command, its last lines.
    pub screen: String,
    /// The head and tail of all output.
    pub output: String,
    pub truncated: bool,
    pub matched: bool,
    /// How much output has gone to the spool, and what has yet to.
    pub spooled: u64,
    pub unspooled: String,
    /// After [`Until::FrameAfter`].
    pub frame: Option<Frame>,
    /// After a cursor.
    pub page: Option<Page>,
    /// After input: whether tabs in its text, and lines of any length, arrive as written. An older
    /// holder sets neither.
    pub keeps_tabs: bool,
    pub keeps_long_lines: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Page {
    pub output: String,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ListTerminals;

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub id: TerminalId,
    pub command: String,
    pub interactive: bool,
    pub sandboxed: bool,
    pub ending: Option<Ending>,
}

/// Kills programs with all that they started.
#[derive(Clone, Serialize, Deserialize)]
pub enum End {
    /// And removes what it printed.
    Terminal(TerminalId),
    /// The running commands that this turn began.
    CommandsOf(String),
    /// Every process of the session, with its holder and temporary files.
    All,
}

/// The host's part of a session's sandbox.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sandbox {
    pub read_only: bool,
    pub network: bool,
    /// Whether the folders on the session's own `PATH` may be read, as those on the host's may.
    pub trusts_path: bool,
    /// More that may be read, and that may be written. A path with a link in it grants nothing.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The folder for its principal's package caches.
    pub caches: PathBuf,
    /// The host's own files, which no grant opens.
    pub private: Vec<PathBuf>,
    /// The folders that any session has as its workspace.
    pub workspaces: Vec<PathBuf>,
}
