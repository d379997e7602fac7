//! Turns the results of `session_follow` into events to display.

use std::collections::VecDeque;

use serde::Deserialize;
use wharfd_protocol::tools::Followed;
use wharfd_protocol::{
    Approval, Entry, Event, Object, Part, Reply, StopReason, ToolOutcome, TurnId, remark,
};

#[derive(Debug, PartialEq)]
pub enum SessionEvent {
    /// A log entry as the host sent it. The events that describe it come next.
    RawEntry(Object),
    /// A prompt, or text that was steered into a turn.
    Prompt {
        text: String,
        by: String,
        turn: Option<TurnId>,
    },
    /// More of the agent's reply. Text that came as live text is not repeated when it is logged.
    Text(String),
    /// A reply that calls no tool is complete. Any further text belongs to another.
    ReplyEnded,
    /// `by` is set for a direct call.
    ToolCall {
        id: String,
        tool: String,
        arguments: Object,
        by: Option<String>,
    },
    ToolOutcome {
        id: String,
        outcome: ToolOutcome,
    },
    ApprovalRequested {
        call_id: String,
        approval: Approval,
    },
    /// Any pending approval has been decided, or its turn is ending.
    ApprovalCleared,
    /// A description of some other entry, such as a rewind.
    Remark(String),
    TurnEnded {
        stop_reason: StopReason,
        error: Option<String>,
    },
    /// Every entry that existed when following began has been reported.
    CaughtUp,
    /// Holds the error message. Following continues once the host responds.
    HostNotResponding(String),
}

pub(super) struct EventQueue {
    events: VecDeque<SessionEvent>,
    /// The number of the last entry when following began. `None` once `CaughtUp` is queued.
    backlog_end: Option<u64>,
    /// The part of the current reply that has already been queued.
    reply_so_far: String,
}

/// The field that every entry has, including those of types that this build does not know.
#[derive(Default, Deserialize)]
struct AnyEntry {
    seq: u64,
}

impl EventQueue {
    pub fn new(after: u64, entry_count: u64) -> Self {
        let mut queue = Self {
            events: VecDeque::new(),
            backlog_end: Some(entry_count),
            reply_so_far: String::new(),
        };
        queue.advance_to(after);
        queue
    }

    pub fn pop(&mut self) -> Option<SessionEvent> {
        self.events.pop_front()
    }

    pub fn push(&mut self, Followed { entries, text, cursor }: Followed) {
        for raw in entries {
            let AnyEntry { seq } = AnyEntry::deserialize(&raw).unwrap_or_default();
            let entry = Entry::deserialize(&raw);
            self.events.push_back(SessionEvent::RawEntry(raw));
            // A newer host may log entry types that this build cannot parse.
            if let Ok(entry) = entry {
                self.push_entry(entry);
            }
            self.advance_to(seq);
        }
        // The host skips damaged entries, so the cursor may be past the last entry that it sent.
        let cursor_seq = cursor.split('.').next().and_then(|seq| seq.parse().ok());
        self.advance_to(cursor_seq.unwrap_or_default());
        match text {
            Some(live) if live.first => self.push_text(live.text),
            Some(live) => self.push_text(format!("{}{}", self.reply_so_far, live.text)),
            None => {}
        }
    }

    fn advance_to(&mut self, seq: u64) {
        if self.backlog_end.take_if(|end| seq >= *end).is_some() {
            self.events.push_back(SessionEvent::CaughtUp);
        }
    }

    /// Queues the new part of `reply`. If the model has restarted its reply, queues all of it as a
    /// new paragraph.
    fn push_text(&mut self, reply: String) {
        let new = match reply.strip_prefix(&self.reply_so_far) {
            Some(new) => new.to_owned(),
            None => format!("\n\n{reply}"),
        };
        if !new.trim_start_matches("\n\n").is_empty() {
            self.events.push_back(SessionEvent::Text(new));
        }
        self.reply_so_far = reply;
    }

    fn push_reply(&mut self, reply: &Reply) {
        // The parts are joined with no separator, as they are in live text.
        let texts = reply.parts.iter().filter_map(|part| match part {
            Part::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        self.push_text(texts.collect());
        self.reply_so_far.clear();
        self.events.extend(reply.tool_calls().next().is_none().then_some(SessionEvent::ReplyEnded));
        self.events.extend(reply.tool_calls().map(|call| SessionEvent::ToolCall {
            id: call.id.clone(),
            tool: call.name.clone(),
            arguments: call.parse_arguments().unwrap_or_default(),
            by: None,
        }));
    }

    fn push_entry(&mut self, entry: Entry) {
        if matches!(
            entry.event,
            Event::ApprovalDecided { .. } | Event::CancelRequested | Event::TurnEnded { .. }
        ) {
            self.events.push_back(SessionEvent::ApprovalCleared);
        }
        self.events.extend(remark(&entry).map(SessionEvent::Remark));
        let Entry { seq, turn_id: turn, by, event, .. } = entry;
        let event = match event {
            Event::TurnStarted { text, .. } | Event::Steered { text, .. } => {
                SessionEvent::Prompt { text, by: by.unwrap_or_default(), turn }
            }
            Event::Reply { reply, .. } => return self.push_reply(&reply),
            // A direct call has no call id, so its entry's number serves as one.
            Event::ToolStarted { tool, call_id: None, arguments, .. } => {
                let arguments = serde_json::from_value(arguments).unwrap_or_default();
                SessionEvent::ToolCall { id: seq.to_string(), tool, arguments, by }
            }
            Event::ToolFinished { call_id, started, outcome, .. } => {
                let id = call_id.unwrap_or_else(|| started.unwrap_or(seq).to_string());
                SessionEvent::ToolOutcome { id, outcome }
            }
            Event::ApprovalRequested { call_id, approval, .. } => {
                SessionEvent::ApprovalRequested { call_id, approval }
            }
            Event::TurnEnded { stop_reason, error, .. } => {
                self.reply_so_far.clear();
                SessionEvent::TurnEnded { stop_reason, error }
            }
            _ => return,
        };
        self.events.push_back(event);
    }
}
