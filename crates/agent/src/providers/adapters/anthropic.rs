//! The adapter for Anthropic's Messages API, with prompt caching.

use std::collections::BTreeMap;

use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};
use wharfd_config::Model;
use wharfd_protocol::{Finish, Image, Part, Reply, ToolCall, ToolOutcome, Usage};

use super::decode::{append, ended_early, parse_event};
use super::encode::{call_id, valid_name, with_lists};
use super::{Adapter, Decoded, Decoder, Quirks, provider_error};
use crate::json::{count, text};
use crate::names::sanitize;
use crate::providers::error::ModelError;
use crate::providers::request::{Message, Request};

/// The API requires an output limit. This default leaves room to write a large file in one call.
const DEFAULT_MAX_TOKENS: u64 = 32_000;

pub(super) struct Anthropic;

impl Adapter for Anthropic {
    fn path(&self, base: &str) -> String {
        format!("{}/v1/messages", base.trim_end_matches("/messages").trim_end_matches("/v1"))
    }

    fn body(&self, model: &Model, request: &Request, _: &Quirks) -> Value {
        body(model, request)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<StreamDecoder>::default()
    }

    fn add_headers(&self, post: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        let post = post.header("anthropic-version", "2023-06-01");
        match key {
            Some(key) => post.header("x-api-key", key),
            None => post,
        }
    }
}

fn body(model: &Model, request: &Request) -> Value {
    // Roles must alternate, so consecutive blocks with the same role go into one message.
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut add = |role, blocks: Vec<Value>| match messages.last_mut() {
        _ if blocks.is_empty() => {}
        Some((last, earlier)) if *last == role => earlier.extend(blocks),
        _ => messages.push((role, blocks)),
    };
    for message in &request.messages {
        match message {
            Message::User(text, images) => {
                add("user", images.iter().copied().map(image_block).collect());
                add("user", vec![json!({"type": "text", "text": text})]);
            }
            Message::Step { reply, results } => {
                let is_own = model.wrote(reply);
                add(
                    "assistant",
                    reply.parts.iter().filter_map(|part| block(part, is_own)).collect(),
                );
                add("user", results.iter().map(|(call, it)| result(call, is_own, it)).collect());
            }
        }
    }
    // The last two user messages get a cache breakpoint. The later breakpoint writes the cache for
    // the next request, and the earlier one reads what the previous request wrote.
    let cache = json!({"type": "ephemeral"});
    for (_, blocks) in messages.iter_mut().rev().filter(|(role, _)| *role == "user").take(2) {
        if let Some(last) = blocks.last_mut() {
            last["cache_control"] = cache.clone();
        }
    }
    let messages = messages
        .into_iter()
        .map(|(role, blocks)| with_lists(json!({"role": role}), [("content", blocks.into())]));
    let tools = request.tools.iter().map(|tool| {
        json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
    });
    let settings = json!({
        "model": model.id,
        "max_tokens": model.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS.min(model.context_window / 5)),
        "system": [{"type": "text", "text": request.system, "cache_control": cache}],
        "stream": true,
    });
    with_lists(settings, [("messages", messages.collect()), ("tools", tools.collect())])
}

fn block(part: &Part, is_own: bool) -> Option<Value> {
    match part {
        Part::Text { text, .. } => Some(json!({"type": "text", "text": text})),
        Part::Reasoning { native } => is_own.then(|| native.clone().into()),
        Part::ToolCall(call) => Some(json!({
            "type": "tool_use", "id": valid_id(call, is_own), "name": valid_name(call),
            "input": call.parse_arguments().unwrap_or_default(),
        })),
    }
}

fn image_block(image: &Image) -> Value {
    let source = json!({"type": "base64", "media_type": image.mime_type, "data": image.base64});
    json!({"type": "image", "source": source})
}

fn result(call: &ToolCall, is_own: bool, outcome: &ToolOutcome) -> Value {
    let content = match &outcome.image {
        None => json!(outcome.text),
        Some(image) => json!([{"type": "text", "text": outcome.text}, image_block(image)]),
    };
    json!({
        "type": "tool_result", "tool_use_id": valid_id(call, is_own), "content": content,
        "is_error": outcome.is_error,
    })
}

/// A gateway may give ids with characters that its upstream provider refuses.
fn valid_id(call: &ToolCall, is_own: bool) -> String {
    sanitize(&call_id(call, is_own), "-")
}

/// Whether a thinking block is signed. A redacted block is treated as signed.
pub(super) fn is_signed(block: &Map<String, Value>) -> bool {
    let field = |name| block.get(name).map_or("", text);
    field("type") == "redacted_thinking" || !field("signature").is_empty()
}

#[derive(Default)]
struct StreamDecoder {
    blocks: BTreeMap<u64, Map<String, Value>>,
    /// The latest value of each count. Counts are running totals, and an event may omit some.
    usage: Map<String, Value>,
    finish: Finish,
    stopped: bool,
}

impl Decoder for StreamDecoder {
    fn event(&mut self, data: &str) -> Result<Decoded, ModelError> {
        let event = parse_event(data)?;
        let usage = event["usage"].as_object().or(event["message"]["usage"].as_object());
        let counts = usage.into_iter().flatten().filter(|(_, value)| value.is_u64());
        self.usage.extend(counts.map(|(name, value)| (name.clone(), value.clone())));
        let (index, delta) = (count(&event["index"]), &event["delta"]);
        match text(&event["type"]) {
            "content_block_start" => {
                self.blocks
                    .insert(index, event["content_block"].as_object().cloned().unwrap_or_default());
            }
            "content_block_delta" => {
                let block = self.blocks.entry(index).or_default();
                for field in ["text", "thinking", "signature", "partial_json"] {
                    if let Some(piece) = delta[field].as_str() {
                        append(block, field, piece);
                    }
                }
                return Ok(Decoded::Text(text(&delta["text"]).into()));
            }
            "message_delta" => match text(&delta["stop_reason"]) {
                "max_tokens" => self.finish = Finish::MaxTokens,
                "refusal" => self.finish = Finish::Refusal,
                "model_context_window_exceeded" => {
                    return Err(provider_error(None, "the context window is full", None));
                }
                _ => {}
            },
            "message_stop" => self.stopped = true,
            _ => {}
        }
        Ok(if self.stopped { Decoded::Done } else { Decoded::Continue })
    }

    fn reply(self: Box<Self>) -> Result<Reply, ModelError> {
        if !self.stopped {
            return Err(ended_early());
        }
        let tokens = |name| self.usage.get(name).map_or(0, count);
        let cached_input_tokens = tokens("cache_read_input_tokens");
        let uncached = tokens("input_tokens").saturating_add(tokens("cache_creation_input_tokens"));
        let usage = Usage {
            input_tokens: uncached.saturating_add(cached_input_tokens),
            output_tokens: tokens("output_tokens"),
            cached_input_tokens,
            cost: None,
        };
        let parts = self.blocks.into_values().filter_map(part).collect();
        Ok(Reply { parts, finish: self.finish, usage, ..Reply::default() })
    }
}

fn part(block: Map<String, Value>) -> Option<Part> {
    let field = |name| block.get(name).map_or("", text).to_owned();
    Some(match field("type").as_str() {
        "text" => Part::text(field("text")),
        "thinking" | "redacted_thinking" => Part::Reasoning { native: block },
        "tool_use" => {
            let streamed = Some(field("partial_json")).filter(|json| !json.is_empty());
            let arguments = streamed.or_else(|| block.get("input").map(Value::to_string));
            let arguments = arguments.unwrap_or_default();
            Part::ToolCall(ToolCall {
                id: field("id"),
                name: field("name"),
                arguments,
                native: Map::new(),
            })
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests;
