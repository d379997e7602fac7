//! OpenAI chat completions, as OpenAI and the many servers that imitate it speak them.

use serde_json::{Map, Value, json};
use wharfd_store::{Finish, Part, Reply, ToolCall, Usage};

use super::{
    Decoder, Flow, append, cut_short, data_url, extend, is_own, parse_event, sound_arguments,
    with_lists,
};
use crate::json::{count, items, text};
use crate::request::Message;
use crate::{Model, ModelError, Request};

pub(super) fn body(model: &Model, request: &Request) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    for message in &request.messages {
        let (reply, results) = match message {
            Message::User(content) => {
                messages.push(json!({"role": "user", "content": content}));
                continue;
            }
            Message::Step { reply, results } => (reply, results),
        };
        messages.push(assistant(reply, is_own(reply, model)));
        messages.extend(results.iter().map(|(call, outcome)| {
            json!({"role": "tool", "tool_call_id": call.id, "content": outcome.text})
        }));
        // A tool message cannot hold an image, and nothing may come between the tool messages.
        let images = results.iter().filter_map(|(_, outcome)| outcome.image.as_ref());
        let mut content: Vec<_> = images
            .map(|image| json!({"type": "image_url", "image_url": {"url": data_url(image)}}))
            .collect();
        if !content.is_empty() {
            content.insert(0, json!({"type": "text", "text": "The images that you read:"}));
            messages.push(json!({"role": "user", "content": content}));
        }
    }
    let tools = request.tools.iter().map(|tool| {
        json!({"type": "function", "function": {
            "name": tool.name, "description": tool.description, "parameters": tool.schema,
        }})
    });
    let settings = json!({
        "model": model.id,
        "max_completion_tokens": model.max_output_tokens,
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    with_lists(settings, [("messages", messages.into()), ("tools", tools.collect())])
}

fn assistant(reply: &Reply, own: bool) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text()});
    let mut calls = Vec::new();
    for part in &reply.parts {
        match part {
            Part::Reasoning { native } if own => extend(&mut message, native),
            Part::ToolCall(call) => {
                let function = json!({"name": call.name, "arguments": sound_arguments(call)});
                let mut sent = json!({"id": call.id, "type": "function", "function": function});
                if own {
                    extend(&mut sent, &call.native);
                }
                calls.push(sent);
            }
            _ => {}
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

#[derive(Default)]
pub(super) struct Stream {
    text: String,
    reasoning: Map<String, Value>,
    /// Each with the index that the provider gave it.
    calls: Vec<(Option<u64>, ToolCall)>,
    refused: bool,
    finish: Option<Finish>,
    usage: Usage,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str) -> Result<Flow, ModelError> {
        if data == "[DONE]" {
            // Some servers give no finish_reason. With nothing said either, the stream has failed.
            if !self.text.is_empty() || !self.calls.is_empty() {
                self.finish.get_or_insert_default();
            }
            return Ok(Flow::Done);
        }
        let event = parse_event(data)?;
        if let usage @ Value::Object(_) = &event["usage"] {
            self.usage = Usage {
                input_tokens: count(&usage["prompt_tokens"]),
                output_tokens: count(&usage["completion_tokens"]),
                cached_input_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
            };
        }
        let choice = &event["choices"][0];
        let delta = &choice["delta"];
        self.text.push_str(text(&delta["content"]));
        self.text.push_str(text(&delta["refusal"]));
        self.refused |= !text(&delta["refusal"]).is_empty();
        for field in ["reasoning_content", "reasoning"] {
            if let Some(piece) = delta[field].as_str() {
                append(&mut self.reasoning, field, piece);
            }
        }
        for detail in items(&delta["reasoning_details"]) {
            if let Value::Array(all) =
                self.reasoning.entry("reasoning_details").or_insert(json!([]))
            {
                all.push(detail.clone());
            }
        }
        items(&delta["tool_calls"]).iter().for_each(|piece| self.add_to_call(piece));
        match text(&choice["finish_reason"]) {
            "" => {}
            "length" => self.finish = Some(Finish::MaxTokens),
            "content_filter" => self.finish = Some(Finish::Refusal),
            "error" => return Err(ModelError::reported(None, data, None)),
            // Whether there are calls to run is not read from here: many servers say "stop".
            _ => self.finish = Some(Finish::Complete),
        }
        Ok(Flow::Said(text(&delta["content"]).into()))
    }

    fn reply(self: Box<Self>) -> Result<Reply, ModelError> {
        let finish = self.finish.ok_or_else(cut_short)?;
        let mut parts = Vec::new();
        if !self.reasoning.is_empty() {
            parts.push(Part::Reasoning { native: self.reasoning });
        }
        parts.push(Part::text(self.text));
        parts.extend(self.calls.into_iter().map(|(_, call)| Part::ToolCall(call)));
        let finish = if self.refused { Finish::Refusal } else { finish };
        Ok(Reply { parts, finish, usage: self.usage, ..Reply::default() })
    }
}

impl Stream {
    /// Servers leave out indexes, reuse them and blank ids, so neither alone tells calls apart.
    fn add_to_call(&mut self, piece: &Value) {
        let (index, id) = (piece["index"].as_u64(), text(&piece["id"]));
        let name = text(&piece["function"]["name"]);
        let arguments = match &piece["function"]["arguments"] {
            object @ Value::Object(_) => object.to_string(),
            other => text(other).to_owned(),
        };
        let latest = self.calls.iter().rposition(|(its_index, call)| {
            (index.is_none() || *its_index == index)
                && (id.is_empty() || call.id.is_empty() || call.id == id)
        });
        // A name that comes after whole arguments starts a new call, unless it only repeats.
        let continued = latest.filter(|at| {
            let call = &self.calls[*at].1;
            let repeats = name == call.name && arguments.is_empty() && !id.is_empty();
            name.is_empty()
                || call.name.is_empty()
                || repeats
                || (name == call.name && !is_whole(&call.arguments))
        });
        let at = continued.unwrap_or_else(|| {
            self.calls.push((index, ToolCall::default()));
            self.calls.len() - 1
        });
        let call = &mut self.calls[at].1;
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        call.arguments.push_str(&arguments);
        // Gemini signs its reasoning here.
        if let Some(extra) = piece.get("extra_content") {
            call.native.insert("extra_content".into(), extra.clone());
        }
    }
}

/// The last character is looked at first, or each piece would have all before it parsed again.
fn is_whole(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}') && serde_json::from_str::<Value>(arguments).is_ok()
}
