//! Parses a request in any provider API, and checks it against that provider's rules.

mod chat_servers;
mod gemini;
mod tools;

use std::collections::HashSet;
use std::time::Instant;

use axum::http::HeaderMap;

use super::*;

#[derive(Debug, Clone)]
pub struct Request {
    pub body: Value,
    pub headers: HeaderMap,
    /// True if Wharf's built-in agent sent the request, and false if an outside agent did.
    pub is_wharfs: bool,
    pub system: String,
    pub tools: Vec<String>,
    pub said: Vec<Said>,
    pub at: Instant,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Said {
    User(String),
    Agent { text: String, call_ids: Vec<String> },
    Result { call_id: String, text: String },
}

type Checked<T = ()> = Result<T, String>;

fn require(holds: bool, fault: &str) -> Checked {
    if holds { Ok(()) } else { Err(fault.into()) }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a message's content, which is either a string or a list of blocks.
fn content(value: &Value) -> String {
    let blocks = items(value).iter().filter_map(|block| block["text"].as_str());
    value.as_str().map_or_else(|| blocks.collect(), str::to_owned)
}

/// Checks the id and name of an earlier tool call in the conversation. The rules are the same for
/// every API.
fn check_call(id: &Value, name: &Value) -> Checked {
    require(text(id).len() <= 40, "a call's id is too long")?;
    let is_plain = text(name).chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    require(is_plain && text(name).len() <= 64, "a call's name does not match the pattern")
}

fn check_arguments(arguments: &Value) -> Checked {
    let parsed = arguments.as_str().and_then(|text| text.parse::<Value>().ok());
    require(parsed.is_some_and(|parsed| parsed.is_object()), "arguments must be a JSON object")
}

impl Request {
    pub(super) fn read(wire: Wire, path: &str, headers: &HeaderMap, body: &[u8]) -> Checked<Self> {
        let body: Value = serde_json::from_slice(body).map_err(|error| error.to_string())?;
        let has = |name, value: &str| headers.get(name).is_some_and(|sent| sent == value);
        let bearer = has("authorization", &format!("Bearer {KEY}"));
        let (expected, keyed) = match wire {
            Wire::Chat => ("/v1/chat/completions", bearer),
            Wire::Responses => ("/v1/responses", bearer),
            Wire::Anthropic => {
                ("/v1/messages", has("x-api-key", KEY) && has("anthropic-version", "2023-06-01"))
            }
            Wire::Gemini => return gemini::read(path, has("x-goog-api-key", KEY), headers, body),
        };
        require(path == expected && keyed, "wrong path or headers")?;
        require(body["stream"] == true && body["model"].is_string(), "no model, or no stream")?;
        require(wire == Wire::Responses || body["tools"] != json!([]), "tools may not be empty")?;
        let is_wharfs =
            headers.get("user-agent").is_some_and(|it| it.as_bytes().starts_with(b"wharf/"));
        // An outside agent writes its tools for one provider, and these rules are those of all.
        if is_wharfs {
            tools::check(items(&body["tools"]))?;
        }
        let tools = items(&body["tools"]).iter().map(|tool| tool.get("function").unwrap_or(tool));
        let tools = tools.filter_map(|tool| Some(tool["name"].as_str()?.to_owned())).collect();
        let (system, said) = match wire {
            Wire::Chat => chat(&body)?,
            Wire::Responses => responses(&body)?,
            _ => anthropic(&body, is_wharfs)?,
        };
        check_order(&said)?;
        if is_wharfs && wire == Wire::Chat {
            chat_servers::check(&body)?;
        }
        Ok(Self {
            body,
            headers: headers.clone(),
            is_wharfs,
            system,
            tools,
            said,
            at: Instant::now(),
        })
    }

    /// Whether the request's body contains this text.
    pub fn has(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }

    /// The position and text of the latest user message.
    pub fn prompt(&self) -> (usize, &str) {
        let mut said = self.said.iter().enumerate().rev();
        said.find_map(
            |(at, said)| if let Said::User(text) = said { Some((at, &**text)) } else { None },
        )
        .unwrap()
    }

    pub fn results(&self) -> Vec<&str> {
        let results = self.said.iter().filter_map(|said| match said {
            Said::Result { text, .. } => Some(text.as_str()),
            _ => None,
        });
        results.collect()
    }

    /// The text of every user and agent message, in order.
    pub fn dialogue(&self) -> Vec<&str> {
        let texts = self.said.iter().filter_map(|said| match said {
            Said::User(text) | Said::Agent { text, .. } => Some(text.as_str()),
            Said::Result { .. } => None,
        });
        texts.collect()
    }
}

fn check_order(said: &[Said]) -> Checked {
    require(matches!(said.first(), Some(Said::User(_))), "the user must speak first")?;
    require(!matches!(said.last(), Some(Said::Agent { .. })), "the agent may not speak last")?;
    let (mut open, mut used) = (HashSet::new(), HashSet::new());
    for said in said {
        if let Said::Result { call_id, .. } = said {
            require(open.remove(call_id), "a result answers no call")?;
            continue;
        }
        require(open.is_empty(), "a call has no result straight after it")?;
        match said {
            Said::Agent { text, call_ids } => {
                require(!text.is_empty() || !call_ids.is_empty(), "an empty reply")?;
                require(
                    call_ids.iter().all(|id| !id.is_empty() && used.insert(id)),
                    "a bad call id",
                )?;
                open.extend(call_ids);
            }
            _ => require(*said != Said::User(String::new()), "an empty message")?,
        }
    }
    require(open.is_empty(), "a call has no result")
}

fn chat(body: &Value) -> Checked<(String, Vec<Said>)> {
    let (system, messages) = items(&body["messages"]).split_first().ok_or("no messages")?;
    require(system["role"] == "system", "no system message")?;
    let mut said = Vec::new();
    for message in messages {
        let (words, calls) = (content(&message["content"]), items(&message["tool_calls"]));
        for call in calls {
            check_call(&call["id"], &call["function"]["name"])?;
            check_arguments(&call["function"]["arguments"])?;
        }
        said.push(match text(&message["role"]) {
            "user" => Said::User(words),
            "assistant" => {
                let call_ids = calls.iter().map(|call| text(&call["id"]).into()).collect();
                Said::Agent { text: words, call_ids }
            }
            _ => {
                require(message["content"].is_string(), "a tool message holds only text")?;
                Said::Result { call_id: text(&message["tool_call_id"]).into(), text: words }
            }
        });
    }
    Ok((content(&system["content"]), said))
}

/// Appends to the agent's reply, for APIs that send its parts as separate items or blocks.
fn add_to_reply(said: &mut Vec<Said>, words: &str, call_id: Option<&Value>) {
    if !matches!(said.last(), Some(Said::Agent { .. })) {
        said.push(Said::Agent { text: String::new(), call_ids: Vec::new() });
    }
    if let Some(Said::Agent { text: so_far, call_ids }) = said.last_mut() {
        so_far.push_str(words);
        call_ids.extend(call_id.map(|id| text(id).to_owned()));
    }
}

fn responses(body: &Value) -> Checked<(String, Vec<Said>)> {
    let (input, mut said) = (items(&body["input"]), Vec::new());
    for (at, item) in input.iter().enumerate() {
        match text(&item["type"]) {
            "message" if item["role"] == "user" => said.push(Said::User(content(&item["content"]))),
            "message" if item["role"] == "developer" => {}
            "message" => add_to_reply(&mut said, &content(&item["content"]), None),
            "function_call" => {
                check_call(&item["call_id"], &item["name"])?;
                check_arguments(&item["arguments"])?;
                add_to_reply(&mut said, "", Some(&item["call_id"]));
            }
            "function_call_output" => said.push(Said::Result {
                call_id: text(&item["call_id"]).into(),
                text: content(&item["output"]),
            }),
            _ => {
                require(item["encrypted_content"] == SIGNATURE, "reasoning that is not stored")?;
                let next = &input.get(at + 1).unwrap_or(&Value::Null);
                let leads = next["type"] == "function_call" || next["role"] == "assistant";
                require(leads, "reasoning without its following item")?;
            }
        }
    }
    Ok((content(&body["instructions"]), said))
}

/// Claude Code puts system messages among the others. Anthropic takes that, but other servers of its API do not.
fn anthropic(body: &Value, is_wharfs: bool) -> Checked<(String, Vec<Said>)> {
    require(body["max_tokens"].is_u64(), "max_tokens is required")?;
    require(body.to_string().matches("\"cache_control\":").count() <= 4, "too many cache marks")?;
    let mut said = Vec::new();
    for (at, message) in items(&body["messages"]).iter().enumerate() {
        let role = text(&message["role"]);
        require(!is_wharfs || role == ["user", "assistant"][at % 2], "roles must alternate")?;
        if role == "system" {
            continue;
        }
        let plain = message["content"].as_str().map(|text| json!({"type": "text", "text": text}));
        for block in items(&message["content"]).iter().chain(&plain) {
            match text(&block["type"]) {
                "text" if text(&block["text"]).trim().is_empty() => return Err("blank text".into()),
                "text" if role == "user" => said.push(Said::User(text(&block["text"]).into())),
                "text" => add_to_reply(&mut said, text(&block["text"]), None),
                "image" => require(block["source"]["media_type"].is_string(), "no media_type")?,
                "tool_use" => {
                    require(block["input"].is_object(), "input must be an object")?;
                    check_call(&block["id"], &block["name"])?;
                    add_to_reply(&mut said, "", Some(&block["id"]));
                }
                "tool_result" => said.push(Said::Result {
                    call_id: text(&block["tool_use_id"]).into(),
                    text: content(&block["content"]),
                }),
                _ => signatures::check(body, at, &block["thinking"], &block["signature"])?,
            }
        }
    }
    Ok((content(&body["system"]), said))
}
