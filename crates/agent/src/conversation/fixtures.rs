//! Building a conversation from log entries, for the unit tests.

use std::sync::LazyLock;

use serde_json::json;
use wharfd_config::Provider;
use wharfd_protocol::{
    Approval, ApprovalId, Entry, Event, PromptContext, Reply, StopReason, ToolOutcome, TurnId,
    Usage,
};

use super::{Conversation, RequestPrefix};
use crate::fixtures::{call, outcome, reply, said};
use crate::providers::Message;

/// The provider of the replies that [`Log::say`] and [`Log::call`] add.
pub const PROVIDER: Provider = Provider::Openai;

/// A log, and the conversation that it gives. Each builder method appends one entry.
#[derive(Clone)]
pub struct Log {
    pub entries: Vec<Entry>,
    pub conversation: Conversation,
    /// The latest turn.
    pub turn: TurnId,
}

pub fn prefix() -> RequestPrefix<'static> {
    static CONTEXT: LazyLock<PromptContext> = LazyLock::new(PromptContext::default);
    RequestPrefix { context: &CONTEXT, instructions: None, tools: &[] }
}

/// A log whose first turn has started with `prompt`.
pub fn log(prompt: &str) -> Log {
    Log::new(100_000).prompt(prompt)
}

impl Log {
    pub fn new(window: u64) -> Self {
        Self { entries: Vec::new(), conversation: Conversation::new(window), turn: TurnId(0) }
    }

    pub fn last_seq(&self) -> u64 {
        self.entries.len() as u64
    }

    pub fn append(mut self, event: Event) -> Self {
        let (seq, at) = (self.last_seq() + 1, jiff::Timestamp::UNIX_EPOCH);
        let entry = Entry { seq, at, turn_id: Some(self.turn), by: None, event };
        self.conversation.apply(entry.clone());
        self.entries.push(entry);
        self
    }

    pub fn prompt(mut self, text: &str) -> Self {
        self.turn = TurnId(self.last_seq() + 1);
        self.append(Event::TurnStarted {
            until_check: false,
            notify: Default::default(),
            images: Vec::new(),
            text: text.into(),
            role: None,
            idempotency: None,
        })
    }

    pub fn steer(self, text: &str) -> Self {
        self.append(Event::Steered { text: text.into(), idempotency: None })
    }

    pub fn notice(self, text: &str) -> Self {
        self.append(Event::Notice { text: text.into(), through: 0 })
    }

    /// Adds a reply to a request that held every entry so far.
    pub fn reply(self, reply: Reply) -> Self {
        let saw = self.last_seq();
        self.append(Event::Reply { saw, reply })
    }

    pub fn say(self, text: &str) -> Self {
        self.reply(reply(PROVIDER, [said(text)]))
    }

    /// Adds a reply that calls the tool `read` once for each id.
    pub fn call(self, ids: &[&str]) -> Self {
        self.reply(reply(PROVIDER, Vec::from_iter(ids.iter().map(|id| call(id, "read", "{}")))))
    }

    /// Asks for approval. The approval's id is the number of this entry.
    pub fn ask(self, id: &str) -> Self {
        let approval_id = ApprovalId(self.last_seq() + 1);
        let approval = Approval { approval_id, tool: "read".into(), arguments: <_>::default() };
        self.append(Event::ApprovalRequested { tape_line: None, call_id: id.into(), approval })
    }

    pub fn decide(self, approval: u64, allow: bool) -> Self {
        let approval_id = ApprovalId(approval);
        self.append(Event::ApprovalDecided { reason: None, approval_id, allow, remember: false })
    }

    pub fn start(self, id: &str) -> Self {
        let (tool, call_id) = ("read".into(), Some(id.into()));
        self.append(Event::ToolStarted { tool, call_id, arguments: json!({}), idempotency: None })
    }

    pub fn finish(self, id: &str, result: &str) -> Self {
        self.finish_with(id, outcome(result))
    }

    pub fn finish_with(self, id: &str, outcome: ToolOutcome) -> Self {
        let (tool, call_id) = ("read".into(), Some(id.into()));
        self.append(Event::ToolFinished { tool, call_id, started: None, outcome })
    }

    pub fn compact(self, summary: &str, keep_from: u64) -> Self {
        self.append(Event::Compacted { summary: summary.into(), keep_from, usage: <_>::default() })
    }

    pub fn end(self, stop_reason: StopReason) -> Self {
        let (final_text, usage) = (String::new(), Usage::default());
        self.append(Event::TurnEnded { stop_reason, final_text, usage, error: None })
    }
}

/// The messages of the next request, one line for each user message, reply and tool result.
pub fn dialogue(conversation: &Conversation, prefix: RequestPrefix) -> Vec<String> {
    let mut lines = Vec::new();
    for message in conversation.request(prefix).messages {
        match message {
            Message::User(text, _) => lines.push(format!("user: {text}")),
            Message::Step { reply, results } => {
                lines.push(format!("agent: {}", reply.text()).trim_end().into());
                lines.extend(results.iter().map(|(call, it)| format!("{}: {}", call.id, it.text)));
            }
        }
    }
    lines
}
