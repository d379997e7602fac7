//! Anthropic's rule for thinking blocks: a signature is valid only after exactly the system prompt,
//! tools and messages that it was made for. Gateways pass such signatures on in the
//! `reasoning_details` of chat completions.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::*;

/// The suffix that ties a signature to the first `count` messages of this request.
pub(super) fn binding(body: &Value, count: usize) -> String {
    let messages = body["messages"].as_array().into_iter().flatten().take(count);
    let mut hasher = DefaultHasher::new();
    for part in [&body["system"], &body["tools"]].into_iter().chain(messages) {
        without_cache_marks(part).hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}

/// Checks the signature of a thinking block in the message at index `at`.
pub(super) fn check(
    body: &Value,
    at: usize,
    thought: &Value,
    signature: &Value,
) -> Result<(), String> {
    let fault = format!("messages.{at}: Invalid `signature` in `thinking` block");
    match signature.as_str().and_then(|signature| signature.strip_prefix(SIGNATURE)) {
        Some(bound) if thought == THOUGHT && bound == binding(body, at) => Ok(()),
        Some(_) if thought == THOUGHT => {
            Err(format!("{fault}. The block is bound to a different conversation."))
        }
        _ => Err(fault),
    }
}

pub fn without_cache_marks(json: &Value) -> String {
    json.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}
