//! The adapter for OpenAI's Chat Completions API, which many other servers also implement.

mod stream;

use serde_json::{Map, Value, json};
use wharfd_config::{Model, is_openai};
use wharfd_protocol::{Image, Part, Reply};

use self::stream::StreamDecoder;
use super::encode::{add_fields, call_id, valid_arguments, valid_name, with_lists};
use super::{Adapter, Decoder, Quirk, Quirks};
use crate::json::{items, text};
use crate::providers::request::{Message, Request};

/// Gemini's documented placeholder signature for a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) struct OpenaiChat;

impl Adapter for OpenaiChat {
    fn path(&self, base: &str) -> String {
        format!("{}/chat/completions", base.trim_end_matches("/chat/completions"))
    }

    fn body(&self, model: &Model, request: &Request, quirks: &Quirks) -> Value {
        body(model, request, quirks)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<StreamDecoder>::default()
    }

    fn quirk_phrases(&self) -> &'static [(&'static str, Quirk)] {
        &[
            ("stream_options", Quirk::RejectsStreamOptions),
            ("use max_completion_tokens", Quirk::RejectsMaxTokens),
            ("max_tokens is not supported", Quirk::RejectsMaxTokens),
            ("must be passed back", Quirk::NeedsReasoningContent),
            ("missing reasoning_content", Quirk::NeedsReasoningContent),
            ("reasoning_content is missing", Quirk::NeedsReasoningContent),
            ("missing a thought_signature", Quirk::NeedsThoughtSignature),
        ]
    }
}

/// Some servers take only a string, so a list is used only if there are images.
fn user_content(text: &str, images: &[&Image]) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let images =
        images.iter().map(|it| json!({"type": "image_url", "image_url": {"url": it.data_url()}}));
    [json!({"type": "text", "text": text})].into_iter().chain(images).collect()
}

fn body(model: &Model, request: &Request, quirks: &Quirks) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    for message in &request.messages {
        let (reply, results) = match message {
            Message::User(text, images) => {
                add_user(&mut messages, user_content(text, images));
                continue;
            }
            Message::Step { reply, results } => (reply, results),
        };
        let is_own = model.wrote(reply);
        messages.push(assistant(reply, is_own));
        messages.extend(results.iter().map(|(call, outcome)| {
            json!({"role": "tool", "tool_call_id": call_id(call, is_own), "content": outcome.text})
        }));
        // A tool message cannot hold an image, and nothing may come between the tool messages.
        let images = results.iter().filter_map(|(_, outcome)| outcome.image.as_ref());
        let images = Vec::from_iter(images);
        if !images.is_empty() {
            add_user(&mut messages, user_content("The images that you read:", &images));
        }
    }
    fill_in_reasoning(&mut messages, quirks);
    let tools = request.tools.iter().map(|tool| {
        json!({"type": "function", "function": {
            "name": tool.name, "description": tool.description, "parameters": tool.schema,
        }})
    });
    let options =
        (!quirks.contains(&Quirk::RejectsStreamOptions)).then(|| json!({"include_usage": true}));
    let mut settings = json!({"model": model.id, "stream": true, "stream_options": options});
    // Prefer `max_tokens`. Many servers silently ignore the newer `max_completion_tokens`, whereas
    // those that need it report an error, from which the quirk is learned.
    let names = ["max_tokens", "max_completion_tokens"];
    if !names.iter().any(|name| model.extra_body.contains_key(*name)) {
        let needs_newer = is_openai(&model.base_url) || quirks.contains(&Quirk::RejectsMaxTokens);
        settings[names[usize::from(needs_newer)]] = model.max_output_tokens.into();
    }
    with_lists(settings, [("messages", messages.into()), ("tools", tools.collect())])
}

/// Adds blank reasoning to the replies that have none, for the servers that require it.
fn fill_in_reasoning(messages: &mut [Value], quirks: &Quirks) {
    let mut needs_content = quirks.contains(&Quirk::NeedsReasoningContent);
    for message in messages.iter_mut().filter(|message| message["role"] == "assistant") {
        // Once a server has sent this field, it may require the field in every later reply.
        if message.get("reasoning_content").is_some() {
            needs_content = true;
        } else if needs_content {
            message["reasoning_content"] = "".into();
        }
        if quirks.contains(&Quirk::NeedsThoughtSignature)
            && let Some(call) = message.pointer_mut("/tool_calls/0")
            && call.get("extra_content").is_none()
        {
            call["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
        }
    }
}

/// Adds user content. Some servers accept a user message only after an assistant message, so a
/// filler reply goes after tool results, and text is merged into a preceding message of images.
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

fn assistant(reply: &Reply, is_own: bool) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text()});
    let mut calls = Vec::new();
    for part in &reply.parts {
        match part {
            Part::Reasoning { native } if is_own => add_fields(&mut message, native),
            // If the reasoning came as content parts, the arm above has replaced `content` with a
            // list of those parts, so the text must be added to that list.
            Part::Text { text, .. } => {
                if let Value::Array(parts) = &mut message["content"] {
                    parts.push(json!({"type": "text", "text": text}));
                }
            }
            Part::ToolCall(call) => {
                let function =
                    json!({"name": valid_name(call), "arguments": valid_arguments(call)});
                let id = call_id(call, is_own);
                let mut sent = json!({"id": id, "type": "function", "function": function});
                if is_own {
                    add_fields(&mut sent, &call.native);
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

#[cfg(test)]
mod tests;
