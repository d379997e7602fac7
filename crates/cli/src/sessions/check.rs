//! `wharf check`: runs a session's check, and shows its output as it comes.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use wharfd_client::{Client, RemoteHost};
use wharfd_protocol::tools::{Checked, SessionCheck, SessionStatus, TerminalClose};
use wharfd_protocol::{CheckOutcome, Event};

use super::exec::output::{self, Sink};
use super::patience::call_patiently;
use super::{pages, setup};
use crate::console::print::{self, GREEN, RED, paint};
use crate::exit::Exit;

/// A quick check ends within this time, and then needs no further call.
const FIRST_WAIT_SECONDS: Option<f64> = Some(0.1);

pub async fn check(host: &RemoteHost, session: &str, json: bool) -> Result<Exit> {
    setup::wait(host, session).await?;
    let is_joined =
        host.call_in(session, SessionStatus {}).await?.check.is_some_and(|it| it.running);
    let mut interrupts = signal(SignalKind::interrupt())?;
    let request = SessionCheck { wait_seconds: FIRST_WAIT_SECONDS };
    let mut checked = setup::call_after(host, session, request).await?;
    let mut sink = Sink::new(json);
    match checked.ran.terminal_id {
        None => sink.write(&checked.ran.output)?,
        Some(terminal_id) => {
            let followed = async {
                output::follow(host, session, terminal_id, &mut sink).await?;
                logged_outcome(host, session, terminal_id.0).await
            };
            tokio::select! {
                outcome = followed => checked = Checked::ended(outcome?, terminal_id),
                _ = interrupts.recv() => {
                    if !is_joined {
                        host.call_in(session, TerminalClose { terminal_id }).await?;
                    }
                    return Ok(Exit::Cancelled);
                }
            }
        }
    }
    if json {
        print::json(&checked)?;
    } else {
        sink.end_line()?;
        let style = if checked.passed { GREEN } else { RED };
        print::note(&paint(style, &checked.ran.hint.unwrap_or_default()));
    }
    Ok(if checked.passed { Exit::Done } else { Exit::Failed })
}

async fn logged_outcome(host: &RemoteHost, session: &str, wanted: u64) -> Result<CheckOutcome> {
    loop {
        // A status waits for the host to log a check whose command has ended.
        let check = call_patiently(host, session, SessionStatus {}).await?.check;
        let mut outcome = None;
        pages::each_entry(host, session, wanted, |entry| match entry.event {
            Event::CheckFinished { started, outcome: it } if started == wanted => {
                outcome = Some(it)
            }
            _ => {}
        })
        .await?;
        if outcome.is_some() || check.is_none_or(|it| !it.running || it.terminal_id.0 != wanted) {
            return Ok(outcome.unwrap_or_default());
        }
    }
}
