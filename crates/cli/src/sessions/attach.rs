//! `wharf attach`: shows a session's terminal in the person's own, and forwards their keys to it.
//! `tty` controls the person's terminal.

mod tty;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::signal::unix::{SignalKind, signal};
use wharfd_client::{Client, RemoteHost, StartPolicy};
use wharfd_protocol::tools::{
    Frame, SessionStatus, Size, TerminalOpen, TerminalType, TerminalView, Viewed,
};
use wharfd_protocol::{Code, TerminalId};

use self::tty::RawMode;
pub use self::tty::window_size;
use super::args::parse_required;
use super::setup;
use crate::console::signals::StopSignals;
use crate::exit::Exit;

/// Limits drawing to about 60 frames a second.
const FRAME_INTERVAL: Duration = Duration::from_millis(16);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// How long the keys typed just before the detach key may take to reach the host.
const DETACH_GRACE_PERIOD: Duration = Duration::from_millis(200);

/// Why a terminal is no longer shown.
pub enum Parting {
    /// The program ended. This is its last screen, and the host's description of how it ended.
    Ended(String),
    Detached,
    /// This process was told to stop, or its own terminal was closed.
    Signalled,
}

/// With no `terminal`, attaches to the session's newest running terminal, or else to a new shell.
pub async fn attach(
    host: &RemoteHost,
    session: &str,
    terminal: Option<String>,
    is_new: bool,
) -> Result<Exit> {
    ensure!(is_possible(), "attach needs a terminal");
    let terminal = match terminal {
        Some(terminal) => parse_required("terminal_id", terminal)?,
        None if is_new => new_shell(host, session).await?,
        None => default_terminal(host, session).await?,
    };
    // Report a missing terminal before the screen is taken over.
    host.call_in(session, TerminalView { terminal_id: terminal, after: None }).await?;
    println!("[Attached to {terminal}. Ctrl-] detaches.]");
    let message = match show(host, session, terminal).await? {
        Parting::Ended(ending) => ending,
        Parting::Detached | Parting::Signalled => format!("[Detached. {terminal} runs on.]"),
    };
    writeln!(io::stdout(), "{}", message.replace(|c: char| c.is_control() && c != '\n', " "))?;
    Ok(Exit::Done)
}

pub fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Takes over the person's screen and keyboard, and gives them back before it returns.
pub async fn show(host: &RemoteHost, session: &str, terminal: TerminalId) -> Result<Parting> {
    let host = host.with_start_policy(StartPolicy::Never);
    let attachment = Attachment { host, session, terminal };
    let mut signals = StopSignals::except_interrupt()?;
    attachment.resize().await;
    let _raw_mode = RawMode::enter()?;
    tokio::select! {
        biased;
        () = signals.recv() => Ok(Parting::Signalled),
        ending = attachment.draw() => ending.map(Parting::Ended),
        detached = attachment.forward_input() => detached.map(|()| Parting::Detached),
    }
}

async fn default_terminal(host: &RemoteHost, session: &str) -> Result<TerminalId> {
    let terminals = host.call_in(session, SessionStatus {}).await?.terminals;
    match terminals.iter().rfind(|it| it.running && it.interactive) {
        Some(newest) => Ok(newest.terminal_id),
        None => new_shell(host, session).await,
    }
}

async fn new_shell(host: &RemoteHost, session: &str) -> Result<TerminalId> {
    let request = TerminalOpen { size: window_size(), ..Default::default() };
    setup::wait(host, session).await?;
    Ok(setup::call_after(host, session, request).await?.terminal_id)
}

struct Attachment<'a> {
    host: RemoteHost,
    session: &'a str,
    terminal: TerminalId,
}

impl Attachment<'_> {
    async fn view(&self, after: Option<u64>) -> wharfd_protocol::Result<Viewed> {
        self.host.call_in(self.session, TerminalView { terminal_id: self.terminal, after }).await
    }

    /// Ignores errors. `draw` reports it if the host is not responding or the program has ended,
    /// and a person who may only read can still watch the terminal at the size that it has.
    async fn send(&self, input: Option<Vec<u8>>, size: Size) {
        let request = TerminalType { terminal_id: self.terminal, input, size };
        let _ = self.host.call_in(self.session, request).await;
    }

    async fn resize(&self) {
        self.send(None, window_size()).await;
    }

    /// Draws frames until the program ends, and returns the host's description of how it ended.
    async fn draw(&self) -> Result<String> {
        let (mut shown, mut size) = (Frame::default(), window_size());
        loop {
            let view = match self.view(Some(shown.number)).await {
                Err(error) if error.code == Code::Unavailable => {
                    tty::write(
                        "\x1b[1;1H\x1b[0;7m[Waiting for the host. Ctrl-] detaches.]\x1b[0m",
                    )?;
                    shown = Frame::default();
                    tokio::time::sleep(RETRY_INTERVAL).await;
                    continue;
                }
                view => view?,
            };
            if let Some(ending) = view.ended {
                return Ok(ending);
            }
            if std::mem::replace(&mut size, window_size()) != size {
                shown = Frame::default();
            }
            let frame = view.frame.unwrap_or_default();
            tty::write(&tty::redraw(&shown, &frame, size.rows.map_or(usize::MAX, usize::from)))?;
            shown = frame;
            tokio::time::sleep(FRAME_INTERVAL).await;
        }
    }

    /// Forwards keys and changes of the window's size, until the person detaches.
    async fn forward_input(&self) -> Result<()> {
        let (mut keys, detached) = tty::read_keys();
        let mut resized = signal(SignalKind::window_change())?;
        let forward = async {
            loop {
                tokio::select! {
                    _ = resized.recv() => self.resize().await,
                    typed = keys.recv() => match typed {
                        Some(typed) => self.send(Some(typed), Size::default()).await,
                        None => return,
                    },
                }
            }
        };
        let grace_period = async {
            detached.cancelled().await;
            tokio::time::sleep(DETACH_GRACE_PERIOD).await;
        };
        tokio::select! {
            () = forward => {}
            () = grace_period => {}
        }
        Ok(())
    }
}
