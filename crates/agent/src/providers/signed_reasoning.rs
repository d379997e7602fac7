//! Keeping signed reasoning in a request only while its signature is valid.
//!
//! Anthropic's signature covers the system prompt, the tools and every message before the
//! reasoning, and a request in which any of those has changed is refused. So a reply with signed
//! reasoning is logged with a hash of the request that it answered. Later requests send the
//! reasoning back only if everything before it still has that hash.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wharfd_protocol::Reply;

use super::adapters::has_signed_reasoning;
use super::request::{Message, Request};

/// Stores the hash of `request` in its reply, if the reply has signed reasoning.
pub(super) fn record_request(reply: &mut Reply, request: &Request) {
    reply.request_hash = has_signed_reasoning(reply).then(|| {
        let mut hash = RequestHash::new(request);
        request.messages.iter().for_each(|message| hash.add(message));
        hash.value()
    });
}

/// Removes the signed reasoning whose preceding request has changed, as happens after a compaction
/// or a change of tools.
pub(crate) fn drop_stale_reasoning(request: &mut Request) {
    if !request.steps().any(|(reply, _)| has_signed_reasoning(reply)) {
        return;
    }
    let mut hash = RequestHash::new(request);
    for message in &mut request.messages {
        if let Message::Step { reply, .. } = message
            && has_signed_reasoning(reply)
            && reply.request_hash != Some(hash.value())
        {
            reply.to_mut().drop_reasoning();
        }
        hash.add(message);
    }
}

/// A hash of the system prompt, the tools and the messages added so far. Logs store it, so
/// the way it is computed must not change.
struct RequestHash(Sha256);

impl RequestHash {
    fn new(request: &Request) -> Self {
        let tools = request.tools.iter().map(|it| json!([it.name, it.description, it.schema]));
        let start = json!([request.system, Value::from_iter(tools)]);
        Self(Sha256::new_with_prefix(start.to_string()))
    }

    fn add(&mut self, message: &Message) {
        let json = match message {
            Message::User(text) => serde_json::to_vec(text),
            Message::Step { reply, results } => {
                let results = results.iter().map(|(_, it)| (&it.text, it.is_error, &it.image));
                serde_json::to_vec(&(&reply.parts, Vec::from_iter(results)))
            }
        };
        self.0.update(json.expect("a message is made of strings and JSON"));
    }

    fn value(&self) -> Box<str> {
        hex::encode(&self.0.clone().finalize()[..12]).into()
    }
}
