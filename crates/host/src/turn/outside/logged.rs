//! What the log has of an outside agent's turn.

use std::collections::{BTreeMap, BTreeSet};

use wharfd_protocol::{AgentConversation, Entry, Event, Image, Result, StopReason, Usage};

use crate::turn::RunningTurn;

#[derive(Default)]
pub(super) struct Logged {
    /// The number of the last entry that has been read.
    pub last_seq: u64,
    /// `None` once the agent has finished with it.
    pub prompt: Option<String>,
    pub images: Vec<Image>,
    /// The notices that go before the prompt.
    pub notices: Vec<String>,
    /// How the agent's work on an earlier prompt of this turn ended, until it is prompted again.
    pub finished: Option<StopReason>,
    /// What such earlier prompts have used.
    pub earlier_usage: Usage,
    usage: Usage,
    /// Set from the intent to prompt until the agent has finished.
    pub conversation: Option<AgentConversation>,
    /// Steering text, failures of the check, and the reasons for denials and refusals, by the number of their entry.
    pub guidance: BTreeMap<u64, String>,
    /// The numbers of the entries that denied or refused a call.
    pub denials: BTreeSet<u64>,
    /// The requests for approval by their line of the tape, each with its decision once it has one.
    pub approvals: BTreeMap<u64, Option<bool>>,
    /// The lines of the tape that the latest reply, and the latest outcome of a call, came from.
    pub reply_line: u64,
    pub outcome_line: u64,
    /// The text of the latest reply that has any.
    pub final_text: String,
}

impl Logged {
    pub async fn catch_up(&mut self, turn: RunningTurn<'_>) -> Result<()> {
        let (mut logged, id) = (std::mem::take(self), turn.id);
        let last_seq = turn.session.summary().last_seq;
        let read = turn.session.read(move |log| {
            log.seek(id.0.max(logged.last_seq + 1))?;
            for entry in log.entries() {
                let entry = entry?;
                logged.last_seq = entry.seq;
                if entry.turn_id == Some(id) {
                    logged.apply(entry);
                }
            }
            // The last entry may be damaged.
            Ok(Self { last_seq: logged.last_seq.max(last_seq), ..logged })
        });
        *self = read.await?;
        Ok(())
    }

    fn apply(&mut self, Entry { seq, event, .. }: Entry) {
        match event {
            Event::TurnStarted { text, images, .. } => {
                (self.prompt, self.images) = (Some(text), images)
            }
            Event::Notice { text, .. } if self.notices.contains(&text) => {}
            Event::Notice { text, .. } if self.conversation.is_none() => self.notices.push(text),
            // A refusal is explained once, so that an agent that keeps trying is not kept going.
            Event::Notice { text, .. } if !self.guidance.values().any(|it| *it == text) => {
                self.guidance.insert(seq, text);
                self.denials.insert(seq);
            }
            Event::AgentPrompted { conversation, .. } => {
                (self.conversation, self.finished) = (Some(conversation), None)
            }
            Event::AgentFinished { stop_reason, saw, .. } => {
                *self = Self {
                    last_seq: self.last_seq,
                    finished: Some(stop_reason),
                    earlier_usage: self.usage,
                    usage: self.usage,
                    guidance: self.guidance.split_off(&(saw + 1)),
                    final_text: std::mem::take(&mut self.final_text),
                    ..Self::default()
                }
            }
            Event::Steered { text, .. } => _ = self.guidance.insert(seq, text),
            Event::CheckFinished { outcome, .. } => {
                self.guidance.extend(outcome.feedback().map(|text| (seq, text)))
            }
            Event::ApprovalRequested { tape_line, .. } => {
                self.approvals.extend(tape_line.map(|line| (line, None)))
            }
            Event::ApprovalDecided { allow, reason, .. } => {
                self.approvals.values_mut().rev().take(1).for_each(|it| *it = Some(allow));
                let told = reason.map(|it| (seq, format!("I denied your last call: {it}")));
                self.guidance.extend(told);
                self.denials.extend((!allow).then_some(seq));
            }
            Event::Reply { reply, .. } => {
                self.usage += reply.usage;
                self.note_reply(reply.tape_line, reply.text());
            }
            Event::ToolFinished { outcome, .. } => {
                self.outcome_line = outcome.tape_line.unwrap_or_default()
            }
            _ => {}
        }
    }

    pub fn note_reply(&mut self, tape_line: Option<u64>, text: String) {
        self.reply_line = self.reply_line.max(tape_line.unwrap_or_default());
        if !text.is_empty() {
            self.final_text = text;
        }
    }
}
