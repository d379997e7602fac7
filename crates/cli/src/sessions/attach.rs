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

use self::tty::{RawMode, window_size};
use super::args::parse_required;
use crate::exit::Exit;

/// Limits drawing to about 60 frames a second.
const FRAME_INTERVAL: Duration = Duration::from_millis(16);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// How long the keys typed just before the detach key may take to reach the host.
const DETACH_GRACE_PERIOD: Duration = Duration::from_millis(200);

/// With no `terminal`, attaches to the session's newest running terminal, or else to a new shell.
pub async fn attach(host: &RemoteHost, session: &str, terminal: Option<String>) -> Result<Exit> {
    ensure!(io::stdin().is_terminal() && io::stdout().is_terminal(), "attach needs a terminal");
    let terminal = match terminal {
        Some(terminal) => parse_required("terminal_id", terminal)?,
        None => default_terminal(host, session).await?,
    };
    let mut attachment = Attachment { host: host.clone(), session, terminal };
    // Report a missing terminal before the screen is taken over.
    attachment.view(None).await?;
    attachment.resize().await;
    attachment.host = host.with_start_policy(StartPolicy::Never);
    println!("[Attached to {terminal}. Ctrl-] detaches.]");

    let mut terminated = signal(SignalKind::terminate())?;
    let mut hung_up = signal(SignalKind::hangup())?;
    let raw_mode = RawMode::enter()?;
    let ending = tokio::select! {
        ending = attachment.draw() => Some(ending?),
        detached = attachment.forward_input() => detached.map(|()| None)?,
        _ = terminated.recv() => None,
        _ = hung_up.recv() => None,
    };
    drop(raw_mode);
    let message = ending.unwrap_or_else(|| format!("[Detached. {terminal} runs on.]"));
    writeln!(io::stdout(), "{}", message.replace(|c: char| c.is_control() && c != '\n', " "))?;
    Ok(Exit::Done)
}

async fn default_terminal(host: &RemoteHost, session: &str) -> Result<TerminalId> {
    let terminals = host.call_in(session, SessionStatus {}).await?.terminals;
    if let Some(newest) = terminals.iter().rfind(|it| it.running && it.interactive) {
        return Ok(newest.terminal_id);
    }
    Ok(host
        .call_in(session, TerminalOpen { command: None, size: window_size(), ..Default::default() })
        .await?
        .terminal_id)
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
