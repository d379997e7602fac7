//! Being with a turn: showing it, asking for its approvals, and cancelling it on Ctrl-C.

use std::fs::File;
use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::signal::unix::{Signal, SignalKind, signal};
use wharfd_client::{Beat, Follower, Remote, entry_of};
use wharfd_host::Code;
use wharfd_store::Approval;

use crate::Exit;
use crate::input::Lines;
use crate::narrator::{self, Narrator, Telling};
use crate::print::{self, BOLD, paint, quoted};

const QUESTION: &str = "Allow it? [y]es, [n]o, [a]lways for this tool: ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Allow,
    /// And do not ask again for this tool in this session.
    AllowAlways,
    Deny,
}

pub struct Companion {
    remote: Remote,
    /// Its `session_status`, as it was at first.
    status: Value,
    json: bool,
    /// Whether Ctrl-C cancels the turn, or only stops showing it.
    cancels: bool,
    interrupts: Signal,
    /// What a person types, or the prompts of a piped chat.
    lines: Lines,
    /// Whether `lines` come from a person, who can answer for an approval.
    is_attended: bool,
}

impl Companion {
    pub async fn new(remote: Remote, session: &str, json: bool) -> Result<Self> {
        let status = remote.ask("session_status", json!({"session_id": session})).await?;
        let keyboard = File::open("/dev/tty").ok().filter(|_| io::stderr().is_terminal() && !json);
        Ok(Self {
            remote,
            status,
            json,
            cancels: true,
            interrupts: signal(SignalKind::interrupt())?,
            is_attended: keyboard.is_some(),
            lines: keyboard.map_or_else(|| Lines::of(io::empty()), Lines::of),
        })
    }

    async fn call(&self, tool: &str, mut arguments: Value) -> wharfd_host::Result<Value> {
        arguments["session_id"] = self.status["session_id"].clone();
        self.remote.ask(tool, arguments).await
    }

    pub async fn prompt(&mut self, text: &str, detach: bool) -> Result<Exit> {
        let report = self.call("session_prompt", json!({"text": text, "wait_seconds": 0})).await?;
        match (detach, self.json) {
            (false, _) => return self.follow(&report["turn_id"], &report["turn_id"]).await,
            (true, true) => print::json(&report)?,
            (true, false) => print::out(&print::text(&report["turn_id"]))?,
        }
        Ok(Exit::Done)
    }

    pub async fn wait(&mut self) -> Result<Exit> {
        self.cancels = false;
        let turn = &self.call("session_wait", json!({"wait_seconds": 0})).await?["turn_id"];
        self.follow(turn, turn).await
    }

    pub async fn approve(&mut self, approval: Option<String>, decision: Decision) -> Result<Exit> {
        let approval =
            approval.map_or(self.status["pending_approval"]["approval_id"].clone(), Value::from);
        if approval.is_null() {
            return Err(Code::NotFound.because("The session waits for no approval.").into());
        }
        let report = self.decide(&approval, decision).await?;
        self.follow(&report["turn_id"], &approval).await
    }

    pub async fn chat(&mut self) -> Result<Exit> {
        self.lines = Lines::of(io::stdin());
        self.is_attended = io::stdin().is_terminal();
        let [name, workspace] = ["name", "workspace"].map(|field| print::text(&self.status[field]));
        print::hint(&format!(
            "{name}, in {workspace}. Ctrl-C cancels a turn; Ctrl-D leaves, and the session stays."
        ));
        let mut exit = Exit::Done;
        if self.status["busy"] == true {
            let turn = self.status["last_turn"]["turn_id"].clone();
            exit = self.follow(&turn, &turn).await?;
        }
        while exit != Exit::NeedsApproval {
            if self.is_attended {
                invite("\n> ");
            }
            let line = tokio::select! {
                line = self.lines.next() => line,
                _ = self.interrupts.recv() => None,
            };
            let turn = match line {
                None => break,
                Some(Ok(line)) if line.trim().is_empty() => continue,
                Some(Ok(line)) => self.prompt(&line, false).await,
                Some(Err(too_long)) => Err(too_long.into()),
            };
            match turn.unwrap_or_else(|error| Exit::report(&error, self.json)) {
                Exit::Done => {}
                short => exit = short,
            }
        }
        Ok(if self.is_attended { Exit::Done } else { exit })
    }

    async fn decide(&self, approval: &Value, decision: Decision) -> wharfd_host::Result<Value> {
        let arguments = json!({
            "approval_id": approval,
            "allow": decision != Decision::Deny,
            "remember": decision == Decision::AllowAlways,
            "wait_seconds": 0,
        });
        self.call("session_approve", arguments).await
    }

    /// Shows `turn` from after the entry that `from` stands for, until it ends or needs a person
    /// who is not there.
    async fn follow(&mut self, turn: &Value, from: &Value) -> Result<Exit> {
        let mut follower =
            Follower::new(&self.remote, &self.status, entry_of(from).unwrap_or_default());
        let mut narrator = Narrator::new(if self.json { Telling::Nothing } else { Telling::Turn });
        let (mut pending, mut has_cancelled) = (None::<Approval>, false);
        let exit = loop {
            tokio::select! {
                beat = follower.next() => {
                    let beat = beat?;
                    narrator.tell(&beat)?;
                    match beat {
                        Beat::Ended { stop_reason, .. } => break Exit::of_turn(stop_reason),
                        Beat::Settled => pending = None,
                        Beat::Asks { approval, .. } if self.is_pending(&approval).await? => {
                            narrator.end_line()?;
                            if !self.ask(&approval) {
                                break Exit::NeedsApproval;
                            }
                            pending = Some(approval);
                        }
                        _ => {}
                    }
                }
                line = self.lines.next(), if pending.is_some() => {
                    let Some(line) = line else { break Exit::NeedsApproval };
                    let Some(decision) = line.ok().and_then(|line| answer(&line)) else {
                        invite(QUESTION);
                        continue;
                    };
                    let approval = json!(pending.take().map(|it| it.approval_id));
                    // Someone else may have decided it meanwhile.
                    match self.decide(&approval, decision).await {
                        Err(error) if error.code != Code::NotFound => return Err(error.into()),
                        _ => {}
                    }
                }
                _ = self.interrupts.recv() => {
                    if !self.cancels || std::mem::replace(&mut has_cancelled, true) {
                        return Ok(Exit::Cancelled);
                    }
                    self.call("session_cancel", json!({"turn_id": turn})).await?;
                }
            }
        };
        if self.json {
            print::json(
                &self.call("session_wait", json!({"turn_id": turn, "wait_seconds": 0})).await?,
            )?;
        }
        Ok(exit)
    }

    /// The log may tell of one that was decided long ago.
    async fn is_pending(&self, approval: &Approval) -> Result<bool> {
        let report = self.call("session_wait", json!({"wait_seconds": 0})).await?;
        Ok(report["approval"]["approval_id"] == json!(approval.approval_id))
    }

    /// False if nobody is there to answer.
    fn ask(&self, approval: &Approval) -> bool {
        if !self.json {
            print::aside(&narrator::request(approval));
        }
        let command = format!(
            "wharf approve {} {}",
            quoted(&print::text(&self.status["name"])),
            approval.approval_id
        );
        if self.is_attended {
            invite(QUESTION);
        } else {
            print::aside(&format!("The turn waits. Run `{command}`, with --deny to refuse."));
        }
        self.is_attended
    }
}

fn invite(text: &str) {
    let _ = write!(anstream::stderr(), "{}", paint(BOLD, text));
}

fn answer(line: &str) -> Option<Decision> {
    match &*line.trim().to_lowercase() {
        "y" | "yes" => Some(Decision::Allow),
        "a" | "always" => Some(Decision::AllowAlways),
        "n" | "no" => Some(Decision::Deny),
        _ => None,
    }
}
