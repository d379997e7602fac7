//! Planning a compaction: which items a summary replaces, and the text that replaces them.
//!
//! Asking the model for the summary is the job of `next_reply/summarise.rs`.

use wharfd_protocol::{Event, TurnId, Usage};

use super::Conversation;
use super::item::{Content, Item, stop_note};
use super::size::{shorten, tokens_to_bytes};

/// Separates a summary from the user's request, so that a later compaction in the same turn can
/// find the request and carry it over.
const TASK_HEADING: &str = "\n\n[The request that you are working on, in the user's words]\n";

/// Which of the newest items a compaction keeps unchanged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    /// As many as fit in a fifth of the window, and at least those that the model has not read.
    Recent,
    /// Only what the user said in this turn.
    PromptOnly,
}

/// A planned compaction.
pub(crate) struct Compaction<'a> {
    conversation: &'a Conversation,
    turn: TurnId,
    /// The items before this index are summarised.
    cut: usize,
    window: u64,
}

/// The part of a conversation that is to be summarised, as plain text.
pub(crate) struct Transcript {
    pub text: String,
    /// The length of the start of `text` that the provider has accepted before, by replying to it.
    pub accepted_bytes: usize,
}

/// The text that replaces the conversation before entry `keep_from`.
pub(crate) struct Summary {
    pub text: String,
    pub keep_from: u64,
    pub kind: SummaryKind,
    /// What writing the summary cost.
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SummaryKind {
    /// The provider accepted the request for a summary.
    Written,
    /// The start and the end of the transcript, because the provider refused to summarise it.
    Excerpt,
    /// Only a note that the conversation was left out.
    LeftOut,
}

impl From<Summary> for Event {
    fn from(Summary { text, keep_from, usage, .. }: Summary) -> Self {
        Self::Compacted { summary: text, keep_from, usage }
    }
}

impl Conversation {
    /// Plans a compaction for a context of `window` tokens. `None` if there is nothing to summarise.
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
        // The model has not read the results of the latest step either.
        let latest = self.items.iter().rev().nth(unanswered);
        if keep == Keep::Recent
            && latest.is_some_and(|item| item.turn == turn && item.result_tokens() > 0)
        {
            unanswered += 1;
        }
        let cut = self.items.len() - kept.count().max(unanswered);
        let frees_space = self.items[..cut].iter().any(|item| !item.is_prompt_of(turn))
            || (keep == Keep::PromptOnly && self.summary.is_some());
        frees_space.then_some(Compaction { conversation: self, turn, cut, window })
    }
}

impl Compaction<'_> {
    /// The context window that this compaction plans for, in tokens.
    pub fn window(&self) -> u64 {
        self.window
    }

    /// The items to summarise. Plain text needs no tool definitions, and stays a valid request
    /// wherever it is cut.
    pub fn transcript(&self) -> Transcript {
        let (items, mut text) = (&self.conversation.items, self.conversation.summary_text());
        let mut accepted = text.len();
        for item in &items[..self.cut] {
            text += &item.words();
            accepted = if item.is_accepted_reply() { text.len() } else { accepted };
            text += &item.calls_text();
        }
        let accepted = if items[self.cut..].iter().any(Item::is_accepted_reply) {
            text.len()
        } else {
            accepted
        };
        Transcript { text, accepted_bytes: accepted }
    }

    /// The compaction's result, given the `text` that stands for the transcript. `is_partial` says
    /// that `text` covers only the accepted part of the transcript.
    pub fn with_summary(&self, text: &str, kind: SummaryKind, is_partial: bool) -> Summary {
        let written = shorten(text, self.max_bytes());
        let mut summary = format!("[Summary of the conversation so far]\n{written}");
        let older = &self.conversation.items[..self.cut];
        let last_accepted = older.iter().rposition(Item::is_accepted_reply);
        if is_partial {
            let calls = last_accepted.into_iter().flat_map(|at| older[at].calls());
            let tools = Vec::from_iter(calls.map(|(call, _)| call.name.as_str())).join(", ");
            summary += "\n\n[The provider refused what came next, so it is left out.";
            if !tools.is_empty() {
                summary += &format!(" It began with your calls of {tools}: do not repeat them.");
            }
            summary += "]";
        }
        // Repeat the stop notes, because the summary may fail to say that a request was cancelled.
        let mut stops = Vec::from_iter(
            older[last_accepted.unwrap_or(0)..].iter().filter_map(Item::stop_reason),
        );
        stops.dedup();
        stops.iter().take(4).for_each(|why| summary += &format!("\n\n{}", stop_note(*why)));
        self.with_task(summary, kind)
    }

    /// The last resort, for a conversation that the provider refuses in any form.
    pub fn without_summary(&self) -> Summary {
        let note = "[The provider refused the conversation so far, so it is left out. Work may have \
            been done in the workspace: look before you go on.]";
        self.with_task(note.into(), SummaryKind::LeftOut)
    }

    /// Appends the current request in the user's own words, since a summary might distort it.
    fn with_task(&self, mut summary: String, kind: SummaryKind) -> Summary {
        let task = self.task();
        if !task.trim().is_empty() {
            summary = format!("{summary}{TASK_HEADING}{}", shorten(task.trim(), self.max_bytes()));
        }
        let Conversation { items, last_seq, .. } = self.conversation;
        let keep_from = items[self.cut..].iter().map(|item| item.seq).min().unwrap_or(last_seq + 1);
        Summary { text: summary, keep_from, kind, usage: Usage::default() }
    }

    /// The size limit of the summary. The appended request has the same limit.
    fn max_bytes(&self) -> usize {
        tokens_to_bytes(self.window) / 8
    }

    /// The user's text from this turn that this compaction, or an earlier one, removes.
    fn task(&self) -> String {
        let Conversation { items, summary, compacted_at, .. } = self.conversation;
        let earlier = summary.as_deref().filter(|_| *compacted_at > self.turn.0);
        let earlier =
            earlier.and_then(|summary| summary.split_once(TASK_HEADING)).map(|(_, task)| task);
        let asked = items[..self.cut].iter().filter_map(|item| match &item.content {
            Content::User(text, _) if item.turn == self.turn => Some(text.as_str()),
            _ => None,
        });
        earlier.into_iter().chain(asked).collect::<Vec<_>>().join("\n\n")
    }
}

#[cfg(test)]
mod tests;
