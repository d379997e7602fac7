//! `wharf attach`: a person's terminal, showing and typing to one of a session's.

use std::io::{self, IsTerminal, Read, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::termios::{self, OptionalActions, Termios};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use wharfd_client::{Absent, Remote};
use wharfd_host::Code;

use crate::Exit;
use crate::print::items;

/// Ctrl-].
const DETACH: u8 = 0x1d;
/// The alternate screen, with no wrapping: a frame may be wider than the window.
const ENTER: &str = "\x1b[?1049h\x1b[?7l\x1b[2J";
const LEAVE: &str = "\x1b[0m\x1b[?1;1000;1002;1003;1006;2004l\x1b[?7;25h\x1b[?1049l";
/// At most 60 frames a second.
const FRAME_TIME: Duration = Duration::from_millis(16);
const RETRY: Duration = Duration::from_millis(200);
/// How long the keys that came just before the detach key may take to reach the host.
const LAST_KEYS: Duration = Duration::from_millis(200);

/// With no `terminal`, the session's newest running one, or else a new shell.
pub async fn attach(remote: Remote, session: String, terminal: Option<String>) -> Result<Exit> {
    ensure!(io::stdin().is_terminal() && io::stdout().is_terminal(), "attach needs a terminal");
    let terminal = match terminal {
        Some(terminal) => terminal,
        None => choose(&remote, &session).await?,
    };
    let mut viewer = Viewer { remote, session, terminal };
    viewer.call("terminal_view", json!({})).await?;
    // One who may only read sees it at the size that it has.
    let _ = viewer.call("terminal_type", window()).await;
    viewer.remote = viewer.remote.when_absent(Absent::Fail);
    println!("[Attached to {}. Ctrl-] detaches.]", viewer.terminal);

    let mut terminated = signal(SignalKind::terminate())?;
    let mut hung_up = signal(SignalKind::hangup())?;
    let raw = RawMode::enter()?;
    let farewell = tokio::select! {
        ended = viewer.draw() => Some(ended?),
        typed = viewer.type_in() => typed.map(|()| None)?,
        _ = terminated.recv() => None,
        _ = hung_up.recv() => None,
    };
    drop(raw);
    let farewell = farewell.unwrap_or_else(|| format!("[Detached. {} runs on.]", viewer.terminal));
    writeln!(io::stdout(), "{}", farewell.replace(|c: char| c.is_control() && c != '\n', " "))?;
    Ok(Exit::Done)
}

async fn choose(remote: &Remote, session: &str) -> Result<String> {
    let status = remote.ask("session_status", json!({"session_id": session})).await?;
    let usable = |it: &&Value| it["running"] == true && it["interactive"] == true;
    let chosen = match items(&status["terminals"]).filter(usable).last() {
        Some(terminal) => terminal.clone(),
        None => {
            let mut arguments = window();
            arguments["session_id"] = session.into();
            remote.ask("terminal_open", arguments).await?
        }
    };
    Ok(chosen["terminal_id"].as_str().unwrap_or_default().to_owned())
}

struct Viewer {
    remote: Remote,
    session: String,
    terminal: String,
}

impl Viewer {
    async fn call(&self, tool: &str, mut arguments: Value) -> wharfd_host::Result<Value> {
        arguments["session_id"] = self.session.as_str().into();
        arguments["terminal_id"] = self.terminal.as_str().into();
        self.remote.ask(tool, arguments).await
    }

    /// Draws frames until the program ends, and returns how it did.
    async fn draw(&self) -> Result<String> {
        let (mut shown, mut size) = (json!({"number": 0}), window());
        loop {
            let mut view = match self.call("terminal_view", json!({"after": shown["number"]})).await
            {
                Err(error) if error.code == Code::Unavailable => {
                    paint("\x1b[1;1H\x1b[0;7m[Waiting for the host. Ctrl-] detaches.]\x1b[0m")?;
                    shown = json!({"number": 0});
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
                view => view?,
            };
            if let Some(ended) = view["ended"].as_str() {
                return Ok(ended.into());
            }
            if std::mem::replace(&mut size, window()) != size {
                shown = Value::Null;
            }
            let frame = view["frame"].take();
            paint(&difference(&shown, &frame, size["rows"].as_u64().unwrap_or(u64::MAX) as usize))?;
            shown = frame;
            tokio::time::sleep(FRAME_TIME).await;
        }
    }

    /// Passes on keys and the window's size, until the person detaches.
    async fn type_in(&self) -> Result<()> {
        let (mut keys, detached) = keyboard();
        let mut resized = signal(SignalKind::window_change())?;
        let pass_on = async {
            loop {
                let arguments = tokio::select! {
                    _ = resized.recv() => window(),
                    typed = keys.recv() => match typed {
                        Some(typed) => json!({"input": typed}),
                        None => return,
                    },
                };
                // If the host is away or the program has ended, `draw` says so.
                let _ = self.call("terminal_type", arguments).await;
            }
        };
        tokio::select! {
            () = pass_on => {}
            () = async { detached.cancelled().await; tokio::time::sleep(LAST_KEYS).await } => {}
        }
        Ok(())
    }
}

/// What turns the picture of one frame into that of the next.
fn difference(old: &Value, new: &Value, rows: usize) -> String {
    let lines = new["lines"].as_array().map_or(&[][..], Vec::as_slice);
    let same_height = old["lines"].as_array().is_some_and(|old| old.len() == lines.len());
    let mut text = String::from(if same_height { "\x1b[?25l" } else { "\x1b[?25l\x1b[2J" });
    for (row, (at, line)) in
        (1..).zip(lines.iter().enumerate().skip(lines.len().saturating_sub(rows)))
    {
        if !same_height || old["lines"][at] != *line {
            text += &format!("\x1b[{row};1H\x1b[2K{}\x1b[0m", line.as_str().unwrap_or_default());
        }
    }
    text + new["state"].as_str().unwrap_or_default()
}

fn paint(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
}

fn window() -> Value {
    let size = termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_row > 0);
    size.map_or(
        json!({}),
        |it| json!({"rows": it.ws_row.clamp(2, 200), "cols": it.ws_col.clamp(2, 500)}),
    )
}

/// What the person types, up to the detach key. That also sets the token, which a stalled host
/// cannot hold up.
fn keyboard() -> (mpsc::Receiver<Vec<u8>>, CancellationToken) {
    let (sender, receiver) = mpsc::channel(4096);
    let detached = CancellationToken::new();
    let guard = detached.clone().drop_guard();
    std::thread::spawn(move || {
        let (_guard, mut bytes) = (guard, [0; 8192]);
        while let Ok(count @ 1..) = io::stdin().read(&mut bytes) {
            let typed = bytes[..count].split(|byte| *byte == DETACH).next().unwrap_or_default();
            if (!typed.is_empty() && sender.blocking_send(typed.to_vec()).is_err())
                || typed.len() < count
            {
                return;
            }
        }
    });
    (receiver, detached)
}

/// Puts the person's terminal back as it was when dropped.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        paint(ENTER).map(|()| Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = paint(LEAVE);
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
