//! OpenAI chat completions, as OpenAI and the many servers that imitate it speak them.

mod stream;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use wharfd_store::{Part, Reply};

pub(super) use self::stream::Stream;
use super::{call_id, data_url, extend, sound_arguments, sound_name, with_lists};
use crate::json::{items, text};
use crate::request::{Message, Request};
use crate::{Model, is_openai};

/// Fields that a request can do without, each with words that show that a server rejects it.
pub(super) const OPTIONAL_FIELDS: &[(&str, &str)] = &[
    ("stream_options", "stream_options"),
    ("max_tokens", "use max_completion_tokens"),
    ("max_tokens", "max_tokens is not supported"),
];

pub(super) fn body(model: &Model, request: &Request, omitted: &BTreeSet<&str>) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    for message in &request.messages {
        let (reply, results) = match message {
            Message::User(content) => {
                add_user(&mut messages, json!(content));
                continue;
            }
            Message::Step { reply, results } => (reply, results),
        };
        let own = model.wrote(reply);
        messages.push(assistant(reply, own));
        messages.extend(results.iter().map(|(call, outcome)| {
            json!({"role": "tool", "tool_call_id": call_id(call, own), "content": outcome.text})
        }));
        // A tool message cannot hold an image, and nothing may come between the tool messages.
        let images = results.iter().filter_map(|(_, outcome)| outcome.image.as_ref());
        let mut content: Vec<_> = images
            .map(|image| json!({"type": "image_url", "image_url": {"url": data_url(image)}}))
            .collect();
        if !content.is_empty() {
            content.insert(0, json!({"type": "text", "text": "The images that you read:"}));
            add_user(&mut messages, content.into());
        }
    }
    // Once DeepSeek has sent this field, it wants it back in every later message of the assistant.
    let first = messages.iter().position(|message| message.get("reasoning_content").is_some());
    for message in messages.iter_mut().skip(first.unwrap_or(usize::MAX)) {
        if message["role"] == "assistant" && message.get("reasoning_content").is_none() {
            message["reasoning_content"] = "".into();
        }
    }
    let tools = request.tools.iter().map(|tool| {
        json!({"type": "function", "function": {
            "name": tool.name, "description": tool.description, "parameters": tool.schema,
        }})
    });
    let mut settings =
        json!({"model": model.id, "stream": true, "stream_options": {"include_usage": true}});
    // Many servers ignore the newer name in silence. Those that need it reject the older one.
    let names = ["max_tokens", "max_completion_tokens"];
    if !names.iter().any(|name| model.extra_body.contains_key(*name)) {
        let needs_newer = is_openai(&model.base_url) || omitted.contains("max_tokens");
        settings[names[usize::from(needs_newer)]] = model.max_output_tokens.into();
    }
    with_lists(settings, [("messages", messages.into()), ("tools", tools.collect())])
}

/// Some servers allow the user to speak only after the assistant.
fn add_user(messages: &mut Vec<Value>, content: Value) {
    match messages.last_mut() {
        Some(last) if last["role"] == "tool" => {
            messages.push(json!({"role": "assistant", "content": "I have the results."}));
        }
        Some(last) if last["role"] == "user" => {
            if let Value::Array(parts) = &mut last["content"] {
                return parts.push(json!({"type": "text", "text": content}));
            }
        }
        _ => {}
    }
    messages.push(with_lists(json!({"role": "user"}), [("content", content)]));
}

fn assistant(reply: &Reply, own: bool) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text()});
    let mut calls = Vec::new();
    for part in &reply.parts {
        match part {
            Part::Reasoning { native } if own => extend(&mut message, native),
            // Reasoning that came as parts of the content has just taken the place of the text.
            Part::Text { text, .. } => {
                if let Value::Array(parts) = &mut message["content"] {
                    parts.push(json!({"type": "text", "text": text}));
                }
            }
            Part::ToolCall(call) => {
                let function =
                    json!({"name": sound_name(call), "arguments": sound_arguments(call)});
                let id = call_id(call, own);
                let mut sent = json!({"id": id, "type": "function", "function": function});
                if own {
                    extend(&mut sent, &call.native);
                }
                calls.push(sent);
            }
            Part::Reasoning { .. } => {}
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

/// Whether a gateway has passed on Anthropic's signed thinking.
pub(super) fn is_signed(reasoning: &Map<String, Value>) -> bool {
    reasoning.get("reasoning_details").map_or(&[][..], items).iter().any(|detail| {
        match detail["format"].as_str() {
            Some(format) if format != "unknown" => format.starts_with("anthropic"),
            _ => !text(&detail["signature"]).is_empty(),
        }
    })
}
