//! JSON-RPC messages to and from an outside agent, through its holder.

use std::collections::VecDeque;
use std::pin::Pin;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use wharfd_protocol::tape;

use super::events::{Failure, METHOD_NOT_FOUND};
use super::messages::{Message, REQUEST_PERMISSION};
use crate::json::parse_object;
use crate::lines::lines;

/// The holder reads at once unless it is suspended, or its disk is full.
const FINISH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_UNSERVED: usize = 64;

pub(super) enum Heard {
    FromAgent(Message),
    /// A message that an earlier connection sent.
    SentEarlier(Message),
    /// The note with which a turn begins.
    Begin(Value),
    CaughtUp,
    Exited,
    /// The connection is gone, but the agent may not be.
    Lost,
}

pub(super) struct Link {
    input: Pin<Box<dyn Stream<Item = Vec<u8>> + Send + Sync>>,
    output: Pin<Box<dyn AsyncWrite + Send + Sync>>,
    unsent: VecDeque<u8>,
    pub has_tape: bool,
    pub is_caught_up: bool,
    /// How many messages the agent has sent since the turn began.
    pub received: u64,
    /// The ids of requests for what Wharf does not offer, which have not been refused yet.
    unserved: Vec<Value>,
    requests_sent: u64,
}

impl Link {
    pub fn new(
        stream: impl AsyncRead + AsyncWrite + Send + Sync + 'static,
        has_tape: bool,
    ) -> Self {
        let (input, output) = tokio::io::split(stream);
        Self {
            input: Box::pin(lines(input).fuse()),
            output: Box::pin(output),
            unsent: VecDeque::new(),
            has_tape,
            is_caught_up: true,
            received: 0,
            unserved: Vec::new(),
            requests_sent: 0,
        }
    }

    /// Queues a message. It is written while [`Self::next`] waits.
    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.unsent.extend(self.has_tape.then_some(tape::TO_AGENT));
        self.unsent.extend(format!("{message}\n").bytes());
    }

    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> Heard {
        loop {
            if self.is_caught_up {
                for id in std::mem::take(&mut self.unserved) {
                    let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                    self.send(json!({"id": id, "error": error}));
                }
            }
            tokio::select! {
                biased;
                written = self.output.write(self.unsent.as_slices().0), if !self.unsent.is_empty() => {
                    // After an error, the input says what has happened.
                    let written = written.ok().filter(|bytes| *bytes > 0);
                    self.unsent.drain(..written.unwrap_or(self.unsent.len()));
                }
                line = self.input.next() => if let Some(heard) = self.read(line) {
                    return heard;
                }
            }
        }
    }

    fn read(&mut self, line: Option<Vec<u8>>) -> Option<Heard> {
        let Some(line) = line else {
            return Some(if self.has_tape { Heard::Lost } else { Heard::Exited });
        };
        let (kind, text) = match self.has_tape {
            true => line.split_first()?,
            false => (&tape::FROM_AGENT, &line[..]),
        };
        let json = || serde_json::from_slice(text).unwrap_or_default();
        Some(match *kind {
            tape::FROM_AGENT => {
                self.received += 1;
                let message: Message = parse_object(json());
                if let (Some(id), Some(method)) = (&message.id, &message.method)
                    && method != REQUEST_PERMISSION
                    && self.unserved.len() < MAX_UNSERVED
                {
                    self.unserved.push(id.clone());
                }
                Heard::FromAgent(message)
            }
            tape::TO_AGENT if !self.is_caught_up => {
                let message: Message = parse_object(json());
                self.unserved.retain(|id| !message.answers(id));
                Heard::SentEarlier(message)
            }
            tape::BEGIN => Heard::Begin(json()),
            tape::CAUGHT_UP => {
                self.is_caught_up = true;
                Heard::CaughtUp
            }
            tape::EXITED => Heard::Exited,
            _ => return None,
        })
    }

    /// Sends a request, and waits for its response. The agent's other messages are dropped, because it
    /// replays a conversation's history as it loads that.
    pub async fn request(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        self.requests_sent += 1;
        let id = json!(self.requests_sent);
        self.send(json!({"id": id, "method": method, "params": params}));
        loop {
            match self.next().await {
                Heard::FromAgent(message) if message.answers(&id) => return message.into_result(),
                heard => self.dismiss(heard)?,
            }
        }
    }

    /// Drops what the agent has said since its last turn, and begins a new tape.
    pub async fn begin(&mut self, note: Value) -> Result<(), Failure> {
        if self.has_tape {
            self.unsent.extend(tape::line(tape::BEGIN, note.to_string().as_bytes()));
        }
        loop {
            let heard =
                if self.has_tape { Some(self.next().await) } else { self.next().now_or_never() };
            match heard {
                Some(Heard::Begin(_)) | None => break,
                Some(heard) => self.dismiss(heard)?,
            }
        }
        self.received = 0;
        Ok(())
    }

    /// Returns the note at the start of the tape.
    pub async fn rejoin(&mut self) -> Option<Value> {
        self.is_caught_up = false;
        if let Heard::Begin(note) = self.next().await { Some(note) } else { None }
    }

    pub async fn finish(&mut self) {
        if self.has_tape {
            self.unsent.extend(tape::line(tape::FINISH, b""));
        }
        let _ =
            tokio::time::timeout(FINISH_TIMEOUT, self.output.write_all_buf(&mut self.unsent)).await;
    }

    /// Deals with a message that no turn is listening to.
    fn dismiss(&mut self, heard: Heard) -> Result<(), Failure> {
        match heard {
            Heard::Exited | Heard::Lost => return Err(Failure::new("it exited")),
            Heard::FromAgent(Message { id: Some(id), method: Some(method), .. })
                if method == REQUEST_PERMISSION =>
            {
                self.send(json!({"id": id, "result": {"outcome": {"outcome": "cancelled"}}}));
            }
            _ => {}
        }
        Ok(())
    }
}
