//! Making room in a full context: the model summarises the older part of the conversation.

use std::fmt::Write;

use wharfd_store::{Event, Finish, Part, TurnId, Usage};

use crate::conversation::{Item, Said, stop_note};
use crate::error::{Failure, Objection};
use crate::request::{Message, Request};
use crate::size::{bytes, shorten, tokens};
use crate::{Client, Conversation, Model, ModelError, News, Preamble, ToolSpec, briefing};

const IMAGE_TOKENS: u64 = 1600;
/// How much of a tool's arguments, and of its result, the summariser is shown.
const TOOL_BYTES: usize = 2000;

const INSTRUCTIONS: &str = "You summarise the earlier part of a coding agent's conversation, so \
    that the agent can go on without it. Keep: what the user asked for and every constraint they \
    gave; what was done, with file paths; what was learned and decided; what failed; and what \
    remains. Say which requests were cancelled. Fold in any earlier summary. Be exact and brief. Reply with the summary alone.";

/// Divides a summary from the user's own words, which a later compaction of the turn carries over.
const TASK: &str = "\n\n[The request that you are working on, in the user's words]\n";

/// A refused request for a summary is tried once more at a quarter of its size, if it is above this.
const LARGE_BYTES: usize = 12_000;

/// How much of the newest conversation stays word for word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    Recent,
    /// Only what the user said in this turn.
    Prompt,
}

pub(crate) struct Compaction<'a> {
    conversation: &'a Conversation,
    turn: TurnId,
    /// The items before this one are summarised.
    cut: usize,
    window: u64,
}

/// What takes the place of the conversation before the entry numbered `keep_from`.
pub(crate) struct Summarised {
    pub summary: String,
    pub keep_from: u64,
    pub kind: Kind,
    usage: Usage,
}

/// How much of the conversation it stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Summary,
    /// The start and the end of it, because the provider would not summarise it.
    Excerpt,
    Nothing,
}

impl From<Summarised> for Event {
    fn from(Summarised { summary, keep_from, usage, .. }: Summarised) -> Self {
        Self::Compacted { summary, keep_from, usage }
    }
}

impl Conversation {
    /// About how many tokens the next request holds.
    pub(crate) fn tokens(&self, preamble: Preamble) -> u64 {
        let mut later = 0;
        for item in self.items.iter().rev() {
            match &item.said {
                Said::Step(reply, _)
                    if item.seq > self.compacted_at && reply.usage.input_tokens > 0 =>
                {
                    // Some servers cut a long prompt silently and count only what they kept.
                    let counted = reply.usage.total().saturating_add(later + item.result_tokens());
                    return counted.max(self.own_tokens() / 2);
                }
                _ => later += item.tokens(),
            }
        }
        let system = briefing::system(preamble.briefing, preamble.instructions);
        let tools: usize = preamble.tools.iter().map(ToolSpec::bytes).sum();
        later + tokens(system.len() + tools + self.summary.as_ref().map_or(0, String::len))
    }

    /// About how many tokens a compaction could free.
    pub(crate) fn own_tokens(&self) -> u64 {
        self.items.iter().map(Item::tokens).sum()
    }

    /// `None` if there is nothing to summarise.
    pub(crate) fn compaction(
        &self,
        turn: TurnId,
        window: u64,
        keep: Keep,
    ) -> Option<Compaction<'_>> {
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
        let gains = self.items[..cut].iter().any(|item| !item.is_prompt_of(turn))
            || (keep == Keep::Prompt && self.summary.is_some());
        gains.then_some(Compaction { conversation: self, turn, cut, window })
    }
}

impl Compaction<'_> {
    /// Asks for the summary. If the provider refuses the text, asks for a summary of the part that
    /// it has accepted before, and at last makes do with an excerpt.
    pub async fn summarise(
        &self,
        client: &Client,
        model: &Model,
        report: &(dyn Fn(News) + Sync),
    ) -> Result<Summarised, ModelError> {
        report(News::Delay("compacting the conversation".into()));
        let report = |news| {
            if !matches!(news, News::Text(_)) {
                report(news)
            }
        };
        let (mut transcript, accepted) = transcript(self.conversation, self.cut);
        let mut budget = transcript.len().min(bytes(self.window) * 3 / 4);
        let (mut is_partial, mut is_quartered) = (false, false);
        let (written, kind, usage) = loop {
            let shown = shorten(&transcript, budget);
            let text = format!("Summarise this conversation:\n\n{shown}");
            let messages = vec![Message::User(text.into())];
            let request = Request { system: INSTRUCTIONS.into(), tools: &[], messages };
            let error = match client.complete(model, &request, model.retries, &report).await {
                Ok(reply) if reply.finish == Finish::Refusal => {
                    ModelError::new(Failure::Refused, "the provider declined to summarise")
                }
                Ok(reply) if reply.text().is_empty() => break (shown, Kind::Summary, reply.usage),
                Ok(reply) => break (reply.text(), Kind::Summary, reply.usage),
                Err(error) if error.failure == Failure::Empty => {
                    break (shown, Kind::Summary, Usage::default());
                }
                Err(error) if error.failure == Failure::Refused => error,
                Err(error) => return Err(error),
            };
            if matches!(error.objection, Objection::Tokens | Objection::Bytes) && budget > 1000 {
                budget /= 2;
            } else if (1..transcript.len()).contains(&accepted) {
                transcript.truncate(accepted);
                (budget, is_partial) = (budget.min(accepted), true);
            } else if budget > LARGE_BYTES && !is_quartered {
                (budget, is_quartered) = (budget / 4, true);
            } else {
                break (transcript, Kind::Excerpt, Usage::default());
            }
        };
        let written = shorten(&written, self.share());
        let mut summary = format!("[Summary of the conversation so far]\n{written}");
        let older = &self.conversation.items[..self.cut];
        let last_answer = older.iter().rposition(Item::is_answer);
        if is_partial {
            let calls = last_answer.into_iter().flat_map(|at| older[at].calls());
            let tools = Vec::from_iter(calls.map(|(call, _)| call.name.as_str())).join(", ");
            summary += "\n\n[The provider refused what came next, so it is left out.";
            if !tools.is_empty() {
                summary += &format!(" It began with your calls of {tools}: do not repeat them.");
            }
            summary += "]";
        }
        // That an order is withdrawn must not depend on the summary.
        let mut stops =
            Vec::from_iter(older[last_answer.unwrap_or(0)..].iter().filter_map(Item::stop_reason));
        stops.dedup();
        stops.iter().take(4).for_each(|why| summary += &format!("\n\n{}", stop_note(*why)));
        Ok(Summarised { usage, ..self.with_task(summary, kind) })
    }

    /// The last resort, for a conversation that the provider refuses in any form.
    pub fn without_summary(&self) -> Summarised {
        let note = "[The provider refused the conversation so far, so it is left out. Work may have \
            been done in the workspace: look before you go on.]";
        self.with_task(note.into(), Kind::Nothing)
    }

    /// The task in hand is too important to leave to a summary.
    fn with_task(&self, mut summary: String, kind: Kind) -> Summarised {
        let task = self.task();
        if !task.trim().is_empty() {
            summary = format!("{summary}{TASK}{}", shorten(task.trim(), self.share()));
        }
        let Conversation { items, seen, .. } = self.conversation;
        let keep_from = items[self.cut..].iter().map(|item| item.seq).min().unwrap_or(seen + 1);
        Summarised { summary, keep_from, kind, usage: Usage::default() }
    }

    /// How many bytes the summary may have, and the task too.
    fn share(&self) -> usize {
        bytes(self.window) / 8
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
            Said::Stopped(why) => stop_note(*why).len(),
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
        self.calls()
            .map(|(_, outcome)| {
                tokens(outcome.text.len()) + outcome.image.as_ref().map_or(0, |_| IMAGE_TOKENS)
            })
            .sum()
    }
}

/// The items before `cut` as plain text, so that the request needs no tools and is valid wherever it
/// is cut. Also returns how much of that text the provider has accepted, by replying to it.
fn transcript(conversation: &Conversation, cut: usize) -> (String, usize) {
    let Conversation { summary, items, .. } = conversation;
    let mut text = summary.as_ref().map(|summary| format!("{summary}\n\n")).unwrap_or_default();
    let mut accepted = text.len();
    for item in &items[..cut] {
        match &item.said {
            Said::User(said) | Said::Notice(said) => _ = writeln!(text, "User: {said}"),
            Said::Stopped(why) => _ = writeln!(text, "User: {}", stop_note(*why)),
            Said::Step(reply, _) => {
                let _ = writeln!(text, "Agent: {}", reply.text());
                accepted = if item.is_answer() { text.len() } else { accepted };
                for (call, outcome) in item.calls() {
                    let arguments = shorten(&call.arguments, TOOL_BYTES);
                    let result = shorten(&outcome.text, TOOL_BYTES);
                    let _ = writeln!(text, "Call: {} {arguments}\nResult: {result}", call.name);
                }
            }
        }
    }
    let accepted = if items[cut..].iter().any(Item::is_answer) { text.len() } else { accepted };
    (text, accepted)
}
