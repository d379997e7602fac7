//! Following several tries, with a table that is redrawn as they go.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use wharfd_client::{Client, RemoteHost, StartPolicy};
use wharfd_protocol::tools::{SessionCancel, SessionStatus, SessionWaitAny, Status};

use super::report;
use crate::console::print;
use crate::display::approval;
use crate::sessions::patience::call_patiently;

const REDRAW_SECONDS: f64 = 1.0;
/// ANSI: turn the wrapping of long lines off and on, so that each row takes one line.
const NO_WRAP: (&str, &str) = ("\x1b[?7l", "\x1b[?7h");

#[derive(PartialEq)]
pub enum OnInterrupt {
    Cancel,
    Exit,
}

/// Returns when every try has ended or waits for approval. Returns true if there was a Ctrl-C.
pub async fn until_settled(
    host: &RemoteHost,
    sessions: &[String],
    mut on_interrupt: OnInterrupt,
) -> Result<bool> {
    let host = &host.with_start_policy(StartPolicy::AfterCrash);
    let mut interrupts = signal(SignalKind::interrupt())?;
    let (mut table, mut is_interrupted) = (LiveTable::default(), false);
    loop {
        tokio::select! {
            running = refresh(host, sessions, &mut table) => if !running? {
                break;
            },
            _ = interrupts.recv() => {
                is_interrupted = true;
                if std::mem::replace(&mut on_interrupt, OnInterrupt::Exit) == OnInterrupt::Exit {
                    break;
                }
                let cancels = sessions.iter().map(|it| host.call_in(it, SessionCancel::default()));
                futures::future::try_join_all(cancels).await?;
            }
        }
    }
    table.draw(&[])?;
    Ok(is_interrupted)
}

/// Draws the table, and waits a little. Returns false, at once, if no try is running.
async fn refresh(host: &RemoteHost, sessions: &[String], table: &mut LiveTable) -> Result<bool> {
    let statuses = sessions.iter().map(|it| call_patiently(host, it, SessionStatus {}));
    let statuses = futures::future::try_join_all(statuses).await?;
    table.announce_approvals(&statuses)?;
    table.announce_pauses(&statuses)?;
    table.draw(&report::progress(&statuses))?;
    let running = statuses.iter().filter(|it| it.busy && it.pending_approval.is_none());
    let session_ids = Vec::from_iter(running.map(|it| it.session.session_id.to_string()));
    if session_ids.is_empty() {
        return Ok(false);
    }
    let wait = SessionWaitAny { session_ids, commands: None, wait_seconds: Some(REDRAW_SECONDS) };
    // The next status says what is wrong, or waits for the host.
    if host.call(wait).await.is_err() {
        tokio::time::sleep(Duration::from_secs_f64(REDRAW_SECONDS)).await;
    }
    Ok(true)
}

#[derive(Default)]
struct LiveTable {
    lines_drawn: usize,
    announced: Vec<String>,
}

impl LiveTable {
    /// Replaces what was drawn last. Nothing is drawn unless stderr is a terminal.
    fn draw(&mut self, lines: &[String]) -> io::Result<()> {
        if !io::stderr().is_terminal() {
            return Ok(());
        }
        let up = "\x1b[A".repeat(std::mem::replace(&mut self.lines_drawn, lines.len()));
        write!(io::stderr(), "{up}\r\x1b[J{}", NO_WRAP.0)?;
        lines.iter().for_each(|line| print::note(line));
        write!(io::stderr(), "{}", NO_WRAP.1)
    }

    fn announce_approvals(&mut self, statuses: &[Status]) -> io::Result<()> {
        for status in statuses {
            let Some(approval) = &status.pending_approval else { continue };
            let advice = approval::how_to_decide(status.session.name.as_str(), approval);
            self.announce(format!("{}\nThat try waits. {advice}", approval::describe(approval)))?;
        }
        Ok(())
    }

    fn announce_pauses(&mut self, statuses: &[Status]) -> io::Result<()> {
        for turn in statuses.iter().flat_map(|status| &status.last_turn) {
            let Some(until) = &turn.paused_until else { continue };
            self.announce(format!("{} is paused by a rate limit until {until}.", turn.name))?;
        }
        Ok(())
    }

    /// Prints `text` above the table, unless it is there already.
    fn announce(&mut self, text: String) -> io::Result<()> {
        if !self.announced.contains(&text) {
            self.draw(&[])?;
            print::note(&text);
            self.announced.push(text);
        }
        Ok(())
    }
}
