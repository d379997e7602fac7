//! OpenAI Responses, with nothing stored at the provider: the log holds the conversation.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use wharfd_store::{Finish, Part, Reply, ToolCall, Usage};

use super::{
    Decoder, Flow, Quirk, call_id, cut_short, data_url, extend, parse_event, sound_arguments,
    sound_name, with_lists,
};
use crate::json::{count, items, text};
use crate::request::{Message, Request};
use crate::{Model, ModelError};

pub(super) fn body(model: &Model, request: &Request, quirks: &BTreeSet<Quirk>) -> Value {
    let mut input = Vec::new();
    for message in &request.messages {
        match message {
            Message::User(content) => {
                input.push(json!({"type": "message", "role": "user", "content": content}));
            }
            Message::Step { reply, results } => {
                let own = model.wrote(reply);
                // Reasoning is refused unless the item that it led to follows it.
                let last =
                    reply.parts.iter().rposition(|part| !matches!(part, Part::Reasoning { .. }));
                let parts = reply.parts.iter().take(last.map_or(0, |last| last + 1));
                input.extend(parts.filter_map(|part| item(part, own)));
                input.extend(results.iter().map(|(call, outcome)| {
                    let output = match &outcome.image {
                        None => json!(outcome.text),
                        Some(image) => json!([
                            {"type": "input_text", "text": outcome.text},
                            {"type": "input_image", "image_url": data_url(image)},
                        ]),
                    };
                    let id = call_id(call, own);
                    json!({"type": "function_call_output", "call_id": id, "output": output})
                }));
            }
        }
    }
    let tools = request.tools.iter().map(|tool| {
        // Strict mode, the default here, would make every optional argument required.
        json!({
            "type": "function", "name": tool.name, "description": tool.description,
            "parameters": tool.schema, "strict": false,
        })
    });
    let reasons = !quirks.contains(&Quirk::RejectsEncryptedReasoning);
    let settings = json!({
        "model": model.id,
        "instructions": request.system,
        "max_output_tokens": model.max_output_tokens,
        "store": false,
        "include": reasons.then_some(["reasoning.encrypted_content"]),
        "stream": true,
    });
    with_lists(settings, [("input", input.into()), ("tools", tools.collect())])
}

fn item(part: &Part, own: bool) -> Option<Value> {
    let (mut item, native) = match part {
        // Without its content, a reasoning item only points at what the provider did not store.
        Part::Reasoning { native } => {
            let carries = |field| native.get(field).is_some_and(|value| !value.is_null());
            (own && (carries("encrypted_content") || carries("content")))
                .then(|| (json!({}), native))?
        }
        Part::Text { text, native } => {
            let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
            (json!({"type": "message", "role": "assistant", "content": content}), native)
        }
        Part::ToolCall(call) => {
            let item = json!({
                "type": "function_call", "call_id": call_id(call, own), "name": sound_name(call),
                "arguments": sound_arguments(call),
            });
            (item, &call.native)
        }
    };
    if own {
        extend(&mut item, native);
    }
    Some(item)
}

/// Each item comes whole when it is done, so the deltas before that are not needed.
#[derive(Default)]
pub(super) struct Stream {
    done: Vec<Value>,
    response: Option<Value>,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str) -> Result<Flow, ModelError> {
        let mut event = parse_event(data)?;
        match text(&event["type"]) {
            "response.output_text.delta" => return Ok(Flow::Said(text(&event["delta"]).into())),
            "response.output_item.done" => self.done.push(event["item"].take()),
            "response.completed" | "response.incomplete" => {
                self.response = Some(event["response"].take());
                return Ok(Flow::Done);
            }
            "response.failed" => {
                return Err(ModelError::reported(
                    None,
                    &event["response"]["error"].to_string(),
                    None,
                ));
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn reply(self: Box<Self>) -> Result<Reply, ModelError> {
        let response = self.response.ok_or_else(cut_short)?;
        let output = if self.done.is_empty() { items(&response["output"]) } else { &self.done };
        let mut content = output.iter().flat_map(|item| items(&item["content"]));
        let finish = match text(&response["incomplete_details"]["reason"]) {
            "content_filter" => Finish::Refusal,
            _ if content.any(|piece| piece["type"] == "refusal") => Finish::Refusal,
            "" if response["status"] != "incomplete" => Finish::Complete,
            _ => Finish::MaxTokens,
        };
        let usage = &response["usage"];
        let usage = Usage {
            input_tokens: count(&usage["input_tokens"]),
            output_tokens: count(&usage["output_tokens"]),
            cached_input_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
        };
        Ok(Reply {
            parts: output.iter().filter_map(part).collect(),
            finish,
            usage,
            ..Reply::default()
        })
    }
}

fn part(item: &Value) -> Option<Part> {
    let fields = |names: &[&str]| -> Map<_, _> {
        let present = names.iter().filter(|name| !item[**name].is_null());
        present.map(|name| ((*name).to_owned(), item[*name].clone())).collect()
    };
    Some(match text(&item["type"]) {
        "reasoning" => Part::Reasoning {
            native: fields(&["type", "id", "summary", "content", "encrypted_content"]),
        },
        "message" => {
            let pieces = items(&item["content"]).iter();
            let text =
                pieces.flat_map(|piece| [text(&piece["text"]), text(&piece["refusal"])]).collect();
            Part::Text { text, native: fields(&["phase"]) }
        }
        "function_call" => Part::ToolCall(ToolCall {
            id: text(&item["call_id"]).into(),
            name: text(&item["name"]).into(),
            arguments: text(&item["arguments"]).into(),
            native: Map::new(),
        }),
        _ => return None,
    })
}
