//! The conversation, rebuilt from log entries, and the next thing that its turn must do.
//!
//! A turn keeps no other state, so one that is resumed after a crash is no special case.

mod messages;
mod omissions;

use std::collections::HashSet;
use std::sync::LazyLock;

use wharfd_store::{
    ApprovalId, Entry, Event, Finish, Part, PromptContext, Reply, StopReason, ToolCall,
    ToolOutcome, TurnId,
};

pub use self::messages::Preamble;
pub(crate) use self::messages::stop_note;
use crate::size;

#[derive(Clone, Default)]
pub struct Conversation {
    /// What the latest compaction made of everything before `items`.
    pub(crate) summary: Option<String>,
    /// The number of that compaction's entry. Token counts and briefings from before it are of
    /// another context.
    pub(crate) compacted_at: u64,
    pub(crate) items: Vec<Item>,
    /// The last entry that was applied.
    pub(crate) seen: u64,
    /// The last entry that moved a tool call on.
    advanced_at: u64,
    /// The model's context, in tokens.
    window: u64,
}

#[derive(Clone)]
pub(crate) struct Item {
    pub seq: u64,
    pub turn: TurnId,
    pub said: Said,
}

#[derive(Clone)]
pub(crate) enum Said {
    User(String),
    Notice(String),
    /// The turn ended before the model was done.
    Stopped(StopReason),
    /// A reply, and how far each of its calls has come.
    Step(Box<Reply>, Vec<CallState>),
}

#[derive(Debug, Clone)]
pub enum CallState {
    New,
    Asked(ApprovalId),
    Allowed,
    Denied,
    /// Its intent is logged, as this entry, and no outcome is.
    Started(u64),
    Finished(ToolOutcome),
}

pub enum Next<'a> {
    AskModel,
    Call(&'a ToolCall, &'a CallState),
    End(Finish),
}

impl Item {
    pub fn is_prompt_of(&self, turn: TurnId) -> bool {
        self.turn == turn && matches!(self.said, Said::User(_))
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        if let Said::Stopped(reason) = self.said { Some(reason) } else { None }
    }

    /// Each call in it, with what the model is told of its outcome.
    pub fn calls(&self) -> impl Iterator<Item = (&ToolCall, &ToolOutcome)> {
        let step =
            if let Said::Step(reply, calls) = &self.said { Some((reply, calls)) } else { None };
        let pairs = step.into_iter().flat_map(|(reply, calls)| reply.tool_calls().zip(calls));
        pairs.map(|(call, state)| (call, state.outcome()))
    }

    pub fn reply(&self) -> Option<&Reply> {
        if let Said::Step(reply, _) = &self.said { Some(reply) } else { None }
    }
}

impl CallState {
    /// What the model is told of the call, also if it has no outcome on record.
    pub fn outcome(&self) -> &ToolOutcome {
        fn failure(text: &str) -> ToolOutcome {
            ToolOutcome { text: text.into(), is_error: true, ..ToolOutcome::default() }
        }
        static NOT_RUN: LazyLock<ToolOutcome> =
            LazyLock::new(|| failure("Not run: the turn was stopped before this call."));
        static DENIED: LazyLock<ToolOutcome> = LazyLock::new(|| {
            failure(
                "Denied: the user did not allow this call. Do not try it again in another form.",
            )
        });
        static UNKNOWN: LazyLock<ToolOutcome> = LazyLock::new(|| {
            failure(
                "Outcome unknown: the host was interrupted while this call ran. It may have taken \
                 effect in whole or in part, and was not run again. Check before you repeat it.",
            )
        });
        match self {
            Self::New | Self::Asked(_) | Self::Allowed => &NOT_RUN,
            Self::Denied => &DENIED,
            Self::Started(_) => &UNKNOWN,
            Self::Finished(outcome) => outcome,
        }
    }
}

impl Conversation {
    pub fn new(window: u64) -> Self {
        Self { window, ..Self::default() }
    }

    pub fn seen(&self) -> u64 {
        self.seen
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let of_outcome =
            |it: &ToolOutcome| it.text.len() + it.image.as_ref().map_or(0, |it| it.base64.len());
        let of_part = |part: &Part| match part {
            Part::Text { text, .. } => text.len(),
            Part::ToolCall(call) => call.arguments.len(),
            Part::Reasoning { native } => {
                native.values().filter_map(|it| Some(it.as_str()?.len())).sum()
            }
        };
        let of_item = |item: &Item| match &item.said {
            Said::User(text) | Said::Notice(text) => text.len(),
            Said::Stopped(_) => 0,
            Said::Step(reply, calls) => {
                let results = calls.iter().map(|call| of_outcome(call.outcome()));
                let rules = reply.briefing.iter().filter_map(|it| Some(it.rules.as_ref()?.len()));
                reply.parts.iter().map(of_part).chain(results).chain(rules).sum()
            }
        };
        let items = self.items.iter().map(|item| size_of::<Item>() + of_item(item));
        items.chain(self.summary.as_ref().map(String::len)).sum()
    }

    /// Counts the entries up to `seq` as seen, also if they are damaged.
    pub fn pass(&mut self, seq: u64) {
        self.seen = self.seen.max(seq);
    }

    /// Whether an entry after `seq` has moved a tool call on.
    pub fn advanced_after(&self, seq: u64) -> bool {
        self.advanced_at > seq
    }

    pub fn apply(&mut self, Entry { seq, turn_id, event, .. }: Entry) {
        self.seen = seq;
        let Some(turn) = turn_id else { return };
        match event {
            Event::TurnStarted { text, .. } | Event::Steered { text } => {
                self.items.push(Item { seq, turn, said: Said::User(text) });
            }
            Event::Notice { text, .. } => {
                // Before the words that the model has yet to answer, which it should read last.
                let unanswered = self.items.iter().rev().take_while(|item| item.is_prompt_of(turn));
                let at = self.items.len() - unanswered.count();
                self.items.insert(at, Item { seq, turn, said: Said::Notice(text) });
            }
            Event::Reply { saw, reply } => {
                // What came while the model was answering goes after the answer.
                let late = self.items.iter().rev().take_while(|item| item.seq > saw).count();
                let calls = reply.tool_calls().map(|_| CallState::New).collect();
                self.items.insert(
                    self.items.len() - late,
                    Item { seq, turn, said: Said::Step(reply.into(), calls) },
                );
            }
            Event::ApprovalRequested { call_id, approval } => {
                self.advance(&call_id, CallState::Asked(approval.approval_id));
            }
            Event::ApprovalDecided { approval_id, allow, .. } => {
                let asked =
                    |state: &CallState| matches!(state, CallState::Asked(id) if *id == approval_id);
                if let Some((_, state)) = self.latest_calls().find(|(_, state)| asked(state)) {
                    *state = if allow { CallState::Allowed } else { CallState::Denied };
                }
            }
            Event::ToolStarted { call_id: Some(id), .. } => {
                self.advance(&id, CallState::Started(seq))
            }
            Event::ToolFinished { call_id: Some(id), mut outcome, .. } => {
                self.fit(&mut outcome.text);
                self.advance(&id, CallState::Finished(outcome));
            }
            Event::Compacted { summary, keep_from, .. } => self.compact(summary, keep_from),
            Event::TurnEnded { stop_reason, .. } => {
                // A reply that was cut off or declined has a note of its own.
                let last = self.items.last().filter(|item| item.turn == turn).and_then(Item::reply);
                let is_told =
                    last.is_some_and(|it| matches!(it.finish, Finish::MaxTokens | Finish::Refusal));
                if stop_reason == StopReason::Cancelled
                    || (stop_reason != StopReason::EndTurn && !is_told)
                {
                    self.items.push(Item { seq, turn, said: Said::Stopped(stop_reason) });
                }
            }
            _ => {}
        }
    }

    /// Puts `summary` in the place of everything before the entry numbered `keep_from`.
    pub(crate) fn compact(&mut self, summary: String, keep_from: u64) {
        self.items.retain(|item| item.seq >= keep_from);
        (self.summary, self.compacted_at) = (Some(summary), self.seen);
    }

    /// What the model was last told about its session.
    pub fn briefing(&self) -> Option<&PromptContext> {
        self.briefings().next_back()
    }

    /// `now`, for the next reply's entry to keep, unless the model has been told it already.
    pub fn news(&self, now: &PromptContext) -> Option<Box<PromptContext>> {
        (self.briefing() != Some(now)).then(|| now.clone().into())
    }

    fn briefings(&self) -> impl DoubleEndedIterator<Item = &PromptContext> {
        self.items.iter().filter_map(|item| self.briefing_of(item))
    }

    fn briefing_of<'a>(&self, item: &'a Item) -> Option<&'a PromptContext> {
        item.reply().filter(|_| item.seq > self.compacted_at)?.briefing.as_deref()
    }

    /// The turn's latest reply, if nothing but its results has come since.
    pub(crate) fn last_step(&self, turn: TurnId) -> Option<&Reply> {
        self.items.last().filter(|item| item.turn == turn && item.seq > self.compacted_at)?.reply()
    }

    pub(crate) fn is_just_compacted(&self) -> bool {
        self.summary.is_some() && self.items.iter().all(|item| item.seq < self.compacted_at)
    }

    pub fn next(&self, turn: TurnId) -> Next<'_> {
        let Some((at, reply, calls)) = self.latest_step(turn) else { return Next::AskModel };
        let mut pairs = reply.tool_calls().zip(calls);
        match pairs.find(|(_, state)| !matches!(state, CallState::Finished(_))) {
            Some((call, state)) => Next::Call(call, state),
            None if calls.is_empty() && at + 1 == self.items.len() => Next::End(reply.finish),
            None => Next::AskModel,
        }
    }

    /// What the model said in each step of this turn, the latest first.
    pub fn said(&self, turn: TurnId) -> impl Iterator<Item = String> {
        let items = self.items.iter().rev().take_while(move |item| item.turn == turn);
        items.filter_map(Item::reply).map(Reply::text)
    }

    /// Gives a new id to each call whose own is missing or taken, as results are matched by id.
    pub(crate) fn name_calls(&self, reply: &mut Reply) {
        let calls = self.items.iter().filter_map(Item::reply).flat_map(Reply::tool_calls);
        let mut taken: HashSet<_> =
            calls.map(|call| call.id.clone()).chain([String::new()]).collect();
        for part in &mut reply.parts {
            let Part::ToolCall(call) = part else { continue };
            while !taken.insert(call.id.clone()) {
                // Nine letters and digits is the one shape that every provider takes.
                call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
            }
            if call.name.is_empty() {
                call.name = "unnamed".into();
            }
        }
    }

    fn latest_step(&self, turn: TurnId) -> Option<(usize, &Reply, &[CallState])> {
        let items = self.items.iter().enumerate().rev();
        items.take_while(|(_, item)| item.turn == turn).find_map(|(at, item)| match &item.said {
            Said::Step(reply, calls) => Some((at, &**reply, calls.as_slice())),
            _ => None,
        })
    }

    fn latest_calls(&mut self) -> impl Iterator<Item = (&ToolCall, &mut CallState)> {
        let step = self.items.iter_mut().rev().find_map(|item| match &mut item.said {
            Said::Step(reply, calls) => Some(reply.tool_calls().zip(calls)),
            _ => None,
        });
        step.into_iter().flatten()
    }

    /// A step's results share a third of the context, so that the model can always read them
    /// before they are summarised.
    fn fit(&mut self, result: &mut String) {
        let (mut room, mut open) = (size::bytes(self.window) / 3, 0);
        for (_, state) in self.latest_calls() {
            match state {
                CallState::Finished(outcome) => room = room.saturating_sub(outcome.text.len()),
                _ => open += 1,
            }
        }
        let share = (room / open.max(1)).max(500);
        if result.len() > share {
            *result = size::shorten(result, share)
                + "\n[The middle was cut to fit your context. Ask for less at a time.]";
        }
    }

    fn advance(&mut self, call_id: &str, next: CallState) {
        let found = self.latest_calls().find(|(call, _)| call.id == call_id);
        if let Some((_, state)) = found {
            *state = next;
            self.advanced_at = self.seen;
        }
    }
}
