//! The tape of an outside agent: everything that it and the host have said in the current turn.
//!
//! The host reads the agent's messages from the tape, and never directly. So a host that connects in the
//! middle of a turn is served by the same code, from an earlier place. The tape is a file with no name.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, split,
};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use wharfd_protocol::tape::{BEGIN, CAUGHT_UP, EXITED, FINISH, FROM_AGENT, TO_AGENT, line};
use wharfd_protocol::tools::Ending;

use super::program::{EXIT_TIMEOUT, RunningProgram};
use crate::api::Stream;
use crate::json_lines;

/// An agent that says this much in one turn is stopped.
const MAX_TAPE_BYTES: u64 = 1 << 30;
/// A longer message of the agent is cut, and so becomes one that the host ignores.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
/// How long an agent in the middle of a turn waits for a host.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
const FULL_DISK_RETRY: Duration = Duration::from_millis(250);
const CHUNK_BYTES: u64 = 64 << 10;

pub(super) struct Tape {
    pub program: Rc<RunningProgram>,
    file: File,
    /// The messages that the agent has yet to read.
    input: mpsc::UnboundedSender<Vec<u8>>,
    state: watch::Sender<State>,
    /// How much of the tape the current host has been sent.
    sent: Cell<u64>,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// The tape ends with a whole line.
    length: u64,
    /// Where the current turn begins, if there is one.
    turn_start: Option<u64>,
    /// How many hosts have connected. Only the latest is served.
    hosts: u64,
}

impl Tape {
    pub fn create_file(run_folder: &Path) -> io::Result<File> {
        tempfile::tempfile_in(run_folder)
    }

    /// `stdio` is the holder's end of the program's stdin and stdout.
    pub fn start(program: Rc<RunningProgram>, stdio: UnixStream, file: File) -> Rc<Self> {
        let ((output, stdin), (input, queued)) = (stdio.into_split(), mpsc::unbounded_channel());
        let tape =
            Rc::new(Self { program, file, input, state: Default::default(), sent: Cell::new(0) });
        spawn_local(tape.clone().record(output));
        spawn_local(feed(queued, stdin));
        tape
    }

    pub fn is_in_turn(&self) -> bool {
        self.state.borrow().turn_start.is_some()
    }

    /// Ends the agent. A host that is connected still gets the rest of the tape.
    pub fn stop(&self) {
        self.state.send_modify(|state| state.turn_start = None);
        self.program.stop(Ending::Stopped);
    }

    /// Serves a host. Returns false if another host has taken over, and true once no host needs the
    /// agent any more.
    pub async fn serve(&self, stream: Stream) -> bool {
        self.state.send_modify(|state| state.hosts += 1);
        let State { hosts, turn_start, length } = *self.state.borrow();
        self.sent.set(turn_start.unwrap_or(0));
        let serve = async {
            let (from_host, to_host) = split(stream);
            let play = async {
                let _ = self.play(to_host, if turn_start.is_some() { length } else { 0 }).await;
                // The host's last lines are still to be read.
                std::future::pending().await
            };
            tokio::select! {
                _ = self.take_lines(BufReader::new(from_host)) => {}
                () = play => {}
            }
            let _ = timeout(ABANDONED_AFTER, self.until(|it| it.turn_start.is_none())).await;
        };
        tokio::select! {
            biased;
            () = self.until(|state| state.hosts != hosts) => false,
            () = serve => true,
        }
    }

    async fn until(&self, condition: impl FnMut(&State) -> bool) {
        let _ = self.state.subscribe().wait_for(condition).await;
    }

    /// A line that a dying host has sent only in part is dropped.
    async fn take_lines(&self, mut from_host: impl AsyncBufRead + Unpin) -> io::Result<()> {
        loop {
            let mut line = Vec::new();
            (&mut from_host).take(json_lines::LONGEST).read_until(b'\n', &mut line).await?;
            match line[..] {
                [TO_AGENT, .., b'\n'] => {
                    self.append(&line).await;
                    let _ = self.input.send(line.split_off(1));
                }
                [BEGIN, .., b'\n'] => {
                    let start = self.append(&line).await;
                    self.state.send_modify(|state| state.turn_start = Some(start));
                }
                [FINISH, b'\n'] => {
                    self.state.send_modify(|state| state.turn_start = None);
                    self.erase_if_unneeded();
                }
                _ => return Ok(()),
            }
        }
    }

    /// Sends the tape as it grows, and says when the first `earlier` bytes have been sent.
    async fn play(&self, mut to_host: impl AsyncWrite + Unpin, earlier: u64) -> io::Result<()> {
        self.play_through(&mut to_host, earlier).await?;
        to_host.write_all(&line(CAUGHT_UP, b"")).await?;
        loop {
            self.erase_if_unneeded();
            self.until(|state| state.length > self.sent.get()).await;
            let length = self.state.borrow().length;
            self.play_through(&mut to_host, length).await?;
        }
    }

    async fn play_through(&self, to: &mut (impl AsyncWrite + Unpin), end: u64) -> io::Result<()> {
        while self.sent.get() < end {
            let mut chunk = vec![0; (end - self.sent.get()).min(CHUNK_BYTES) as usize];
            self.file.read_exact_at(&mut chunk, self.sent.get())?;
            to.write_all(&chunk).await?;
            self.sent.update(|sent| sent + chunk.len() as u64);
        }
        Ok(())
    }

    fn erase_if_unneeded(&self) {
        if !self.is_in_turn() && self.sent.get() == self.state.borrow().length {
            let _ = self.file.set_len(0);
            self.sent.set(0);
            self.state.send_modify(|state| state.length = 0);
        }
    }

    /// Records the agent's messages, and then its exit.
    async fn record(self: Rc<Self>, output: OwnedReadHalf) {
        let record = async {
            let mut output = BufReader::new(output);
            while self.state.borrow().length < MAX_TAPE_BYTES {
                let (mut message, mut limited) =
                    (Vec::new(), (&mut output).take(MAX_MESSAGE_BYTES));
                let Ok(1..) = limited.read_until(b'\n', &mut message).await else { break };
                self.append(&line(FROM_AGENT, message.trim_ascii_end())).await;
            }
        };
        // What the agent has left running would keep its stdout open.
        let end_leftovers = async {
            self.program.ended().await;
            self.program.stop(Ending::Stopped);
            std::future::pending().await
        };
        tokio::select! {
            () = record => {}
            () = end_leftovers => {}
        }
        let _ = timeout(EXIT_TIMEOUT, self.program.ended()).await;
        self.program.stop(Ending::Stopped);
        self.append(&line(EXITED, b"")).await;
    }

    /// Returns where the line begins. While the disk is full, the agent and the host are held up.
    async fn append(&self, line: &[u8]) -> u64 {
        loop {
            let start = self.state.borrow().length;
            if self.file.write_all_at(line, start).is_ok() {
                self.state.send_modify(|state| state.length += line.len() as u64);
                return start;
            }
            sleep(FULL_DISK_RETRY).await;
        }
    }
}

async fn feed(
    mut queued: mpsc::UnboundedReceiver<Vec<u8>>,
    mut stdin: OwnedWriteHalf,
) -> io::Result<()> {
    while let Some(message) = queued.recv().await {
        stdin.write_all(&message).await?;
    }
    Ok(())
}
