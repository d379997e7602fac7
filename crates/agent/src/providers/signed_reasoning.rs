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
            Message::User(text, images) if images.is_empty() => serde_json::to_vec(text),
            Message::User(text, images) => serde_json::to_vec(&(text, images)),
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

#[cfg(test)]
mod tests {
    use wharfd_config::Provider;

    use super::*;
    use crate::fixtures::{call, outcome, reasoning, reply};
    use crate::providers::ToolSpec;
    use crate::providers::fixtures::{request, step, user};

    fn signed_reply_to(request: &Request) -> Reply {
        let thinking = reasoning(json!({"type": "thinking", "signature": "s"}));
        let mut reply = reply(Provider::Anthropic, [thinking, call("c", "read", "{}")]);
        record_request(&mut reply, request);
        reply
    }

    #[test]
    fn reasoning_is_dropped_from_the_first_change_onwards() {
        let (result, changed) = (outcome("ok"), outcome("changed"));
        let first = signed_reply_to(&request([user("go")]));
        let second = signed_reply_to(&request([user("go"), step(&first, &result)]));
        let with = |prompt, it| request([user(prompt), step(&first, it), step(&second, &result)]);
        let tools = [ToolSpec { name: "a".into(), description: "".into(), schema: <_>::default() }];
        for (change, mut request, expected) in [
            ("nothing", with("go", &result), [true, true]),
            ("a result", with("go", &changed), [true, false]),
            ("the prompt", with("stop", &result), [false, false]),
            ("the system", Request { system: "New.".into(), ..with("go", &result) }, [false; 2]),
            ("the tools", Request { tools: &tools, ..with("go", &result) }, [false; 2]),
        ] {
            drop_stale_reasoning(&mut request);
            let kept = Vec::from_iter(request.steps().map(|(it, _)| has_signed_reasoning(it)));
            assert_eq!(kept, expected, "{change}");
        }
    }

    #[test]
    fn the_hash_that_logs_store_does_not_change() {
        let (earlier, result) = (reply(Provider::Anthropic, [call("c", "a", "{}")]), outcome("ok"));
        let reply = signed_reply_to(&request([user("go"), step(&earlier, &result)]));
        assert_eq!(reply.request_hash.as_deref(), Some("01920657fd92a757cb6cb078"));
    }
}
