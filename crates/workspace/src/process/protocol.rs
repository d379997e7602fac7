//! The protocol between a host and a session's holder. It is a released format.
//!
//! Each connection to the holder's socket carries one request, and each message is a line of JSON:
//!
//! 1. The holder sends a greeting with its protocol version.
//! 2. The host sends the key, and then a [`Request`].
//! 3. The holder sends a `Result` of a [`Response`]. If the request waits for something, the host
//!    can end the wait early by shutting down its half of the socket.
//!
//! A holder that is exiting sends no greeting. A request is therefore sent only to a holder that
//! will answer it, and never has to be sent twice.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::{Port, Size};

use super::folder::ProgramInfo;
use crate::api::{End, ReadTerminal, Stream, TerminalState, Wait};
use crate::gateway::Routes;
use crate::json_lines::{self, Greeting};
use crate::os::Rules;
use crate::settings::Limits;

/// Raise this only for a change that an old holder cannot safely ignore. A host must still support
/// every earlier version.
pub(super) const PROTOCOL_VERSION: u32 = 1;
/// The name of the socket in the session's run folder.
pub(super) const SOCKET_FILE: &str = "holder.socket";
/// The file with the random key that authenticates the host. Without namespaces, and before Linux 7.1, a
/// sandboxed command can connect to any socket, but it cannot read this file.
pub(super) const KEY_FILE: &str = "holder.key";

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Start(Box<Launch>),
    /// Starts a program whose stdin and stdout are the connection itself, from the response
    /// onwards. Closing the connection ends the program.
    Connect(Box<Launch>),
    #[serde(rename = "Look")]
    ReadTerminal(ReadTerminal),
    #[serde(rename = "Running")]
    ListRunning,
    End(End),
    /// Sent only to a holder whose greeting has `restricts`.
    ListPorts,
    /// Like `Connect`, but the connection gets the lines of [`wharfd_protocol::tape`]. It ends the
    /// session's earlier agent. This and `RejoinAgent` are sent only if the greeting has `has_tapes`.
    StartAgent(Box<Launch>),
    /// Takes over the connection to an agent that is in the middle of a turn.
    RejoinAgent(TerminalId),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Response {
    #[serde(rename = "Sight")]
    TerminalState(Box<TerminalState>),
    /// The program has ended, or belonged to an earlier holder.
    #[serde(rename = "NotHere")]
    NotRunning,
    Running(Vec<TerminalId>),
    Ended,
    Connected,
    Ports(Vec<Port>),
}

/// Everything that the holder needs to start a program.
#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    pub id: TerminalId,
    #[serde(rename = "about")]
    pub info: ProgramInfo,
    pub arguments: Vec<String>,
    /// Shell text. It is passed as a file, because the kernel limits an argument to 128 KiB.
    pub script: Option<String>,
    pub stdin: Option<String>,
    pub env: BTreeMap<String, String>,
    /// The working directory.
    pub folder: PathBuf,
    /// Set if the program gets a PTY.
    pub size: Option<Size>,
    pub timeout_seconds: Option<f64>,
    /// Set if the program is sandboxed.
    pub rules: Option<Rules>,
    /// Set if the program gets the session's own network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routes: Option<Routes>,
    pub limits: Limits,
    pub wait: Wait,
}

/// Either end of a connection between a host and a holder.
pub(super) struct Connection {
    pub stream: Stream,
    /// At the host's end, what the holder has said about itself.
    pub greeting: Greeting,
}

impl Connection {
    pub fn new(stream: UnixStream) -> Self {
        Self { stream: BufReader::new(stream), greeting: Greeting::default() }
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        json_lines::send(&mut self.stream, message).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.receive_at_most(json_lines::LONGEST).await
    }

    pub async fn receive_at_most<T: DeserializeOwned>(&mut self, bytes: u64) -> io::Result<T> {
        json_lines::receive(&mut self.stream, bytes).await
    }

    /// Returns when the other end has sent something, or has shut down its half of the socket.
    pub async fn readable(&mut self) {
        let _ = self.stream.fill_buf().await;
    }
}

#[cfg(test)]
mod tests;
