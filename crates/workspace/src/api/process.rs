//! The requests for commands and terminals. A command is a terminal with a pipe in place of a PTY.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::{Ending, Frame, Port, Size};

use super::Input;

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub id: TerminalId,
    /// The turn that starts the program. Cancelling that turn ends a command, but not a terminal.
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
    /// A program on a PTY. With no command, it is an interactive shell.
    Terminal {
        command: Option<String>,
        size: Size,
    },
    /// An MCP server or an outside agent. If the host gets its stdin and stdout from
    /// [`crate::Workspace::connect`] or `start_agent`, only its stderr is stored as output.
    Peer(Peer),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Peer {
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// If set, the program's `HOME` is the session's agent folder, and these files are put in it.
    pub home: Option<Files>,
    /// The folder of a login that only this program may use, and the files to put in it. A pod has none.
    #[serde(skip)]
    pub login: Option<(PathBuf, Files)>,
    /// Set for an agent's sign-in, which runs on a PTY.
    #[serde(skip)]
    pub size: Option<Size>,
}

/// Relative paths, each with its content.
pub type Files = Vec<(PathBuf, Vec<u8>)>;

/// Gives a fork a copy of the home of its parent's agent. No pod is asked.
#[derive(Serialize, Deserialize)]
pub struct CopyAgentHome {
    pub from: PathBuf,
    /// The relative paths that begin with one of these are left out.
    pub except: Vec<String>,
}

/// What to wait for, and for how long at most. Every wait also ends when the program does.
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
    /// Output has arrived and then paused.
    Quiet,
    /// The screen has changed since the frame with this number.
    FrameAfter(u64),
}

/// Resizes a terminal, types to it, waits, and then returns its state.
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

/// A terminal's state. Holders and their files outlive upgrades, so fields may only be added.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TerminalState {
    pub ending: Option<Ending>,
    /// Whether the program has a PTY.
    pub interactive: bool,
    /// The visible text. For a command, it is the last lines of output.
    pub screen: String,
    /// The head and tail of all output.
    pub output: String,
    pub truncated: bool,
    pub matched: bool,
    /// The number of bytes that have gone to the scrollback on disk.
    pub spooled: u64,
    /// The output after those bytes, which the program can still change.
    pub unspooled: String,
    /// Set if the request waited with [`Until::FrameAfter`].
    pub frame: Option<Frame>,
    /// Set if the request had a cursor.
    pub page: Option<Page>,
    /// If the request had input, these say whether its tabs, and lines of any length, arrive as
    /// written. An older holder sets neither.
    pub keeps_tabs: bool,
    pub keeps_long_lines: bool,
    /// A sentence for each host that was refused and each limit that was met in the session, since the
    /// program started or was last typed to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub incidents: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Page {
    pub output: String,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ListTerminals;

/// Asks about the session's sandbox and ports. Do not send it to a pod, whose worker may not know it.
#[derive(Serialize, Deserialize)]
pub struct Survey;

#[derive(Serialize, Deserialize)]
pub struct Surveyed {
    /// Whether the session's next program would get namespaces.
    pub namespaces: bool,
    /// Why that program would not be held to the limits on its resources.
    pub why_unlimited: Option<String>,
    pub ports: Vec<Port>,
    pub refused_hosts: Vec<String>,
}

/// Whether any process of the session is running, also one that a command has left behind. No pod is asked.
#[derive(Serialize, Deserialize)]
pub struct HasProcesses;

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub id: TerminalId,
    pub command: String,
    pub interactive: bool,
    pub sandboxed: bool,
    pub ending: Option<Ending>,
}

/// Kills programs, and every process that they started.
#[derive(Clone, Serialize, Deserialize)]
pub enum End {
    /// One program. Its stored output is removed too.
    Terminal(TerminalId),
    /// The running commands that this turn started.
    CommandsOf(String),
    /// Every process of the session, with its holder and temporary files.
    All,
}

/// The host's settings for a session's sandbox.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sandbox {
    pub read_only: bool,
    pub network: bool,
    /// Whether the folders on the session's own `PATH` may be read, as those on the host's may.
    pub trusts_path: bool,
    /// Extra paths that may be read, and that may be written. A path that contains a symbolic link
    /// grants nothing.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The folder for the package caches of the session's principal.
    pub caches: PathBuf,
    /// The host's own files. No grant gives access to them.
    pub private: Vec<PathBuf>,
    /// The workspace folders of all sessions.
    pub workspaces: Arc<BTreeSet<PathBuf>>,
    /// Whether the whole work tree may be written, also outside the workspace. It is only for a clone.
    #[serde(skip)]
    pub writes_whole_tree: bool,
}
