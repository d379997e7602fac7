//! The shapes of ACP's messages. They are read loosely, since agents differ in what they send.

use std::collections::BTreeMap;

use agent_client_protocol::{Error, ErrorCode};
use serde_json::{Map, Value, json};
use wharfd_store::{ServerAddress, StopReason, Usage};

use super::{Heard, OutsideCall, Stage};
use crate::json::{count, items, text};

pub(super) fn describe((name, server): (&String, &ServerAddress)) -> Value {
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

pub(super) fn read_update(update: &Value) -> Option<Heard> {
    match update["sessionUpdate"].as_str()? {
        "agent_message_chunk" => Some(Heard::Text(update["content"]["text"].as_str()?.into())),
        "tool_call" => {
            let call = read_call(update);
            Some(Heard::Call(OutsideCall { stage: call.stage.or(Some(Stage::Announced)), ..call }))
        }
        "tool_call_update" => Some(Heard::Call(read_call(update))),
        _ => None,
    }
}

pub(super) fn read_call(call: &Value) -> OutsideCall {
    let mut arguments = Map::new();
    arguments.extend(call["title"].as_str().map(|title| ("title".into(), title.into())));
    arguments.extend(call["rawInput"].as_object().cloned().unwrap_or_default());
    let edits = items(&call["content"]).iter().filter(|part| part["type"] == "diff");
    let edits: Vec<_> = edits
        .map(|it| json!({"path": it["path"], "old_text": it["oldText"], "new_text": it["newText"]}))
        .collect();
    if !edits.is_empty() {
        arguments.insert("edits".into(), edits.into());
    }
    let stage = call["status"].as_str().map(|status| match status {
        "pending" => Stage::Announced,
        "completed" | "failed" => Stage::Ended { failed: status == "failed" },
        _ => Stage::Begun,
    });
    let texts: Vec<_> =
        items(&call["content"]).iter().filter_map(|it| it["content"]["text"].as_str()).collect();
    let output = match &call["rawOutput"] {
        _ if !texts.is_empty() => Some(texts.join("\n")),
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        output => Some(output.to_string()),
    };
    let kind = call["kind"].as_str().map(str::to_owned);
    // An extension of Zed's. Codex sends a command's output in no other way.
    let pieces = ["terminal_output_delta", "terminal_output"].map(|it| &call["_meta"][it]["data"]);
    let more_output = pieces.into_iter().find_map(Value::as_str).map(str::to_owned);
    OutsideCall {
        id: text(&call["toolCallId"]).into(),
        kind,
        arguments,
        output,
        more_output,
        stage,
    }
}

pub(super) fn read_end(response: Value) -> (StopReason, Usage) {
    let tokens = |name: &str| count(&response["usage"][name]);
    let cached_input_tokens = tokens("cachedReadTokens");
    let input_tokens = tokens("inputTokens")
        .saturating_add(cached_input_tokens)
        .saturating_add(tokens("cachedWriteTokens"));
    let stop_reason = match response["stopReason"].as_str() {
        Some("cancelled") => StopReason::Cancelled,
        Some("max_tokens") => StopReason::MaxTokens,
        Some("max_turn_requests") => StopReason::MaxSteps,
        Some("refusal") => StopReason::Refusal,
        _ => StopReason::EndTurn,
    };
    (
        stop_reason,
        Usage { input_tokens, output_tokens: tokens("outputTokens"), cached_input_tokens },
    )
}

/// Some agents say so only in words, under another code. Codex says "no rollout found".
pub(super) fn is_not_found(error: &Error) -> bool {
    let words = explain(error.clone()).to_lowercase().replace([' ', '_'], "");
    let is_other = [ErrorCode::METHOD_NOT_FOUND, ErrorCode::AUTH_REQUIRED].contains(&error.code);
    error.code == ErrorCode::RESOURCE_NOT_FOUND
        || (!is_other && ["notfound", "norolloutfound"].iter().any(|it| words.contains(it)))
}

pub(super) fn explain(error: Error) -> String {
    match error.data {
        Some(data) => format!("{} ({data})", error.message),
        None => error.message,
    }
}
