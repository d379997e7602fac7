//! Encodes a reply as each provider would stream it.

use super::*;

pub const THOUGHT: &str = "Let me think.\u{2028} 考える";
pub const SIGNATURE: &str = "c2lnbmVk+/==";
const OUTPUT_TOKENS: u64 = 7;

#[derive(Default, Clone)]
pub struct Reply {
    pub text: String,
    /// Each call is a tool's name and its arguments, which need not be valid JSON.
    pub calls: Vec<(String, String)>,
    pub reasons: bool,
    /// Whether a chat reply has Anthropic's signed thinking, in pieces, as OpenRouter streams it.
    pub through_gateway: bool,
    /// The suffix that ties the reply's signature to the request. The mock server sets it.
    pub binding: String,
    pub out_of_tokens: bool,
    pub refuses: bool,
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn call_id() -> String {
    format!("call_{}", fastrand::u64(..))
}

impl Reply {
    pub fn calling(tool: &str, arguments: &str) -> Self {
        Self { calls: vec![(tool.into(), arguments.into())], ..Self::default() }
    }

    /// Encodes the reply as a stream, with one chunk for each event.
    pub fn events(&self, wire: Wire, input_tokens: usize) -> Vec<Vec<u8>> {
        let events = match wire {
            Wire::Chat => self.chat(input_tokens),
            Wire::Responses => self.responses(input_tokens),
            Wire::Anthropic => self.anthropic(input_tokens),
            Wire::Gemini => self.gemini(input_tokens),
        };
        let events = events.iter().map(|event| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        });
        let end = (wire == Wire::Chat).then(|| "data: [DONE]\n\n".into());
        events.chain(end).map(String::into_bytes).collect()
    }

    fn signature(&self) -> String {
        format!("{SIGNATURE}{}", self.binding)
    }

    fn ending<'a>(&self, [calls, plain, cut, refusal]: [&'a str; 4]) -> &'a str {
        match self {
            Self { out_of_tokens: true, .. } => cut,
            Self { refuses: true, .. } => refusal,
            _ if self.calls.is_empty() => plain,
            _ => calls,
        }
    }

    fn chat(&self, input_tokens: usize) -> Vec<Value> {
        let mut deltas = vec![json!({"role": "assistant", "content": ""})];
        if self.reasons {
            deltas.extend(halves(THOUGHT).map(|half| json!({"reasoning_content": half})));
        }
        if self.through_gateway {
            let texts = halves(THOUGHT).map(|half| ("text", half.to_owned()));
            deltas.extend(texts.into_iter().chain([("signature", self.signature())]).map(|(field, piece)| {
                json!({"reasoning_details": [{
                    "type": "reasoning.text", field: piece, "format": "anthropic-claude-v1", "index": 0,
                }]})
            }));
        }
        deltas.extend(halves(&self.text).map(|half| json!({"content": half})));
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let function = json!({"name": name, "arguments": ""});
            deltas.push(
                json!({"tool_calls": [{"index": index, "id": call_id(), "function": function}]}),
            );
            deltas.extend(halves(arguments).map(
                |half| json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]}),
            ));
        }
        let finish = self.ending(["tool_calls", "stop", "length", "content_filter"]);
        let usage = json!({"prompt_tokens": input_tokens, "completion_tokens": OUTPUT_TOKENS});
        let deltas = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
        deltas
            .chain([json!({"choices": [{"delta": {}, "finish_reason": finish}]})])
            .chain([json!({"choices": [], "usage": usage})])
            .collect()
    }

    fn responses(&self, input_tokens: usize) -> Vec<Value> {
        let mut output = Vec::new();
        if self.reasons {
            let summary = json!([{"type": "summary_text", "text": THOUGHT}]);
            output.push(json!({
                "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE,
            }));
        }
        if !self.text.is_empty() {
            let content = json!([{"type": "output_text", "text": self.text, "annotations": []}]);
            output.push(json!({"type": "message", "role": "assistant", "content": content}));
        }
        output.extend(self.calls.iter().map(|(name, arguments)| {
            // Codex keeps each MCP server's tools in a namespace.
            let (namespace, name) =
                name.split_once('/').map_or((None, &**name), |(it, name)| (Some(it), name));
            json!({
                "type": "function_call", "call_id": call_id(), "namespace": namespace,
                "name": name, "arguments": arguments,
            })
        }));
        let mut events = vec![json!({"type": "response.created", "response": {"error": null}})];
        if !self.text.is_empty() {
            let item = json!({"type": "message", "role": "assistant", "content": []});
            events.push(json!({"type": "response.output_item.added", "item": item}));
        }
        events.extend(
            halves(&self.text)
                .map(|half| json!({"type": "response.output_text.delta", "delta": half})),
        );
        events.extend(
            output.iter().map(|item| json!({"type": "response.output_item.done", "item": item})),
        );
        let reason = self.ending(["", "", "max_output_tokens", "content_filter"]);
        let usage = json!({
            "input_tokens": input_tokens, "output_tokens": OUTPUT_TOKENS,
            "total_tokens": input_tokens as u64 + OUTPUT_TOKENS,
        });
        let status = if reason.is_empty() { "completed" } else { "incomplete" };
        events.push(json!({"type": format!("response.{status}"), "response": {
            "id": "resp_1", "status": status, "output": output,
            "incomplete_details": (!reason.is_empty()).then(|| json!({"reason": reason})),
            "usage": usage,
        }}));
        events
    }

    fn gemini(&self, input_tokens: usize) -> Vec<Value> {
        let calls = self.calls.iter().map(|(name, arguments)| {
            json!({"functionCall": {"name": name, "args": arguments.parse::<Value>().unwrap()}})
        });
        let text = (!self.text.is_empty()).then(|| json!({"text": self.text}));
        let content =
            json!({"role": "model", "parts": Vec::from_iter(text.into_iter().chain(calls))});
        let finish = self.ending(["STOP", "STOP", "MAX_TOKENS", "SAFETY"]);
        vec![json!({
            "candidates": [{"content": content, "finishReason": finish}],
            "usageMetadata": {"promptTokenCount": input_tokens, "candidatesTokenCount": OUTPUT_TOKENS},
        })]
    }

    fn anthropic(&self, input_tokens: usize) -> Vec<Value> {
        let deltas = |kind: &str, field: &str, whole: &str| {
            halves(whole).map(|half| json!({"type": kind, field: half})).to_vec()
        };
        let mut blocks = Vec::new();
        if self.reasons {
            let signature = json!({"type": "signature_delta", "signature": self.signature()});
            let pieces = [deltas("thinking_delta", "thinking", THOUGHT), vec![signature]].concat();
            blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), pieces));
        }
        blocks
            .push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", &self.text)));
        blocks.extend(self.calls.iter().map(|(name, arguments)| {
            let block = json!({"type": "tool_use", "id": call_id(), "name": name, "input": {}});
            (block, deltas("input_json_delta", "partial_json", arguments))
        }));
        let usage = json!({"input_tokens": input_tokens, "output_tokens": 1});
        let id = format!("msg_{}", fastrand::u64(..));
        let message = json!({"id": id, "role": "assistant", "model": "claude-sonnet-4-6", "content": [], "usage": usage});
        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, (block, pieces)) in blocks.into_iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            let delta =
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
            events.extend(pieces.into_iter().map(delta));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let stop_reason = self.ending(["tool_use", "end_turn", "max_tokens", "refusal"]);
        events.push(json!({
            "type": "message_delta", "delta": {"stop_reason": stop_reason},
            "usage": {"output_tokens": OUTPUT_TOKENS},
        }));
        events.push(json!({"type": "message_stop"}));
        events
    }
}
