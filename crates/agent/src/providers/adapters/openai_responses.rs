//! The adapter for OpenAI's Responses API. The provider is told to store nothing, because the log
//! holds the conversation and each request carries all of it.

use serde_json::{Map, Value, json};
use wharfd_config::Model;
use wharfd_protocol::{Finish, Image, Part, Reply, ToolCall, Usage};

use super::decode::{ended_early, parse_event};
use super::encode::{add_fields, call_id, valid_arguments, valid_name, with_lists};
use super::{Adapter, Decoded, Decoder, Quirk, Quirks, provider_error};
use crate::json::{count, items, text};
use crate::providers::error::ModelError;
use crate::providers::request::{Message, Request};

pub(super) struct OpenaiResponses;

impl Adapter for OpenaiResponses {
    fn path(&self, base: &str) -> String {
        format!("{}/responses", base.trim_end_matches("/responses"))
    }

    fn body(&self, model: &Model, request: &Request, quirks: &Quirks) -> Value {
        body(model, request, quirks)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<StreamDecoder>::default()
    }

    fn quirk_phrases(&self) -> &'static [(&'static str, Quirk)] {
        &[
            ("encrypted content is not supported", Quirk::RejectsEncryptedReasoning),
            ("reasoning.encrypted_content", Quirk::RejectsEncryptedReasoning),
        ]
    }
}

fn text_and_images<'a>(text: &str, images: impl ExactSizeIterator<Item = &'a Image>) -> Value {
    if images.len() == 0 {
        return text.into();
    }
    let images = images.map(|it| json!({"type": "input_image", "image_url": it.data_url()}));
    [json!({"type": "input_text", "text": text})].into_iter().chain(images).collect()
}

fn body(model: &Model, request: &Request, quirks: &Quirks) -> Value {
    let mut input = Vec::new();
    for message in &request.messages {
        match message {
            Message::User(text, images) => {
                let content = text_and_images(text, images.iter().copied());
                input.push(json!({"type": "message", "role": "user", "content": content}));
            }
            Message::Step { reply, results } => {
                let is_own = model.wrote(reply);
                // The API refuses a reasoning item that no message or call follows.
                let last =
                    reply.parts.iter().rposition(|part| !matches!(part, Part::Reasoning { .. }));
                let parts = reply.parts.iter().take(last.map_or(0, |last| last + 1));
                input.extend(parts.filter_map(|part| item(part, is_own)));
                input.extend(results.iter().map(|(call, outcome)| {
                    let output = text_and_images(&outcome.text, outcome.image.iter());
                    let id = call_id(call, is_own);
                    json!({"type": "function_call_output", "call_id": id, "output": output})
                }));
            }
        }
    }
    let tools = request.tools.iter().map(|tool| {
        // Strict mode, this API's default, would make every optional argument required.
        json!({
            "type": "function", "name": tool.name, "description": tool.description,
            "parameters": tool.schema, "strict": false,
        })
    });
    let wants_reasoning = !quirks.contains(&Quirk::RejectsEncryptedReasoning);
    let settings = json!({
        "model": model.id,
        "instructions": request.system,
        "max_output_tokens": model.max_output_tokens,
        "store": false,
        "include": wants_reasoning.then_some(["reasoning.encrypted_content"]),
        "stream": true,
    });
    with_lists(settings, [("input", input.into()), ("tools", tools.collect())])
}

fn item(part: &Part, is_own: bool) -> Option<Value> {
    let (mut item, native) = match part {
        // A reasoning item without content is only a reference, to something that was not stored.
        Part::Reasoning { native } => {
            let carries = |field| native.get(field).is_some_and(|value| !value.is_null());
            (is_own && (carries("encrypted_content") || carries("content")))
                .then(|| (json!({}), native))?
        }
        Part::Text { text, native } => {
            let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
            (json!({"type": "message", "role": "assistant", "content": content}), native)
        }
        Part::ToolCall(call) => {
            let item = json!({
                "type": "function_call", "call_id": call_id(call, is_own), "name": valid_name(call),
                "arguments": valid_arguments(call),
            });
            (item, &call.native)
        }
    };
    if is_own {
        add_fields(&mut item, native);
    }
    Some(item)
}

/// Each output item is sent whole once it is done, so deltas are used only for live text.
#[derive(Default)]
struct StreamDecoder {
    done_items: Vec<Value>,
    response: Option<Value>,
}

impl Decoder for StreamDecoder {
    fn event(&mut self, data: &str) -> Result<Decoded, ModelError> {
        let mut event = parse_event(data)?;
        match text(&event["type"]) {
            "response.output_text.delta" => return Ok(Decoded::Text(text(&event["delta"]).into())),
            "response.output_item.done" => self.done_items.push(event["item"].take()),
            "response.completed" | "response.incomplete" => {
                self.response = Some(event["response"].take());
                return Ok(Decoded::Done);
            }
            "response.failed" => {
                return Err(provider_error(None, &event["response"]["error"].to_string(), None));
            }
            _ => {}
        }
        Ok(Decoded::Continue)
    }

    fn reply(self: Box<Self>) -> Result<Reply, ModelError> {
        let response = self.response.ok_or_else(ended_early)?;
        let output =
            if self.done_items.is_empty() { items(&response["output"]) } else { &self.done_items };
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
            cost: None,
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

#[cfg(test)]
mod tests;
