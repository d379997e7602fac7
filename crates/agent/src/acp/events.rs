//! What an outside agent reports during a prompt, in Wharf's own types.

use std::sync::{Mutex, PoisonError};

use agent_client_protocol::Responder;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wharfd_protocol::{StopReason, Usage};

use crate::json::field;

pub enum AgentEvent {
    /// The next piece of the agent's reply.
    Text(String),
    ToolCall(ToolCallUpdate),
    /// The agent waits for permission to make this call.
    PermissionRequest(ToolCallUpdate, Box<PermissionRequest>),
    /// The last event of a prompt.
    Ended(Result<(StopReason, Usage), String>),
}

/// A new tool call, or a change to one. A field that is not set keeps its earlier value.
pub struct ToolCallUpdate {
    pub id: String,
    /// Such as `read`, `edit` or `execute`.
    pub kind: Option<String>,
    pub arguments: Map<String, Value>,
    /// All of the call's output so far.
    pub output: Option<String>,
    /// The next piece of a command's output, from an agent that sends it in pieces.
    pub more_output: Option<String>,
    pub status: Option<CallStatus>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallStatus {
    Pending,
    Running,
    Ended { failed: bool },
}

/// An agent's request for permission, which has not been answered yet.
pub struct PermissionRequest {
    options: Vec<PermissionOption>,
    /// The mutex is never locked. It only makes the responder `Sync`, which a turn needs in order to
    /// keep open requests across an `await`.
    responder: Mutex<Responder<Value>>,
}

/// One of the answers that the agent offers.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PermissionOption {
    option_id: Value,
    #[serde(deserialize_with = "field::value")]
    kind: String,
}

impl PermissionRequest {
    pub(super) fn new(options: Vec<PermissionOption>, responder: Responder<Value>) -> Self {
        Self { options, responder: responder.into() }
    }

    /// Allows or denies the call. `None` cancels the request.
    pub fn answer(self, allow: Option<bool>) {
        let outcome = match allow.and_then(|allow| choose(&self.options, allow)) {
            Some(option) => json!({"outcome": "selected", "optionId": option.option_id}),
            None => json!({"outcome": "cancelled"}),
        };
        let responder = self.responder.into_inner().unwrap_or_else(PoisonError::into_inner);
        let _ = responder.respond(json!({"outcome": outcome}));
    }
}

/// Prefers the option that applies only once, because Wharf itself remembers lasting decisions.
fn choose(options: &[PermissionOption], allow: bool) -> Option<&PermissionOption> {
    let kinds =
        if allow { ["allow_once", "allow_always"] } else { ["reject_once", "reject_always"] };
    kinds.iter().find_map(|kind| options.iter().find(|option| option.kind == *kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_prefers_the_option_that_applies_once() {
        for (kinds, allow, expected) in [
            (["allow_always", "allow_once"], true, Some("allow_once")),
            (["reject_always", "reject_once"], false, Some("reject_once")),
            (["reject_once", "allow_always"], true, Some("allow_always")),
            (["allow_once", "allow_always"], false, None),
        ] {
            let options =
                kinds.map(|kind| PermissionOption { kind: kind.into(), ..<_>::default() });
            assert_eq!(choose(&options, allow).map(|it| &*it.kind), expected, "{kinds:?}");
        }
    }
}
