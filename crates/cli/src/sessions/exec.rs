//! `wharf exec`: runs a command in a session. At a terminal it gets a terminal of its own, and
//! otherwise it runs on a pipe. `output` reads what it has written.

pub(super) mod output;

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::signal::unix::{Signal, SignalKind, signal};
use wharfd_client::{Client, RemoteHost};
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::{RunCommand, TerminalClose, TerminalOpen, TerminalType};

use self::output::{Outcome, Sink};
use super::args::ExecArgs;
use super::attach::{self, Parting};
use super::setup;
use crate::console::input;
use crate::console::print;
use crate::console::signals::StopSignals;
use crate::display::state::attach_command;
use crate::exit::Exit;

/// A quick command ends within this time, and then needs no further call.
const FIRST_WAIT_SECONDS: Option<f64> = Some(0.1);
/// How long a pipe may stay silent before it counts as one that nobody will write to.
const STDIN_PATIENCE: Duration = Duration::from_secs(1);
/// How long to wait for the host to stop the command, when this process must exit.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const CONTROL_C: u8 = 3;

pub async fn exec(host: &RemoteHost, args: ExecArgs, json: bool) -> Result<Exit> {
    let command = shlex::try_join(args.command.iter().map(String::as_str))?;
    let execution = Execution { host, session: &args.session.session_id };
    setup::wait(host, execution.session).await?;
    if attach::is_possible() && !json {
        execution.on_terminal(command).await
    } else {
        let stdin = read_stdin(args.awaits_stdin)?;
        execution.on_pipe(request(command, stdin), Sink::new(json)).await
    }
}

/// The host takes a command's input whole, so it must be read before the command starts.
fn read_stdin(is_awaited: bool) -> Result<Vec<u8>> {
    if is_awaited {
        return input::read_stdin_bytes();
    }
    if io::stdin().is_terminal() {
        return Ok(Vec::new());
    }
    if !input::stdin_is_ready(STDIN_PATIENCE) {
        print::hint("Nothing has come on stdin, so the command gets none. To wait, pass --stdin.");
        return Ok(Vec::new());
    }
    input::read_stdin_bytes()
}

fn request(command: String, stdin: Vec<u8>) -> RunCommand {
    let (command, stdin) = match String::from_utf8(stdin) {
        Ok(text) => (command, text),
        // The tool takes only text.
        Err(binary) => {
            (format!("base64 -d | {command}"), BASE64_STANDARD.encode(binary.as_bytes()))
        }
    };
    let stdin = (!stdin.is_empty()).then_some(stdin);
    RunCommand { command, stdin, timeout_seconds: None, wait_seconds: FIRST_WAIT_SECONDS }
}

struct Execution<'a> {
    host: &'a RemoteHost,
    session: &'a str,
}

impl Execution<'_> {
    async fn on_pipe(&self, request: RunCommand, mut sink: Sink) -> Result<Exit> {
        // Catch signals from here on, so that none leaves the command running unseen.
        let mut interrupts = signal(SignalKind::interrupt())?;
        let mut signals = StopSignals::except_interrupt()?;
        let ran = setup::call_after(self.host, self.session, request).await?;
        let Some(terminal) = ran.terminal_id else {
            sink.write(&ran.output)?;
            return sink.finish(Outcome {
                exit_code: ran.exit_code,
                hint: ran.hint,
                truncated: false,
            });
        };
        let followed = tokio::select! {
            followed = output::follow(self.host, self.session, terminal, &mut sink) => Some(followed),
            () = self.forward_interrupt(terminal, &mut interrupts) => None,
            () = signals.recv() => None,
        };
        if let Some(Ok(outcome)) = followed {
            return sink.finish(outcome);
        }
        self.stop(terminal).await;
        followed.transpose().map(|_| Exit::Cancelled)
    }

    /// Passes on the first Ctrl-C, so that the command can clean up, and returns at the second.
    async fn forward_interrupt(&self, terminal_id: TerminalId, interrupts: &mut Signal) {
        interrupts.recv().await;
        let input = Some(vec![CONTROL_C]);
        let request = TerminalType { terminal_id, input, size: Default::default() };
        let forward = async {
            let _ = self.host.call_in(self.session, request).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
            print::hint("The command is still running. Press Ctrl-C again to kill it.");
            std::future::pending().await
        };
        tokio::select! {
            () = forward => {}
            _ = interrupts.recv() => {}
        }
    }

    async fn on_terminal(&self, command: String) -> Result<Exit> {
        let mut interrupts = signal(SignalKind::interrupt())?;
        let request = TerminalOpen {
            command: Some(command),
            wait_for: None,
            wait_seconds: FIRST_WAIT_SECONDS,
            size: attach::window_size(),
        };
        let opened = setup::call_after(self.host, self.session, request).await?;
        let terminal = opened.terminal_id;
        if opened.running {
            // Once the terminal is shown, Ctrl-C is a key. A signal is one that came before that.
            let parting = tokio::select! {
                parting = attach::show(self.host, self.session, terminal) => parting?,
                _ = interrupts.recv() => Parting::Signalled,
            };
            match parting {
                Parting::Ended(_) => {}
                Parting::Detached => {
                    let attach = attach_command(self.session, terminal);
                    print::hint(&format!("The command runs on. To return to it: {attach}"));
                    return Ok(Exit::Done);
                }
                Parting::Signalled => {
                    self.stop(terminal).await;
                    return Ok(Exit::Cancelled);
                }
            }
        }
        // The screen that showed the command is gone, so its output is printed to stay in the scrollback.
        let mut sink = Sink::new(false);
        let outcome = output::follow(self.host, self.session, terminal, &mut sink).await?;
        sink.finish(outcome)
    }

    async fn stop(&self, terminal_id: TerminalId) {
        let close = self.host.call_in(self.session, TerminalClose { terminal_id });
        let closed = tokio::time::timeout(STOP_TIMEOUT, close).await;
        if let Err(error) = closed.context("the host did not answer").and_then(|it| Ok(it?)) {
            print::hint(&format!("The command may still be running as {terminal_id}: {error}"));
        }
    }
}
