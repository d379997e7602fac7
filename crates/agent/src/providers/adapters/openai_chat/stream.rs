//! Decoding a streamed chat completion, in the many forms that servers give it.

use serde_json::{Map, Value, json};
use wharfd_protocol::{Finish, Part, Reply, ToolCall, Usage};

use crate::json::{count, items, text};
use crate::providers::adapters::decode::{append, ended_early, parse_event};
use crate::providers::adapters::{Decoded, Decoder, provider_error};
use crate::providers::error::ModelError;

#[derive(Default)]
pub(super) struct StreamDecoder {
    text: String,
    /// The fields of the message that hold reasoning as text.
    reasoning: Map<String, Value>,
    /// The blocks of `reasoning_details`, each joined from its pieces.
    details: Vec<Map<String, Value>>,
    /// Reasoning that came as parts of the content.
    thinking: Map<String, Value>,
    /// The calls so far, each with the index that the provider gave it.
    calls: Vec<(Option<u64>, ToolCall)>,
    refused: bool,
    finish: Option<Finish>,
    usage: Usage,
}

impl Decoder for StreamDecoder {
    fn event(&mut self, data: &str) -> Result<Decoded, ModelError> {
        if data == "[DONE]" {
            // Some servers send no finish_reason. That is a failure only if the reply is also empty.
            if !self.text.is_empty() || !self.calls.is_empty() {
                self.finish.get_or_insert_default();
            }
            return Ok(Decoded::Done);
        }
        let event = parse_event(data)?;
        if let usage @ Value::Object(_) = &event["usage"] {
            self.usage = Usage {
                input_tokens: count(&usage["prompt_tokens"]),
                output_tokens: count(&usage["completion_tokens"]),
                cached_input_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"])
                    .max(count(&usage["prompt_cache_hit_tokens"])),
                cost: None,
            };
        }
        let choice = &event["choices"][0];
        let delta = &choice["delta"];
        let new_text = self.read_content(&delta["content"]);
        self.text.push_str(&new_text);
        self.text.push_str(text(&delta["refusal"]));
        self.refused |= !text(&delta["refusal"]).is_empty();
        for field in ["reasoning_content", "reasoning"] {
            if let Some(piece) = delta[field].as_str() {
                append(&mut self.reasoning, field, piece);
            }
        }
        let details = items(&delta["reasoning_details"]).iter().filter_map(Value::as_object);
        details.for_each(|piece| self.add_to_details(piece));
        items(&delta["tool_calls"]).iter().for_each(|piece| self.add_to_call(piece));
        match text(&choice["finish_reason"]) {
            "" => {}
            "length" | "model_length" | "max_tokens" => self.finish = Some(Finish::MaxTokens),
            "content_filter" => self.finish = Some(Finish::Refusal),
            "error" if choice["error"].is_object() => {
                return Err(provider_error(None, &choice.to_string(), None));
            }
            why @ ("error"
            | "network_error"
            | "abort"
            | "aborted"
            | "insufficient_system_resource") => {
                return Err(ModelError::transient(format!(
                    "the provider aborted its reply: {why}"
                )));
            }
            // "tool_calls" is not treated specially, because many servers say "stop" after calls.
            _ => self.finish = Some(Finish::Complete),
        }
        Ok(Decoded::Text(new_text))
    }

    fn reply(mut self: Box<Self>) -> Result<Reply, ModelError> {
        let finish = self.finish.ok_or_else(ended_early)?;
        if !self.details.is_empty() {
            self.reasoning.insert("reasoning_details".into(), self.details.into());
        }
        if let Some(thought) = self.thinking.remove("text") {
            self.thinking.insert("type".into(), "thinking".into());
            self.thinking.insert("thinking".into(), json!([{"type": "text", "text": thought}]));
            self.reasoning.insert("content".into(), json!([self.thinking]));
        }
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

impl StreamDecoder {
    /// Returns the text of a delta's content, and collects any thinking in it. Content is a string
    /// or a list of parts, and one reply may use both forms.
    fn read_content(&mut self, content: &Value) -> String {
        for part in items(content).iter().filter(|part| part["type"] == "thinking") {
            append(&mut self.thinking, "text", &visible_text(&part["thinking"]));
            if let Some(signature) = part["signature"].as_str() {
                self.thinking.insert("signature".into(), signature.into());
            }
        }
        visible_text(content)
    }

    /// Adds a piece of `reasoning_details`. The pieces of one block have the same type and index,
    /// and the piece with the signature comes last.
    fn add_to_details(&mut self, piece: &Map<String, Value>) {
        let is_open = |block: &&mut Map<String, Value>| {
            let has = |field| !block.get(field).map_or("", text).is_empty();
            ["type", "index"].iter().all(|field| block.get(*field) == piece.get(*field))
                // Encrypted blocks come whole, and several may have one index.
                && !has("data")
                && (block.contains_key("index") || !has("signature"))
        };
        let Some(block) = self.details.iter_mut().rfind(is_open) else {
            return self.details.push(piece.clone());
        };
        for (field, value) in piece.iter().filter(|(_, value)| !value.is_null() && **value != "") {
            match field.as_str() {
                "text" | "summary" => append(block, field, text(value)),
                _ => _ = block.insert(field.clone(), value.clone()),
            }
        }
    }

    /// Adds a piece of a tool call. Servers omit indexes, reuse indexes and send empty ids, so
    /// neither the index nor the id alone identifies the call.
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
        // A name that follows complete arguments starts a new call, unless the piece only repeats
        // the id and the name.
        let continued = latest.filter(|at| {
            let call = &self.calls[*at].1;
            let repeats = name == call.name && arguments.is_empty() && !id.is_empty();
            name.is_empty()
                || call.name.is_empty()
                || repeats
                || (name == call.name && !is_complete_json(&call.arguments))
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

fn visible_text(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(visible_text).collect(),
        Value::Object(_) if content["type"] == "thinking" || content["type"] == "reasoning" => {
            String::new()
        }
        Value::Object(_) => text(&content["text"]).into(),
        other => text(other).into(),
    }
}

/// The last character is checked first, to avoid parsing all the arguments again for each piece.
fn is_complete_json(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}') && serde_json::from_str::<Value>(arguments).is_ok()
}

#[cfg(test)]
mod tests;
