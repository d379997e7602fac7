//! What an outside agent reports during a prompt, in Wharf's own types.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::json::field;

const AUTH_REQUIRED: i64 = -32000;
const RESOURCE_NOT_FOUND: i64 = -32002;
pub(super) const METHOD_NOT_FOUND: i64 = -32601;
/// What agents say about a key or a login that has stopped working, under any error code.
const BAD_CREDENTIALS: [&str; 8] = [
    "401",
    "unauthorized",
    "authenticat",
    "/login",
    "log in",
    "sign in",
    "refresh token",
    "api key",
];

pub enum AgentEvent {
    /// The next piece of the agent's reply.
    Text(String),
    ToolCall(ToolCallUpdate),
    /// The agent waits for permission to make this call.
    PermissionRequest(ToolCallUpdate, PermissionRequest),
    /// An earlier host has answered the request with this id.
    Answered(Value),
    PromptEnded,
    Exited,
    /// The connection is gone, but the agent may not be.
    Lost,
    Other,
}

/// Why the agent did not do what it was asked.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Failure {
    pub message: String,
    pub(super) code: i64,
    /// If authentication failed, the ids of the methods that the agent offers.
    pub auth_methods: Vec<String>,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn requires_authentication(&self) -> bool {
        self.code == AUTH_REQUIRED
    }

    pub fn may_need_credentials(&self) -> bool {
        let text = self.message.to_lowercase();
        self.requires_authentication() || BAD_CREDENTIALS.iter().any(|it| text.contains(it))
    }

    /// Whether the agent does not have the conversation. Some agents use another error code, and say so
    /// only in the message.
    pub(super) fn is_not_found(&self) -> bool {
        let text = self.message.to_lowercase().replace([' ', '_'], "");
        let phrases = [
            "notfound",
            "norolloutfound",
            "noprevioussessions",
            "invalidsessionidentifier",
            r#""service":"session""#,
        ];
        self.code == RESOURCE_NOT_FOUND
            || (![METHOD_NOT_FOUND, AUTH_REQUIRED].contains(&self.code)
                && phrases.iter().any(|it| text.contains(it)))
    }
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

impl ToolCallUpdate {
    pub fn has_ended(&self) -> bool {
        matches!(self.status, Some(CallStatus::Ended { .. }))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallStatus {
    Pending,
    Running,
    Ended { failed: bool },
}

/// An agent's request for permission, which has not been answered yet.
pub struct PermissionRequest {
    pub id: Value,
    pub(super) options: Vec<PermissionOption>,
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
    pub(super) fn response(&self, allow: Option<bool>) -> Value {
        let outcome = match allow.and_then(|allow| choose(&self.options, allow)) {
            Some(option) => json!({"outcome": "selected", "optionId": option.option_id}),
            None => json!({"outcome": "cancelled"}),
        };
        json!({"id": self.id, "result": {"outcome": outcome}})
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
