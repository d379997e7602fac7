//! Being with a turn: showing it, asking for its approvals, and cancelling it on Ctrl-C.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use wharfd_host::Code;
use wharfd_server::{Beat, Follower, Remote, entry_of};
use wharfd_store::Approval;

use crate::narrator::{self, Narrator, Telling};
use crate::print::{self, BOLD, DIM, paint};
use crate::{Exit, quoted};

pub struct Companion {
    remote: Remote,
    /// Its `session_status`, as it was at first.
    status: Value,
    json: bool,
    /// Whether Ctrl-C cancels the turn, or only stops showing it.
    cancels: bool,
    interrupts: Signal,
    /// What a person types, or the prompts of a piped chat.
    lines: Option<Lines>,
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
            lines: keyboard.map(Lines::of),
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

    pub async fn approve(
        &mut self,
        approval: Option<String>,
        allow: bool,
        remember: bool,
    ) -> Result<Exit> {
        let approval =
            approval.map_or(self.status["pending_approval"]["approval_id"].clone(), Value::from);
        if approval.is_null() {
            return Err(Code::NotFound.because("The session waits for no approval.").into());
        }
        let report = self.decide(&approval, allow, remember).await?;
        self.follow(&report["turn_id"], &approval).await
    }

    pub async fn chat(&mut self) -> Result<Exit> {
        (self.lines, self.is_attended) = (Some(Lines::of(io::stdin())), io::stdin().is_terminal());
        let [name, workspace] = ["name", "workspace"].map(|field| print::text(&self.status[field]));
        print::aside(&paint(
            DIM,
            &format!(
                "{name}, in {workspace}. Ctrl-C cancels a turn; Ctrl-D leaves, and the session stays."
            ),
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
                line = next_line(&mut self.lines) => line,
                _ = self.interrupts.recv() => None,
            };
            match line {
                None => break,
                Some(line) if line.trim().is_empty() => {}
                Some(line) => {
                    let turn = self.prompt(&line, false).await;
                    match turn.unwrap_or_else(|error| Exit::report(&error, self.json)) {
                        Exit::Done => {}
                        short => exit = short,
                    }
                }
            }
        }
        Ok(if self.is_attended { Exit::Done } else { exit })
    }

    async fn decide(
        &self,
        approval: &Value,
        allow: bool,
        remember: bool,
    ) -> wharfd_host::Result<Value> {
        self.call("session_approve", json!({"approval_id": approval, "allow": allow, "remember": remember, "wait_seconds": 0})).await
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
                line = next_line(&mut self.lines), if pending.is_some() => {
                    let Some(line) = line else { break Exit::NeedsApproval };
                    let Some((allow, remember)) = answer(&line) else {
                        invite(QUESTION);
                        continue;
                    };
                    match self.decide(&json!(pending.take().map(|it| it.approval_id)), allow, remember).await {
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

const QUESTION: &str = "Allow it? [y]es, [n]o, [a]lways for this tool: ";

fn invite(text: &str) {
    let _ = write!(anstream::stderr(), "{}", paint(BOLD, text));
}

/// Whether to allow it, and for good.
fn answer(line: &str) -> Option<(bool, bool)> {
    match &*line.trim().to_lowercase() {
        "y" | "yes" => Some((true, false)),
        "a" | "always" => Some((true, true)),
        "n" | "no" => Some((false, false)),
        _ => None,
    }
}

/// Nothing is read until a line is wanted, so a command in the background leaves the keys alone.
enum Lines {
    Unread(Box<dyn Read + Send>),
    Reading(mpsc::Receiver<String>),
}

impl Lines {
    fn of(source: impl Read + Send + 'static) -> Self {
        Self::Unread(Box::new(source))
    }
}

async fn next_line(lines: &mut Option<Lines>) -> Option<String> {
    if let Some(Lines::Unread(source)) = lines.take_if(|lines| matches!(lines, Lines::Unread(_))) {
        let (sender, receiver) = mpsc::channel(1);
        std::thread::spawn(move || {
            BufReader::new(source)
                .split(b'\n')
                .map_while(io::Result::ok)
                .try_for_each(|line| sender.blocking_send(decode(&line)))
        });
        *lines = Some(Lines::Reading(receiver));
    }
    if let Some(Lines::Reading(receiver)) = lines { receiver.recv().await } else { None }
}

/// The words as one text, with stdin in place of `-` or of none.
pub fn read_text(words: &[String]) -> Result<String> {
    let stdin = || {
        if io::stdin().is_terminal() {
            print::aside(&paint(DIM, "Type the text, then Ctrl-D."));
        }
        let mut bytes = Vec::new();
        let most = wharfd_server::LONGEST_MESSAGE;
        if io::stdin().take(most).read_to_end(&mut bytes).context("cannot read stdin")? as u64
            == most
        {
            let advice =
                "stdin is too long for a request. Save it in the workspace, and name the file.";
            return Err(Code::TooLarge.because(advice).into());
        }
        Ok(decode(&bytes))
    };
    if words.is_empty() {
        return stdin();
    }
    let parts = words.iter().map(|word| {
        if word == "-" { Ok(format!("\n\n{}\n\n", stdin()?)) } else { Ok(word.clone()) }
    });
    Ok(parts.collect::<Result<Vec<_>>>()?.join(" ").trim().into())
}

fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
