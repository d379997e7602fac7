//! Making room in a full context: the model summarises the older part of the conversation.

use std::fmt::Write;
use std::sync::Arc;

use wharfd_store::{Event, Part, TurnId};

use crate::conversation::{Item, Said};
use crate::request::Message;
use crate::size::{bytes, shorten, tokens};
use crate::{Client, Conversation, Failure, Model, ModelError, News, Request};

const IMAGE_TOKENS: u64 = 1600;
/// How much of a tool's arguments, and of its result, the summariser is shown.
const TOOL_BYTES: usize = 2000;

const INSTRUCTIONS: &str = "You summarise the earlier part of a coding agent's conversation, so \
    that the agent can go on without it. Keep: what the user asked for and every constraint they \
    gave; what was done, with file paths; what was learned and decided; what failed; and what \
    remains. Fold in any earlier summary. Be exact and brief. Reply with the summary alone.";

/// Divides a summary from the user's own words, which a later compaction of the turn carries over.
const TASK: &str = "\n\n[The request that you are working on, in the user's words]\n";

/// How much of the newest conversation stays word for word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Recent,
    /// Only what the user said in this turn.
    Prompt,
}

pub struct Compaction<'a> {
    conversation: &'a Conversation,
    turn: TurnId,
    /// The items before this one are summarised.
    cut: usize,
    window: u64,
}

impl Conversation {
    /// About how many tokens the next request holds, given `fixed_bytes` of system text and tools.
    pub fn tokens(&self, fixed_bytes: usize) -> u64 {
        let mut later = 0;
        for item in self.items.iter().rev() {
            match &item.said {
                Said::Step(reply, _)
                    if item.seq > self.compacted_at && reply.usage.input_tokens > 0 =>
                {
                    // Some servers cut a long prompt silently and count only what they kept.
                    let counted = reply.usage.total().saturating_add(later + item.result_tokens());
                    return counted.max(self.items.iter().map(Item::tokens).sum::<u64>() / 2);
                }
                _ => later += item.tokens(),
            }
        }
        later + tokens(fixed_bytes + self.summary.as_ref().map_or(0, String::len))
    }

    /// `None` if there is nothing to summarise.
    pub fn compaction(&self, turn: TurnId, window: u64, keep: Keep) -> Option<Compaction<'_>> {
        let mut room = if keep == Keep::Recent { window / 5 } else { 0 };
        let kept = self.items.iter().rev().take_while(|item| {
            let fits = item.tokens() < room;
            room = room.saturating_sub(item.tokens());
            fits
        });
        let mut unanswered =
            self.items.iter().rev().take_while(|item| item.is_prompt_of(turn)).count();
        // The results of the latest step are new to the model too.
        let latest = self.items.iter().rev().nth(unanswered);
        if keep == Keep::Recent
            && latest.is_some_and(|item| item.turn == turn && item.result_tokens() > 0)
        {
            unanswered += 1;
        }
        let cut = self.items.len() - kept.count().max(unanswered);
        let gains = self.items[..cut].iter().any(|item| !item.is_prompt_of(turn));
        gains.then_some(Compaction { conversation: self, turn, cut, window })
    }
}

impl Compaction<'_> {
    /// Asks for the summary, and returns the entry that puts it in place.
    pub async fn run(
        self,
        client: &Client,
        models: &[Arc<Model>],
        report: &(dyn Fn(News) + Sync),
    ) -> Result<Event, ModelError> {
        let Self { conversation, cut, window, .. } = self;
        let (older, kept) = conversation.items.split_at(cut);
        let transcript = transcript(conversation.summary.as_deref(), older);

        let mut budget = transcript.len().min(bytes(window) * 3 / 4);
        let reply = loop {
            let text = format!("Summarise this conversation:\n\n{}", shorten(&transcript, budget));
            let request = Request {
                system: INSTRUCTIONS,
                tools: &[],
                messages: vec![Message::User(text.into())],
            };
            match client.complete(models, &request, report).await {
                Err(error) if error.failure == Failure::ContextFull && budget > 1000 => budget /= 2,
                settled => break settled?,
            }
        };

        let share = bytes(window) / 8;
        let written = Some(reply.text()).filter(|text| !text.is_empty()).unwrap_or(transcript);
        let mut summary =
            format!("[Summary of the conversation so far]\n{}", shorten(&written, share));
        // The task in hand is too important to leave to a summary.
        let task = self.task();
        if !task.trim().is_empty() {
            summary = format!("{summary}{TASK}{}", shorten(task.trim(), share));
        }
        let keep_from = kept.iter().map(|item| item.seq).min().unwrap_or(conversation.seen + 1);
        Ok(Event::Compacted { summary, keep_from, usage: reply.usage })
    }

    /// What the user has said in this turn, of all that is summarised now or was before.
    fn task(&self) -> String {
        let Conversation { items, summary, compacted_at, .. } = self.conversation;
        let earlier = summary.as_deref().filter(|_| *compacted_at > self.turn.0);
        let earlier = earlier.and_then(|summary| summary.split_once(TASK)).map(|(_, task)| task);
        let asked = items[..self.cut].iter().filter_map(|item| match &item.said {
            Said::User(text) if item.turn == self.turn => Some(text.as_str()),
            _ => None,
        });
        earlier.into_iter().chain(asked).collect::<Vec<_>>().join("\n\n")
    }
}

impl Item {
    fn tokens(&self) -> u64 {
        let said = match &self.said {
            Said::User(text) | Said::Notice(text) => text.len(),
            Said::Step(reply, _) => reply
                .parts
                .iter()
                .map(|part| match part {
                    Part::Text { text, .. } => text.len(),
                    Part::ToolCall(call) => 40 + call.name.len() + call.arguments.len(),
                    Part::Reasoning { .. } => 0,
                })
                .sum(),
        };
        8 + tokens(said) + self.result_tokens()
    }

    fn result_tokens(&self) -> u64 {
        let Said::Step(_, calls) = &self.said else { return 0 };
        let outcomes = calls.iter().map(|call| call.outcome());
        outcomes
            .map(|outcome| {
                tokens(outcome.text.len()) + outcome.image.as_ref().map_or(0, |_| IMAGE_TOKENS)
            })
            .sum()
    }
}

/// As plain text, so that the request needs no tools and is valid wherever it is cut.
fn transcript(summary: Option<&str>, items: &[Item]) -> String {
    let mut text = summary.map(|summary| format!("{summary}\n\n")).unwrap_or_default();
    for item in items {
        let _ = match &item.said {
            Said::User(said) | Said::Notice(said) => writeln!(text, "User: {said}"),
            Said::Step(reply, calls) => writeln!(text, "Agent: {}", reply.text()).and_then(|()| {
                reply.tool_calls().zip(calls).try_for_each(|(call, state)| {
                    let arguments = shorten(&call.arguments, TOOL_BYTES);
                    let result = shorten(&state.outcome().text, TOOL_BYTES);
                    writeln!(text, "Call: {} {arguments}\nResult: {result}", call.name)
                })
            }),
        };
    }
    text
}
