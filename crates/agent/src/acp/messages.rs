//! The formats of ACP's messages.
//!
//! Agents differ in what they send, so messages are read with these lenient structs and not with
//! the ACP library's types. A field of the wrong type is treated as missing.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use wharfd_protocol::tools::ServerAddress;
use wharfd_protocol::{Image, StopReason, Usage};

use super::events::{CallStatus, Failure, PermissionOption, ToolCallUpdate};
use crate::json::{field, parse_object};

pub(super) const AUTHENTICATE: &str = "authenticate";
pub(super) const PROMPT: &str = "session/prompt";
pub(super) const REQUEST_PERMISSION: &str = "session/request_permission";
pub(super) const UPDATE: &str = "session/update";
/// An extension that the adapters of Claude Code and Codex have.
pub(super) const STEER: &str = "_session/steering";

/// A request, a notification or a response.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Message {
    pub id: Option<Value>,
    #[serde(deserialize_with = "field::value")]
    pub method: Option<String>,
    pub params: Value,
    result: Value,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorFields {
    #[serde(deserialize_with = "field::value")]
    code: i64,
    #[serde(deserialize_with = "field::value")]
    message: String,
    data: Option<Value>,
}

impl Message {
    pub fn answers(&self, id: &Value) -> bool {
        self.method.is_none() && self.id.as_ref() == Some(id)
    }

    pub fn into_result(self) -> Result<Value, Failure> {
        let Some(ErrorFields { code, mut message, data }) = self.error.map(parse_object) else {
            return Ok(self.result);
        };
        message.extend(data.map(|data| format!(" ({data})")));
        Err(Failure { code, ..Failure::new(message) })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NewSessionResponse {
    #[serde(deserialize_with = "field::value")]
    pub session_id: Option<String>,
}

/// The parameters of `session/request_permission`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PermissionParams {
    #[serde(deserialize_with = "field::object")]
    pub tool_call: ToolCallFields,
    #[serde(deserialize_with = "field::objects")]
    pub options: Vec<PermissionOption>,
}

/// The parameters of `session/update`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct UpdateParams {
    #[serde(deserialize_with = "field::object")]
    update: SessionUpdate,
}

#[derive(Default, Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum SessionUpdate {
    AgentMessageChunk {
        #[serde(deserialize_with = "field::object")]
        content: TextBlock,
        #[serde(default, deserialize_with = "field::value")]
        message_id: Option<String>,
    },
    UsageUpdate {
        cost: Cost,
    },
    CursorUpdate {
        cursor_id: String,
    },
    ToolCall(ToolCallFields),
    ToolCallUpdate(ToolCallFields),
    #[default]
    #[serde(other)]
    Other,
}

/// The cost of the whole conversation.
#[derive(Deserialize)]
struct Cost {
    amount: f64,
}

/// What Wharf uses of a `session/update`.
pub(super) enum Update {
    /// A piece of text, and the id of its message.
    Text(String, Option<String>),
    ToolCall(ToolCallUpdate),
    Cost(f64),
    Cursor(String),
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TextBlock {
    #[serde(deserialize_with = "field::value")]
    text: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ToolCallFields {
    #[serde(deserialize_with = "field::value")]
    tool_call_id: String,
    #[serde(deserialize_with = "field::value")]
    title: Option<String>,
    #[serde(deserialize_with = "field::value")]
    kind: Option<String>,
    #[serde(deserialize_with = "field::value")]
    status: Option<String>,
    #[serde(deserialize_with = "field::value")]
    raw_input: Map<String, Value>,
    raw_output: Value,
    #[serde(deserialize_with = "field::objects")]
    content: Vec<ToolCallContent>,
    #[serde(rename = "_meta", deserialize_with = "field::object")]
    meta: ToolCallMeta,
}

/// A block of output, or a diff of one file.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolCallContent {
    #[serde(rename = "type", deserialize_with = "field::value")]
    kind: String,
    #[serde(deserialize_with = "field::object")]
    content: TextBlock,
    path: Value,
    old_text: Value,
    new_text: Value,
}

/// Zed's extension to ACP. It is the only way in which Codex sends a command's output.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolCallMeta {
    #[serde(deserialize_with = "field::object")]
    terminal_output_delta: TerminalOutput,
    #[serde(deserialize_with = "field::object")]
    terminal_output: TerminalOutput,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TerminalOutput {
    #[serde(deserialize_with = "field::value")]
    data: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PromptResponse {
    #[serde(deserialize_with = "field::value")]
    stop_reason: String,
    #[serde(deserialize_with = "field::object")]
    usage: TokenCounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TokenCounts {
    #[serde(deserialize_with = "field::value")]
    input_tokens: u64,
    #[serde(deserialize_with = "field::value")]
    output_tokens: u64,
    #[serde(deserialize_with = "field::value")]
    cached_read_tokens: u64,
    #[serde(deserialize_with = "field::value")]
    cached_write_tokens: u64,
}

/// An element of `mcpServers` in a request to open a session.
pub(super) fn server_config((name, server): (&String, &ServerAddress)) -> Value {
    let pairs = |pairs: &BTreeMap<_, _>| -> Value {
        pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
    };
    match &server.url {
        Some(url) => {
            json!({"type": "http", "name": name, "url": url, "headers": pairs(&server.headers)})
        }
        None => {
            json!({"name": name, "command": server.command, "args": server.args, "env": pairs(&server.env)})
        }
    }
}

pub(super) fn content_blocks(text: &str, images: &[Image]) -> Value {
    let images = images
        .iter()
        .map(|it| json!({"type": "image", "mimeType": it.mime_type, "data": it.base64}));
    [json!({"type": "text", "text": text})].into_iter().chain(images).collect()
}

pub(super) fn read_update(params: Value) -> Update {
    match parse_object::<UpdateParams>(params).update {
        SessionUpdate::AgentMessageChunk {
            content: TextBlock { text: Some(text) },
            message_id,
        } => Update::Text(text, message_id),
        SessionUpdate::ToolCall(fields) => {
            let mut call = ToolCallUpdate::from(fields);
            call.status.get_or_insert(CallStatus::Pending);
            Update::ToolCall(call)
        }
        SessionUpdate::ToolCallUpdate(fields) => Update::ToolCall(fields.into()),
        SessionUpdate::UsageUpdate { cost } if cost.amount >= 0.0 => Update::Cost(cost.amount),
        SessionUpdate::CursorUpdate { cursor_id } => Update::Cursor(cursor_id),
        _ => Update::Other,
    }
}

/// Whether a response to [`STEER`] says that the agent has taken the text.
pub(super) fn is_injected(response: Value) -> bool {
    #[derive(Default, Deserialize)]
    struct Steered {
        outcome: String,
    }
    parse_object::<Steered>(response).outcome == "injected"
}

impl From<ToolCallFields> for ToolCallUpdate {
    fn from(call: ToolCallFields) -> Self {
        let mut arguments = Map::from_iter(call.title.map(|title| ("title".into(), title.into())));
        arguments.extend(call.raw_input);
        let diffs = call.content.iter().filter(|part| part.kind == "diff");
        let edits: Vec<_> = diffs
            .map(|it| json!({"path": it.path, "old_text": it.old_text, "new_text": it.new_text}))
            .collect();
        if !edits.is_empty() {
            arguments.insert("edits".into(), edits.into());
        }
        let status = call.status.as_deref().map(|status| match status {
            "pending" => CallStatus::Pending,
            "completed" | "failed" => CallStatus::Ended { failed: status == "failed" },
            _ => CallStatus::Running,
        });
        let texts: Vec<_> = call.content.into_iter().filter_map(|it| it.content.text).collect();
        let output = match call.raw_output {
            _ if !texts.is_empty() => Some(texts.join("\n")),
            Value::Null => None,
            Value::String(text) => Some(text),
            output => Some(output.to_string()),
        };
        let more_output = call.meta.terminal_output_delta.data.or(call.meta.terminal_output.data);
        Self { id: call.tool_call_id, kind: call.kind, arguments, output, more_output, status }
    }
}

pub(super) fn read_prompt_response(response: Value) -> (StopReason, Usage) {
    let PromptResponse { stop_reason, usage } = parse_object(response);
    let stop_reason = match stop_reason.as_str() {
        "cancelled" => StopReason::Cancelled,
        "max_tokens" => StopReason::MaxTokens,
        "max_turn_requests" => StopReason::MaxSteps,
        "refusal" => StopReason::Refusal,
        _ => StopReason::EndTurn,
    };
    let cached = usage.cached_read_tokens.saturating_add(usage.cached_write_tokens);
    let usage = Usage {
        input_tokens: usage.input_tokens.saturating_add(cached),
        output_tokens: usage.output_tokens,
        cached_input_tokens: usage.cached_read_tokens,
        cost: None,
    };
    (stop_reason, usage)
}

#[cfg(test)]
mod tests;
