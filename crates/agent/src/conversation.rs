//! The conversation as rebuilt from log entries, and the next thing that its turn must do.
//!
//! Start at [`Conversation::apply`], which takes the entries in order, and at
//! [`Conversation::next_action`]. A turn keeps no other state, so resuming one after a crash needs
//! no special code. `messages.rs` turns the conversation into a model request, and `compaction.rs`
//! decides what a summary replaces when the context is full. Nothing in this module does I/O.

mod compaction;
#[cfg(test)]
mod fixtures;
mod item;
mod messages;
mod omissions;
mod size;
mod system_prompt;
mod transcript;

use wharfd_protocol::{
    Entry, Event, Finish, Part, PromptContext, Reply, StopReason, ToolCall, ToolOutcome, TurnId,
};

pub(crate) use self::compaction::{Compaction, Keep, Summary, SummaryKind, Transcript};
pub use self::item::CallState;
use self::item::{Content, Item};
pub use self::messages::RequestPrefix;
pub(crate) use self::size::{shorten, tokens_to_bytes};
use crate::names::fill_in_calls;

#[derive(Clone, Default)]
pub struct Conversation {
    /// The latest compaction's summary of everything before `items`.
    summary: Option<String>,
    /// The number of that compaction's entry. Token counts and prompt contexts from earlier entries
    /// describe requests from before the compaction, so they are ignored.
    compacted_at: u64,
    /// In the order in which the model reads them, which is not always the order of the log.
    items: Vec<Item>,
    /// The number of the last entry that was applied or skipped.
    last_seq: u64,
    /// The number of the last entry that started or finished a tool call, or asked to approve one.
    advanced_at: u64,
    /// The latest turn that an outside agent ran.
    outside_turn: Option<TurnId>,
    /// The model's context window, in tokens.
    window: u64,
}

/// What a turn must do next.
pub enum NextAction<'a> {
    AskModel,
    /// Continue with this call, the first of the latest reply that has no outcome yet.
    Call(&'a ToolCall, &'a CallState),
    /// End the turn. The latest reply made no calls, and finished in this way.
    End(Finish),
}

impl Conversation {
    /// `window` is the model's context window, in tokens.
    pub fn new(window: u64) -> Self {
        Self { window, ..Self::default() }
    }

    /// The number of the last entry that was applied or skipped.
    pub fn last_seq(&self) -> u64 {
        self.last_seq
    }

    /// The approximate memory that the conversation uses.
    pub fn memory_bytes(&self) -> usize {
        let of_outcome =
            |it: &ToolOutcome| it.text.len() + it.image.as_ref().map_or(0, |it| it.base64.len());
        let of_part = |part: &Part| match part {
            Part::Text { text, .. } => text.len(),
            Part::ToolCall(call) => call.arguments.len(),
            Part::Reasoning { native } => {
                native.values().filter_map(|it| Some(it.as_str()?.len())).sum()
            }
        };
        let of_item = |item: &Item| match &item.content {
            Content::User(text, images) => {
                text.len() + images.iter().map(|it| it.base64.len()).sum::<usize>()
            }
            Content::Notice(text) | Content::Outside(text) => text.len(),
            Content::Stopped(_) => 0,
            Content::Step(reply, calls) => {
                let results = calls.iter().map(|call| of_outcome(call.outcome()));
                let rules = reply.prompt_context.iter().flat_map(|it| {
                    let skills = it.skills.iter().map(|skill| &skill.description);
                    it.rules
                        .iter()
                        .chain(it.subfolder_rules.values())
                        .chain(skills)
                        .map(String::len)
                });
                reply.parts.iter().map(of_part).chain(results).chain(rules).sum()
            }
        };
        let items = self.items.iter().map(|item| size_of::<Item>() + of_item(item));
        items.chain(self.summary.as_ref().map(String::len)).sum()
    }

    /// Marks the entries up to `seq` as read, so that damaged entries are not read again.
    pub fn skip_to(&mut self, seq: u64) {
        self.last_seq = self.last_seq.max(seq);
    }

    /// Whether an entry after `seq` started or finished a tool call, or asked to approve one.
    pub fn call_advanced_after(&self, seq: u64) -> bool {
        self.advanced_at > seq
    }

    /// Applies the next entry of the log. An entry that refers to a missing one is ignored.
    pub fn apply(&mut self, Entry { seq, turn_id, event, .. }: Entry) {
        self.last_seq = seq;
        let Some(turn) = turn_id else { return };
        if let Event::AgentPrompted { .. } = event {
            self.outside_turn = Some(turn);
        }
        if self.outside_turn == Some(turn)
            && let Some(text) = transcript::of_outside_event(&event)
        {
            self.items.push(Item { seq, turn, content: Content::Outside(text) });
        }
        match event {
            Event::Reply { reply, .. } if reply.is_outside() => {}
            Event::ToolFinished { .. } | Event::ApprovalRequested { .. }
                if self.outside_turn == Some(turn) => {}
            Event::TurnStarted { text, images, .. } => {
                self.items.push(Item { seq, turn, content: Content::User(text, images) });
            }
            Event::Steered { text, .. } => {
                self.items.push(Item { seq, turn, content: Content::User(text, Vec::new()) });
            }
            Event::CheckFinished { outcome, .. } => {
                let Some(mut text) = outcome.feedback() else { return };
                self.fit_result(&mut text);
                self.items.push(Item { seq, turn, content: Content::User(text, Vec::new()) });
            }
            Event::Notice { text, .. } => {
                // A notice goes before the user's unanswered text, which the model should read last.
                let unanswered = self.items.iter().rev().take_while(|item| item.is_prompt_of(turn));
                let at = self.items.len() - unanswered.count();
                self.items.insert(at, Item { seq, turn, content: Content::Notice(text) });
            }
            Event::Reply { saw, reply } => {
                // Text that arrived while the model was replying goes after the reply.
                let late = self.items.iter().rev().take_while(|item| item.seq > saw).count();
                let calls = reply.tool_calls().map(|_| CallState::New).collect();
                self.items.insert(
                    self.items.len() - late,
                    Item { seq, turn, content: Content::Step(reply.into(), calls) },
                );
            }
            Event::ApprovalRequested { call_id, approval, .. } => {
                self.advance(&call_id, CallState::AwaitingApproval(approval.approval_id));
            }
            Event::ApprovalDecided { approval_id, allow, reason, .. } => {
                let asked = |state: &CallState| matches!(state, CallState::AwaitingApproval(id) if *id == approval_id);
                if let Some((_, state)) = self.latest_calls().find(|(_, state)| asked(state)) {
                    *state = if allow { CallState::Allowed } else { CallState::denied(reason) };
                }
            }
            Event::ToolStarted { call_id: Some(id), .. } => {
                self.advance(&id, CallState::Started(seq))
            }
            Event::ToolFinished { call_id: Some(id), mut outcome, .. } => {
                self.fit_result(&mut outcome.text);
                self.advance(&id, CallState::Finished(outcome));
            }
            Event::Compacted { summary, keep_from, .. } => self.compact(summary, keep_from),
            Event::TurnEnded { stop_reason, .. } => {
                // `request` adds its own note after a reply that was cut off or declined.
                let last = self.items.last().filter(|item| item.turn == turn).and_then(Item::reply);
                let has_own_note =
                    last.is_some_and(|it| matches!(it.finish, Finish::MaxTokens | Finish::Refusal));
                if stop_reason == StopReason::Cancelled
                    || (stop_reason != StopReason::EndTurn && !has_own_note)
                {
                    self.items.push(Item { seq, turn, content: Content::Stopped(stop_reason) });
                }
            }
            _ => {}
        }
    }

    /// Replaces everything before entry `keep_from` with `summary`.
    pub(crate) fn compact(&mut self, summary: String, keep_from: u64) {
        self.items.retain(|item| item.seq >= keep_from);
        (self.summary, self.compacted_at) = (Some(summary), self.last_seq);
    }

    /// The facts about its session that the model was last given.
    pub fn prompt_context(&self) -> Option<&PromptContext> {
        self.contexts().next_back()
    }

    /// The context to store in the next reply's entry: `current`, unless the model already has it.
    pub fn context_if_changed(&self, current: &PromptContext) -> Option<Box<PromptContext>> {
        (self.prompt_context() != Some(current)).then(|| current.clone().into())
    }

    fn contexts(&self) -> impl DoubleEndedIterator<Item = &PromptContext> {
        self.items.iter().filter_map(|item| self.context_of(item))
    }

    fn context_of<'a>(&self, item: &'a Item) -> Option<&'a PromptContext> {
        item.reply().filter(|_| item.seq > self.compacted_at)?.prompt_context.as_deref()
    }

    /// The turn's latest reply, if only the results of its calls have been added since.
    pub(crate) fn last_step(&self, turn: TurnId) -> Option<&Reply> {
        self.items.last().filter(|item| item.turn == turn && item.seq > self.compacted_at)?.reply()
    }

    /// Whether nothing has been added since the latest compaction.
    pub(crate) fn is_just_compacted(&self) -> bool {
        self.summary.is_some() && self.items.iter().all(|item| item.seq < self.compacted_at)
    }

    pub fn next_action(&self, turn: TurnId) -> NextAction<'_> {
        let Some((at, reply, calls)) = self.latest_step(turn) else { return NextAction::AskModel };
        let mut pairs = reply.tool_calls().zip(calls);
        match pairs.find(|(_, state)| !matches!(state, CallState::Finished(_))) {
            Some((call, state)) => NextAction::Call(call, state),
            None if calls.is_empty() && at + 1 == self.items.len() => NextAction::End(reply.finish),
            None => NextAction::AskModel,
        }
    }

    /// If the latest item is a step with a call that failed: the call, and in how many steps since the user's
    /// last text it has failed in the same way. Of several such calls, this is the most repeated.
    pub fn repeated_failure(&self) -> Option<(&ToolCall, usize)> {
        let since_user =
            || self.items.iter().rev().take_while(|it| !matches!(it.content, Content::User(..)));
        let failures = self.items.last()?.calls().filter(|(_, outcome)| outcome.is_error);
        let counted = failures.map(|(call, outcome)| {
            let is_same = |(other, its): (&ToolCall, &ToolOutcome)| {
                (&other.name, &other.arguments, &its.text)
                    == (&call.name, &call.arguments, &outcome.text)
            };
            (call, since_user().filter(|item| item.calls().any(is_same)).count())
        });
        counted.max_by_key(|(_, count)| *count)
    }

    /// The text of each reply in this turn, the latest first.
    pub fn reply_texts(&self, turn: TurnId) -> impl Iterator<Item = String> {
        let items = self.items.iter().rev().take_while(move |item| item.turn == turn);
        items.filter_map(Item::reply).map(Reply::text)
    }

    /// Gives each call in a new reply a name, and an id that is unique in this conversation.
    pub(crate) fn fill_in_calls(&self, reply: &mut Reply) {
        let calls = self.items.iter().filter_map(Item::reply).flat_map(Reply::tool_calls);
        fill_in_calls(reply, calls.map(|call| call.id.clone()));
    }

    fn latest_step(&self, turn: TurnId) -> Option<(usize, &Reply, &[CallState])> {
        let items = self.items.iter().enumerate().rev();
        items.take_while(|(_, item)| item.turn == turn).find_map(|(at, item)| match &item.content {
            Content::Step(reply, calls) => Some((at, &**reply, calls.as_slice())),
            _ => None,
        })
    }

    fn latest_calls(&mut self) -> impl Iterator<Item = (&ToolCall, &mut CallState)> {
        let step = self.items.iter_mut().rev().find_map(|item| match &mut item.content {
            Content::Step(reply, calls) => Some(reply.tool_calls().zip(calls)),
            _ => None,
        });
        step.into_iter().flatten()
    }

    /// Shortens a tool result if necessary. The results of one step share a third of the context
    /// window, so that the model can always read them before they are summarised.
    fn fit_result(&mut self, result: &mut String) {
        let (mut room, mut unfinished) = (tokens_to_bytes(self.window) / 3, 0);
        for (_, state) in self.latest_calls() {
            match state {
                CallState::Finished(outcome) => room = room.saturating_sub(outcome.text.len()),
                _ => unfinished += 1,
            }
        }
        let share = (room / unfinished.max(1)).max(500);
        if result.len() > share {
            *result = shorten(result, share)
                + "\n[The middle was cut to fit your context. Ask for less at a time.]";
        }
    }

    fn advance(&mut self, call_id: &str, next: CallState) {
        let found = self.latest_calls().find(|(call, _)| call.id == call_id);
        if let Some((_, state)) = found {
            *state = next;
            self.advanced_at = self.last_seq;
        }
    }
}

#[cfg(test)]
mod tests;
