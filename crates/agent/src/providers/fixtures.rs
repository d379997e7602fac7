//! Encoding requests and decoding streams without HTTP, for the unit tests.

mod rules;

use std::borrow::Cow;
use std::sync::Mutex;

use bytes::Bytes;
use futures::FutureExt;
use serde_json::Value;
use wharfd_config::Provider;
use wharfd_protocol::{Reply, ToolOutcome};

pub use self::rules::check_body;
use super::adapters::{Quirks, request_body};
use super::stream::read_reply;
use super::{ErrorKind, Message, ModelError, ModelProgress, Request};
use crate::fixtures::model;

pub const TRANSIENT: ErrorKind = ErrorKind::Transient { retry_after: None };

pub fn request<'a>(messages: impl Into<Vec<Message<'a>>>) -> Request<'a> {
    Request { system: "Be brief.".into(), tools: &[], messages: messages.into() }
}

pub fn user(text: &str) -> Message<'_> {
    Message::text(text)
}

/// `reply`, with `result` as the result of each of its calls.
pub fn step<'a>(reply: &'a Reply, result: &'a ToolOutcome) -> Message<'a> {
    let results = reply.tool_calls().map(|call| (call, result)).collect();
    Message::Step { reply: Cow::Borrowed(reply), results }
}

/// The body that is sent to a server with no quirks.
pub fn body(provider: Provider, request: &Request) -> Value {
    request_body(&model(provider), request, &Quirks::new())
}

/// Frames each value as a server-sent event. A string is sent as it is, as `[DONE]` must be.
pub fn sse(events: &[Value]) -> String {
    let data = |event: &Value| event.as_str().map_or_else(|| event.to_string(), str::to_owned);
    events.iter().map(|event| format!("data: {}\n\n", data(event))).collect()
}

pub fn decode(provider: Provider, events: &[Value]) -> Result<Reply, ModelError> {
    decode_chunks(provider, [sse(events).as_bytes()]).0
}

/// Returns the reply, and the live text that was reported while it was decoded.
pub fn decode_chunks<'a>(
    provider: Provider,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> (Result<Reply, ModelError>, String) {
    let live_text = Mutex::new(String::new());
    let on_progress = |progress| {
        if let ModelProgress::Text(text) = progress {
            live_text.lock().unwrap().push_str(&text);
        }
    };
    let chunks = chunks.into_iter().map(|chunk| Ok(Bytes::copy_from_slice(chunk)));
    let reply = read_reply(&model(provider), futures::stream::iter(chunks), &on_progress)
        .now_or_never()
        .expect("every chunk is ready, so decoding never waits");
    (reply, live_text.into_inner().unwrap())
}
