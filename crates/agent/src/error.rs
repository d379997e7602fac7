//! Why a model request failed, and what may be done about it.
//!
//! Providers share no error codes, so their words are read. A wrong guess costs only requests:
//! nothing is given up unless the provider accepts the conversation without it.

use std::time::Duration;

use serde_json::Value;

use crate::json::text;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub(crate) failure: Failure,
    pub(crate) objection: Objection,
    /// True for a failure that is not a refusal, but that the conversation is known to cause at times.
    pub(crate) may_be_content: bool,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The same request may succeed later.
    Passing { retry_after: Option<Duration> },
    /// The reply had neither text nor a tool call.
    Empty,
    /// Something in the conversation may be the cause, so a request without it may succeed.
    Refused,
    /// The key, the account or the model's settings are wrong.
    Permanent,
}

/// The part of the request that the provider's words point at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Objection {
    /// It has more tokens than the model or the account allows.
    Tokens,
    /// Its body is too large.
    Bytes,
    Reasoning,
    Image,
    ImageCount,
    /// The definition of a tool.
    Tool,
    /// The reply began, and was a refusal.
    Declined,
    Unknown,
}

const TOO_MANY_TOKENS: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "maximum prompt length",
    "model token limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "exceeds the maximum number of tokens",
    "maximum allowed input length",
    "reduce the length of the messages",
    // More than the account may send in a minute, so waiting does not help.
    "request too large",
];
const TOO_MANY_IMAGES: &[&str] = &["many", "at most", "up to", "number of", "more than"];
/// Sent with a status that otherwise means a bad request, or a rate limit.
const KEY_OR_ACCOUNT: &[&str] = &[
    "insufficient_quota",
    "credit balance",
    "api usage limits",
    "api key not valid",
    "api_key_invalid",
    "incorrect api key",
    "invalid api key",
];
const MODEL_NAME: &[&str] = &[
    "model_not_found",
    "model not found",
    "invalid model",
    "not a valid model",
    "model not exist",
];
/// A 403 is about the key, unless a filter has read the request.
const FILTERED: &[&str] = &["flagged", "moderation", "guardrail", "content policy", "blocked"];

impl ModelError {
    pub(crate) fn new(failure: Failure, message: impl Into<String>) -> Self {
        let may_be_content = failure == Failure::Empty;
        Self { failure, objection: Objection::Unknown, may_be_content, message: message.into() }
    }

    pub(crate) fn passing(message: impl Into<String>) -> Self {
        Self::new(Failure::Passing { retry_after: None }, message)
    }

    pub(crate) fn permanent(message: impl Into<String>) -> Self {
        Self::new(Failure::Permanent, message)
    }

    /// An error that the provider reported: with a status, or with none inside a stream.
    pub(crate) fn reported(status: Option<u16>, body: &str, retry_after: Option<Duration>) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini wraps its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let said = [&error["message"], error, &json["message"], &json["detail"]];
        let said = said.into_iter().find_map(Value::as_str).unwrap_or(body);
        // A gateway puts the words of the provider behind it here.
        let said = format!("{said} {}", text(&error["metadata"]["raw"]));
        let said = said[..said.floor_char_boundary(2000)].trim();

        let meant = status.filter(|status| *status >= 300).or(inner_status(error)).or(status);
        // The rest of the body may quote the request.
        let words = format!("{said} {} {}", error["code"], error["type"]).to_lowercase();
        let (failure, objection) = classify(meant, &words, retry_after);
        // A firewall answers 403, and a server that chokes on its input 500.
        let may_be_content = matches!(meant, None | Some(403 | 500))
            && !["overloaded", "rate_limit", "rate limit"].iter().any(|it| words.contains(it));
        let message = match status {
            Some(status) => {
                format!("the provider answered {status}: {said}{}", advice(status, said))
            }
            None => format!("the provider's stream failed: {said}"),
        };
        Self { failure, objection, may_be_content, message }
    }
}

/// The status that an error stands for when it comes in a response that began with 200.
fn inner_status(error: &Value) -> Option<u16> {
    let code = error["code"].as_u64().or_else(|| text(&error["code"]).parse().ok());
    let is_invalid = ["code", "type"].iter().any(|field| {
        ["invalid", "content_filter", "policy"].iter().any(|it| text(&error[field]).contains(it))
    });
    let status = code.and_then(|code| u16::try_from(code).ok());
    status.filter(|status| (400..600).contains(status)).or(is_invalid.then_some(400))
}

fn classify(
    status: Option<u16>,
    words: &str,
    retry_after: Option<Duration>,
) -> (Failure, Objection) {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let objection = match status {
        Some(401 | 402) => Objection::Unknown,
        _ if says(TOO_MANY_TOKENS) => Objection::Tokens,
        Some(413) => Objection::Bytes,
        Some(429) => Objection::Unknown,
        _ if says(&["image"]) && says(TOO_MANY_IMAGES) => Objection::ImageCount,
        _ if says(&["image"]) => Objection::Image,
        _ if says(&["signature", "encrypted", "thinking", "reasoning"]) => Objection::Reasoning,
        _ if says(&["schema", "mcp__", "tools", "function_declarations"]) => Objection::Tool,
        _ => Objection::Unknown,
    };
    let failure = match status {
        _ if objection == Objection::Tokens => Failure::Refused,
        // Its text quotes the part of the request that is wrong, which may say anything.
        Some(422) => Failure::Refused,
        _ if says(KEY_OR_ACCOUNT) => Failure::Permanent,
        None | Some(408 | 409 | 425 | 429 | 498..) => Failure::Passing { retry_after },
        Some(403) if says(FILTERED) => Failure::Refused,
        Some(..=399 | 401..=407) => Failure::Permanent,
        _ if says(MODEL_NAME) || says(&[RESPONSES_PATH]) => Failure::Permanent,
        Some(_) => Failure::Refused,
    };
    (failure, objection)
}

/// OpenAI names it when a model cannot do what was asked over chat completions.
const RESPONSES_PATH: &str = "v1/responses";

fn advice(status: u16, said: &str) -> &'static str {
    match status {
        200..=299 => " (a stream was asked for, and this is not one)",
        400 | 404 if said.contains(RESPONSES_PATH) && said.contains("chat/completions") => {
            " (set provider = \"openai-responses\" in the model's table, or WHARF_PROVIDER)"
        }
        401 | 403 => " (check the model's API key)",
        300..=399 | 404 | 405 => " (check the model's name, provider and base_url)",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::Failure::{Permanent, Refused};
    use super::Objection::{Bytes, Image, ImageCount, Reasoning, Tokens, Tool, Unknown};
    use super::*;

    const PASSING: Failure = Failure::Passing { retry_after: None };

    #[test]
    fn errors_are_sorted_by_what_may_help() {
        for (status, body, failure, objection) in [
            (Some(400), "This model's maximum prompt length is 131072", Refused, Tokens),
            (Some(400), "Your request exceeded model token limit: 262144", Refused, Tokens),
            (Some(400), "maximum context length is 9 (8 of image input)", Refused, Tokens),
            (Some(429), "Request too large for gpt-4o on tokens per min", Refused, Tokens),
            (Some(429), "Rate limit reached on input-images per min", PASSING, Unknown),
            (Some(429), r#"{"error": {"code": "insufficient_quota"}}"#, Permanent, Unknown),
            (Some(413), "<html>Request Entity Too Large</html>", Refused, Bytes),
            (Some(400), "Could not process image", Refused, Image),
            (Some(400), "At most 1 image(s) may be provided", Refused, ImageCount),
            (Some(400), "Invalid `signature` in `thinking` block", Refused, Reasoning),
            (Some(400), "Invalid schema for function 'f'", Refused, Tool),
            (None, r#"{"code": "content_filter"}"#, Refused, Unknown),
            (Some(422), r#"{"detail": [{"input": "Invalid API key"}]}"#, Refused, Unknown),
            (Some(400), "Your credit balance is too low", Permanent, Unknown),
            (Some(400), r#"[{"error": {"message": "API key not valid."}}]"#, Permanent, Unknown),
            (Some(400), "Invalid model: mistral-huge", Permanent, Unknown),
            (Some(403), "Your input was flagged", Refused, Unknown),
            (Some(403), "Not allowed in your region", Permanent, Unknown),
            (Some(503), "model not found, as it is loading", PASSING, Unknown),
            (None, r#"{"error": {"type": "overloaded_error"}}"#, PASSING, Unknown),
            (None, r#"{"error": {"code": 400, "message": "No"}}"#, Refused, Unknown),
            (None, r#"{"code": "invalid_encrypted_content"}"#, Refused, Reasoning),
            (Some(200), r#"{"error": {"code": 502, "message": "Down"}}"#, PASSING, Unknown),
        ] {
            let error = ModelError::reported(status, body, None);
            assert_eq!((error.failure, error.objection), (failure, objection), "{body}");
        }
    }

    #[test]
    fn a_gateways_error_has_the_words_of_the_provider_behind_it() {
        let body = r#"{"error": {"message": "Provider failed", "metadata": {"raw": "Bad tool"}}}"#;
        let error = ModelError::reported(Some(400), body, None);
        assert_eq!(error.message, "the provider answered 400: Provider failed Bad tool");
    }
}
