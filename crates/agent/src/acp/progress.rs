//! The state of an outside agent's turn, folded from the messages of both sides. It does no I/O.
//!
//! The id of a request names the log entries whose text it carries, as in `session/prompt 7 9`. That is
//! how a later host learns what has been sent.

use std::collections::BTreeSet;

use serde_json::Value;
use wharfd_config::Dialect;
use wharfd_protocol::{StopReason, Usage};

use super::events::{AgentEvent, Failure, PermissionRequest};
use super::messages::{
    AUTHENTICATE, Message, PROMPT, PermissionParams, REQUEST_PERMISSION, STEER, UPDATE, Update,
    is_injected, read_prompt_response, read_update,
};
use crate::json::parse_object;

#[derive(Default)]
pub(super) struct Progress {
    dialect: Dialect,
    /// The prompts and steering requests that have no response yet, by id.
    open: BTreeSet<String>,
    /// The entries whose text the agent has been sent, and has not handed back.
    taken: BTreeSet<u64>,
    /// The entries that it would not take while it worked.
    deferred: BTreeSet<u64>,
    /// The entries that it has been sent since it last did anything, each with whether it was working then.
    unheeded: Vec<(u64, bool)>,
    has_tried_authentication: bool,
    /// The id of the message that its latest text belongs to, if nothing else has come since.
    message_id: Option<Option<String>>,
    pub outcome: Option<Result<StopReason, Failure>>,
    pub usage: Usage,
    pub reported_cost: Option<f64>,
    /// The agent's name for the end of the conversation.
    pub cursor: Option<String>,
}

pub(super) fn request_id(method: &str, entries: &[u64]) -> String {
    entries.iter().fold(method.into(), |id, entry| format!("{id} {entry}"))
}

fn entries_of(id: &str) -> impl Iterator<Item = u64> {
    id.split(' ').filter_map(|word| word.parse().ok())
}

impl Progress {
    pub fn new(dialect: Dialect, reported_cost: Option<f64>) -> Self {
        Self { dialect, reported_cost, ..Self::default() }
    }

    pub fn is_working(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn can_take(&self, entry: u64, can_steer: bool) -> bool {
        let is_ready = match &self.outcome {
            _ if self.is_working() => can_steer && !self.deferred.contains(&entry),
            None | Some(Ok(StopReason::EndTurn | StopReason::Cancelled)) => true,
            Some(_) => false,
        };
        is_ready && !self.taken.contains(&entry)
    }

    pub fn note_sent(&mut self, message: &Message) -> AgentEvent {
        match (message.method.as_deref(), &message.id) {
            (Some(PROMPT | STEER), Some(Value::String(id))) => {
                self.taken.extend(entries_of(id));
                let is_working = self.is_working();
                self.unheeded.extend(entries_of(id).map(|entry| (entry, is_working)));
                self.open.insert(id.clone());
            }
            (Some(AUTHENTICATE), _) => self.has_tried_authentication = true,
            (None, Some(id)) => return AgentEvent::Answered(id.clone()),
            _ => {}
        }
        AgentEvent::Other
    }

    pub fn receive(&mut self, message: Message) -> AgentEvent {
        let event = match (message.method.as_deref(), message.id.clone()) {
            (Some(UPDATE), None) => self.receive_update(read_update(message.params)),
            (Some(REQUEST_PERMISSION), Some(id)) => {
                let PermissionParams { tool_call, options } = parse_object(message.params);
                AgentEvent::PermissionRequest(tool_call.into(), PermissionRequest { id, options })
            }
            (None, Some(Value::String(id))) if self.open.remove(&id) => {
                return self.receive_response(&id, message.into_result());
            }
            _ => AgentEvent::Other,
        };
        // The end of a call is no sign that the agent has read anything: it may have just been denied.
        if matches!(&event, AgentEvent::Text(_) | AgentEvent::PermissionRequest(..))
            || matches!(&event, AgentEvent::ToolCall(call) if !call.has_ended())
        {
            self.unheeded.clear();
            self.cursor = None;
        }
        event
    }

    fn receive_update(&mut self, update: Update) -> AgentEvent {
        match update {
            Update::Text(text, id) => {
                let is_next = self.message_id.replace(id.clone()).is_some_and(|last| last != id);
                return AgentEvent::Text(if is_next { format!("\n\n{text}") } else { text });
            }
            Update::ToolCall(call) => {
                self.message_id = None;
                return AgentEvent::ToolCall(call);
            }
            Update::Cost(total) => {
                // An agent that has been restarted may count from nothing again.
                let before = self.reported_cost.replace(total).filter(|before| *before <= total);
                self.usage.add_cost(total - before.unwrap_or(0.0));
            }
            Update::Cursor(cursor) => self.cursor = Some(cursor),
            Update::Other => {}
        }
        AgentEvent::Other
    }

    fn receive_response(&mut self, id: &str, response: Result<Value, Failure>) -> AgentEvent {
        if id.starts_with(STEER) {
            if !response.is_ok_and(is_injected) {
                entries_of(id).for_each(|entry| _ = self.taken.remove(&entry));
                self.deferred.extend(entries_of(id));
            }
            return AgentEvent::Other;
        }
        let outcome = response.map(read_prompt_response).map(|(stop_reason, usage)| {
            if !(self.dialect.steers_by_prompt && self.is_working()) {
                self.usage += usage;
            }
            stop_reason
        });
        // Some agents give up when a call is denied, and then never read the guidance that came with the denial.
        if outcome.is_ok() && !self.is_working() {
            self.unheeded.retain(|(_, was_working)| *was_working);
            self.hand_back_unheeded();
        }
        (self.outcome, self.message_id) = (Some(outcome), None);
        AgentEvent::PromptEnded
    }

    /// If the agent did nothing for its prompt but ask for authentication, returns that refusal, once.
    pub fn take_refusal(&mut self) -> Option<Failure> {
        if self.is_working() || self.unheeded.is_empty() || self.has_tried_authentication {
            return None;
        }
        let asks =
            |it: &mut Result<_, Failure>| it.as_ref().is_err_and(Failure::requires_authentication);
        let refusal = self.outcome.take_if(asks)?.err();
        self.has_tried_authentication = true;
        self.hand_back_unheeded();
        refusal
    }

    pub fn fail(&mut self, failure: Failure) {
        self.outcome = Some(Err(failure));
    }

    fn hand_back_unheeded(&mut self) {
        self.unheeded.drain(..).for_each(|(entry, _)| _ = self.taken.remove(&entry));
    }
}

#[cfg(test)]
mod tests;
