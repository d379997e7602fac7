//! `wharf prompt`, `wait` and `approve`: showing a turn, asking for its approvals, and cancelling it on
//! Ctrl-C. `chat` does the same for one prompt after another.

mod chat;

use std::fs::File;
use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use futures::future::OptionFuture;
use tokio::signal::unix::{Signal, SignalKind, signal};
use wharfd_client::{Client, Follower, RemoteHost, SessionEvent};
use wharfd_protocol::tools::{
    SessionApprove, SessionCancel, SessionPrompt, SessionStatus, SessionWait, Status,
};
use wharfd_protocol::{Approval, ApprovalId, Code, Request, TurnId};

use crate::console::input::typed_line;
use crate::console::print::{self, BOLD, paint};
use crate::display::approval;
use crate::display::events::{EventPrinter, Mode};
use crate::exit::Exit;

const QUESTION: &str = "Allow it? [y]es, [n]o (add a reason if you like), [a]lways for this tool: ";
/// A `wait_seconds` that makes a call return at once.
const NO_WAIT: Option<f64> = Some(0.0);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Allow,
    /// Allow the call, and do not ask again for this tool in this session.
    AllowAlways,
    /// Holds the reason, if the person gave one.
    Deny(Option<String>),
}

impl Decision {
    fn parse(answer: &str) -> Option<Self> {
        let (word, rest) = answer.trim().split_once([' ', ',', ':']).unwrap_or((answer.trim(), ""));
        let reason = Some(rest.trim().to_owned()).filter(|reason| !reason.is_empty());
        match (&*word.to_lowercase(), reason) {
            ("y" | "yes", None) => Some(Self::Allow),
            ("a" | "always", None) => Some(Self::AllowAlways),
            ("n" | "no", reason) => Some(Self::Deny(reason)),
            _ => None,
        }
    }

    fn request(self, approval_id: ApprovalId) -> SessionApprove {
        let remember = Some(self == Self::AllowAlways);
        let (allow, reason) =
            if let Self::Deny(reason) = self { (false, reason) } else { (true, None) };
        SessionApprove { approval_id, allow, remember, reason, wait_seconds: NO_WAIT }
    }
}

/// What the next Ctrl-C does while a turn is shown.
#[derive(Clone, Copy)]
enum OnInterrupt {
    CancelTurn,
    Exit,
}

/// Connects a session's turns to the person's terminal, or to pipes.
pub struct TurnConsole<'a> {
    host: &'a RemoteHost,
    /// The session's status when the command started.
    status: Status,
    json: bool,
    interrupts: Signal,
    /// The terminal of a person who can decide approvals.
    keyboard: Option<File>,
    shows_diffs: bool,
}

impl<'a> TurnConsole<'a> {
    pub async fn new(host: &'a RemoteHost, session: &str, json: bool) -> Result<Self> {
        let status = host.call_in(session, SessionStatus {}).await?;
        // Answers are read from the terminal itself, because stdin may hold the prompt.
        let keyboard = File::open("/dev/tty").ok().filter(|_| io::stderr().is_terminal() && !json);
        Ok(Self {
            host,
            status,
            json,
            interrupts: signal(SignalKind::interrupt())?,
            keyboard,
            shows_diffs: false,
        })
    }

    async fn call<R: Request>(&self, request: R) -> wharfd_protocol::Result<R::Output> {
        self.host.call_in(self.status.session.session_id.as_str(), request).await
    }

    async fn print_as_json(&self, request: impl Request) -> Result<()> {
        let session = self.status.session.session_id.as_str();
        Ok(print::json(&self.host.call_raw(Some(session), request).await?.structured)?)
    }

    /// Starts a turn and prints its id, without waiting for it.
    pub async fn start_turn(&self, prompt: SessionPrompt) -> Result<Exit> {
        let request = SessionPrompt { wait_seconds: NO_WAIT, ..prompt };
        if self.json {
            self.print_as_json(request).await?;
        } else {
            print::out(&self.call(request).await?.turn_id.to_string())?;
        }
        Ok(Exit::Done)
    }

    pub async fn run_turn(&mut self, prompt: SessionPrompt) -> Result<Exit> {
        let turn = self.call(SessionPrompt { wait_seconds: NO_WAIT, ..prompt }).await?.turn_id;
        self.show(turn, turn.0, OnInterrupt::CancelTurn).await
    }

    /// Like `run_turn`, for a turn that has been started. It prints no JSON.
    pub async fn follow(&mut self, turn: TurnId) -> Result<Exit> {
        Ok(self.watch(turn, turn.0, OnInterrupt::CancelTurn).await?.unwrap_or(Exit::Cancelled))
    }

    pub async fn wait(&mut self) -> Result<Exit> {
        let turn = self.call(SessionWait { turn_id: None, wait_seconds: NO_WAIT }).await?.turn_id;
        self.show(turn, turn.0, OnInterrupt::Exit).await
    }

    /// With no `approval`, decides the one that is pending.
    pub async fn approve(
        &mut self,
        approval: Option<ApprovalId>,
        decision: Decision,
    ) -> Result<Exit> {
        let pending = self.status.pending_approval.as_ref().map(|it| it.approval_id);
        let Some(approval) = approval.or(pending) else {
            return Err(Code::NotFound.because("The session waits for no approval.").into());
        };
        let turn = self.call(decision.request(approval)).await?.turn_id;
        self.show(turn, approval.0, OnInterrupt::CancelTurn).await
    }

    async fn show(&mut self, turn: TurnId, after: u64, on_interrupt: OnInterrupt) -> Result<Exit> {
        let exit = self.watch(turn, after, on_interrupt).await?;
        if self.json && exit.is_some() {
            self.print_as_json(SessionWait { turn_id: Some(turn), wait_seconds: NO_WAIT }).await?;
        }
        Ok(exit.unwrap_or(Exit::Cancelled))
    }

    /// Shows `turn`, starting after the entry numbered `after`, until it ends or needs an approval
    /// that nobody is here to decide. `None` if the person leaves first.
    async fn watch(
        &mut self,
        turn: TurnId,
        after: u64,
        mut on_interrupt: OnInterrupt,
    ) -> Result<Option<Exit>> {
        let mut follower = Follower::new(self.host, &self.status, after);
        let mut printer = EventPrinter::new(if self.json { Mode::Silent } else { Mode::Turn });
        if self.shows_diffs {
            printer.show_diffs();
        }
        let mut asked = None::<ApprovalId>;
        let exit = loop {
            tokio::select! {
                event = follower.next() => {
                    let event = event?;
                    printer.print(&event)?;
                    match event {
                        SessionEvent::TurnEnded { stop_reason, .. } => {
                            break Exit::for_turn(stop_reason);
                        }
                        SessionEvent::ApprovalCleared => asked = None,
                        SessionEvent::ApprovalRequested { approval, .. }
                            if self.is_pending(approval.approval_id).await? =>
                        {
                            printer.end_line()?;
                            self.ask(&approval);
                            if self.keyboard.is_none() {
                                break Exit::NeedsApproval;
                            }
                            asked = Some(approval.approval_id);
                        }
                        _ => {}
                    }
                }
                Some(line) = OptionFuture::from(self.keyboard.as_ref().map(typed_line)), if asked.is_some() => {
                    let Some(line) = line else { break Exit::NeedsApproval };
                    match Decision::parse(&line).zip(asked) {
                        Some((decision, approval)) => {
                            asked = None;
                            self.decide(approval, decision).await?;
                        }
                        None => print_input_prompt(QUESTION),
                    }
                }
                _ = self.interrupts.recv() => match on_interrupt {
                    OnInterrupt::Exit => return Ok(None),
                    OnInterrupt::CancelTurn => {
                        on_interrupt = OnInterrupt::Exit;
                        self.call(SessionCancel { turn_id: Some(turn) }).await?;
                    }
                },
            }
        };
        Ok(Some(exit))
    }

    /// Asks the host, because the log also has the requests that have been decided since.
    async fn is_pending(&self, approval: ApprovalId) -> Result<bool> {
        let report = self.call(SessionWait { turn_id: None, wait_seconds: NO_WAIT }).await?;
        Ok(report.approval.is_some_and(|pending| pending.approval_id == approval))
    }

    /// Shows the call, and then either the question or the command that decides it later.
    fn ask(&self, approval: &Approval) {
        if !self.json {
            print::note(&approval::describe(approval));
        }
        if self.keyboard.is_some() {
            return print_input_prompt(QUESTION);
        }
        let advice = approval::how_to_decide(self.status.session.name.as_str(), approval);
        print::note(&format!("The turn waits. {advice}"));
    }

    async fn decide(&self, approval: ApprovalId, decision: Decision) -> Result<()> {
        match self.call(decision.request(approval)).await {
            // `NotFound` means that someone else decided first.
            Err(error) if error.code != Code::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}

fn print_input_prompt(text: &str) {
    let _ = write!(anstream::stderr(), "{}", paint(BOLD, text));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_answer_decides_an_approval() {
        for (answer, expected) in [
            (" Yes ", Some((true, Some(false)))),
            ("a", Some((true, Some(true)))),
            ("N", Some((false, Some(false)))),
            ("no, use make", Some((false, Some(false)))),
            ("nope", None),
            ("", None),
            ("yes, but", None),
        ] {
            let request = Decision::parse(answer).map(|it| it.request(ApprovalId(1)));
            assert_eq!(request.map(|it| (it.allow, it.remember)), expected, "{answer:?}");
        }
    }
}
