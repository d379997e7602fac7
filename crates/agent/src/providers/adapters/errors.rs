//! Reading and classifying the errors that providers report.
//!
//! Providers have no error codes in common, so the class is guessed from the status and the text.
//! A wrong guess costs only extra requests, because nothing is dropped from a conversation unless
//! the provider then accepts the conversation without it.

use std::time::Duration;

use serde_json::Value;

use crate::json::text;
use crate::providers::error::{Cause, ErrorKind, ModelError};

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
    // The request alone exceeds the account's tokens per minute, so waiting does not help.
    "request too large",
];
const TOO_MANY_IMAGES: &[&str] = &["many", "at most", "up to", "number of", "more than"];
/// Problems with the key or the account, which come with the status of a bad request or rate limit.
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
/// A 403 means a problem with the key, unless its text shows that a content filter sent it.
const FILTERED: &[&str] = &["flagged", "moderation", "guardrail", "content policy", "blocked"];

/// Classifies an error that the provider reported. `status` is `None` for an error inside a stream.
pub(in crate::providers) fn provider_error(
    status: Option<u16>,
    body: &str,
    retry_after: Option<Duration>,
) -> ModelError {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini wraps its error in a list.
    let json = json.get(0).unwrap_or(&json);
    let error = json.get("error").unwrap_or(json);
    let detail = [&error["message"], error, &json["message"], &json["detail"]];
    let detail = detail.into_iter().find_map(Value::as_str).unwrap_or(body);
    // A gateway puts the upstream provider's message here.
    let detail = format!("{detail} {}", text(&error["metadata"]["raw"]));
    let detail = detail[..detail.floor_char_boundary(2000)].trim();

    let effective_status =
        status.filter(|status| *status >= 300).or(status_in_body(error)).or(status);
    // Only these fields are searched, because the rest of the body may quote the request.
    let error_text = format!("{detail} {} {}", error["code"], error["type"]).to_lowercase();
    let retry_after = retry_after.or_else(|| named_wait(error, detail));
    let (kind, cause) = classify(effective_status, &error_text, retry_after);
    // A firewall may block content with a 403, and a server may crash on it with a 500.
    let may_be_caused_by_content = matches!(effective_status, None | Some(403 | 500))
        && !["overloaded", "rate_limit", "rate limit"].iter().any(|it| error_text.contains(it));
    let message = match status {
        Some(status) => {
            format!("the provider answered {status}: {detail}{}", advice(status, detail))
        }
        None => format!("the provider's stream failed: {detail}"),
    };
    ModelError { kind, cause, may_be_caused_by_content, message }
}

/// The wait that a rate limit names in its body, as in "Please try again in 2h3m4.5s.".
fn named_wait(error: &Value, detail: &str) -> Option<Duration> {
    let in_text = || {
        let (_, rest) = detail.split_once(" again in ").or(detail.split_once(" retry in "))?;
        let wait = rest.split_whitespace().next()?.trim_end_matches('.');
        Some(wait.parse::<jiff::SignedDuration>().ok()?.as_secs_f64())
    };
    let until = || Some(error["resets_at"].as_f64()? - jiff::Timestamp::now().as_second() as f64);
    let seconds = error["resets_in_seconds"].as_f64().or_else(until).or_else(in_text)?;
    // A short wait is left to the back-off, which has jitter.
    Duration::try_from_secs_f64(seconds).ok().filter(|wait| wait.as_secs() >= 60)
}

/// The HTTP status that an error body implies. It is used when the response itself had status 200.
fn status_in_body(error: &Value) -> Option<u16> {
    let code = error["code"].as_u64().or_else(|| text(&error["code"]).parse().ok());
    let is_invalid = ["code", "type"].iter().any(|field| {
        ["invalid", "content_filter", "policy"].iter().any(|it| text(&error[field]).contains(it))
    });
    let status = code.and_then(|code| u16::try_from(code).ok());
    status.filter(|status| (400..600).contains(status)).or(is_invalid.then_some(400))
}

fn classify(
    status: Option<u16>,
    error_text: &str,
    retry_after: Option<Duration>,
) -> (ErrorKind, Cause) {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| error_text.contains(phrase));
    let cause = match status {
        Some(401 | 402) => Cause::Unknown,
        _ if mentions(TOO_MANY_TOKENS) => Cause::TooManyTokens,
        Some(413) => Cause::BodyTooLarge,
        Some(429) => Cause::Unknown,
        _ if mentions(&["image"]) && mentions(TOO_MANY_IMAGES) => Cause::TooManyImages,
        _ if mentions(&["image"]) => Cause::Image,
        _ if mentions(&["signature", "encrypted", "thinking", "reasoning"]) => Cause::Reasoning,
        _ if mentions(&["schema", "mcp__", "tools", "function_declarations"]) => {
            Cause::ToolDefinition
        }
        _ => Cause::Unknown,
    };
    let kind = match status {
        _ if cause == Cause::TooManyTokens => ErrorKind::Refused,
        // The text of a 422 quotes the invalid part of the request, so it may contain any phrase.
        Some(422) => ErrorKind::Refused,
        _ if mentions(KEY_OR_ACCOUNT) => ErrorKind::Permanent,
        None | Some(408 | 409 | 425 | 429 | 498..) => ErrorKind::Transient { retry_after },
        Some(403) if mentions(FILTERED) => ErrorKind::Refused,
        Some(..=399 | 401..=407) => ErrorKind::Permanent,
        _ if mentions(MODEL_NAME) || mentions(&[RESPONSES_PATH]) => ErrorKind::Permanent,
        Some(_) => ErrorKind::Refused,
    };
    (kind, cause)
}

/// OpenAI's error mentions this path when a model needs the Responses API for what was asked.
const RESPONSES_PATH: &str = "v1/responses";

/// A hint for the user, to append to the provider's message.
fn advice(status: u16, detail: &str) -> &'static str {
    match status {
        200..=299 => " (Wharf asked for a stream, but this response is not streamed)",
        400 | 404 if detail.contains(RESPONSES_PATH) && detail.contains("chat/completions") => {
            " (set provider = \"openai-responses\" in the model's table, or WHARF_PROVIDER)"
        }
        401 | 403 => " (check the model's API key)",
        300..=399 | 404 | 405 => " (check the model's name, provider and base_url)",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::Cause::{
        BodyTooLarge, Image, Reasoning, TooManyImages, TooManyTokens, ToolDefinition, Unknown,
    };
    use super::ErrorKind::{Permanent, Refused};
    use super::*;

    const TRANSIENT: ErrorKind = ErrorKind::Transient { retry_after: None };

    #[test]
    fn errors_are_classified_by_what_may_help() {
        for (status, body, kind, cause) in [
            (Some(400), "This model's maximum prompt length is 131072", Refused, TooManyTokens),
            (Some(400), "Your request exceeded model token limit: 262144", Refused, TooManyTokens),
            (Some(400), "maximum context length is 9 (8 of image input)", Refused, TooManyTokens),
            (Some(429), "Request too large for gpt-4o on tokens per min", Refused, TooManyTokens),
            (Some(429), "Rate limit reached on input-images per min", TRANSIENT, Unknown),
            (Some(429), r#"{"error": {"code": "insufficient_quota"}}"#, Permanent, Unknown),
            (Some(413), "<html>Request Entity Too Large</html>", Refused, BodyTooLarge),
            (Some(400), "Could not process image", Refused, Image),
            (Some(400), "At most 1 image(s) may be provided", Refused, TooManyImages),
            (Some(400), "Invalid `signature` in `thinking` block", Refused, Reasoning),
            (Some(400), "Invalid schema for function 'f'", Refused, ToolDefinition),
            (None, r#"{"code": "content_filter"}"#, Refused, Unknown),
            (Some(422), r#"{"detail": [{"input": "Invalid API key"}]}"#, Refused, Unknown),
            (Some(400), "Your credit balance is too low", Permanent, Unknown),
            (Some(400), r#"[{"error": {"message": "API key not valid."}}]"#, Permanent, Unknown),
            (Some(400), "Invalid model: mistral-huge", Permanent, Unknown),
            (Some(403), "Your input was flagged", Refused, Unknown),
            (Some(403), "Not allowed in your region", Permanent, Unknown),
            (Some(503), "model not found, as it is loading", TRANSIENT, Unknown),
            (None, r#"{"error": {"type": "overloaded_error"}}"#, TRANSIENT, Unknown),
            (None, r#"{"error": {"code": 400, "message": "No"}}"#, Refused, Unknown),
            (None, r#"{"code": "invalid_encrypted_content"}"#, Refused, Reasoning),
            (Some(200), r#"{"error": {"code": 502, "message": "Down"}}"#, TRANSIENT, Unknown),
        ] {
            let error = provider_error(status, body, None);
            assert_eq!((error.kind, error.cause), (kind, cause), "{body}");
        }
    }

    #[test]
    fn a_rate_limit_pauses_if_its_body_names_an_end_that_is_hours_away() {
        for (body, seconds) in [
            ("Limit reached. Please try again in 2h3m4.5s. Visit us.", Some(7384)),
            (
                r#"{"error": {"type": "usage_limit_reached", "resets_in_seconds": 9000}}"#,
                Some(9000),
            ),
            ("Please try again in 6m0s.", None),
            ("Please try again in 900h.", None),
            ("Please try again in a while.", None),
        ] {
            let pause = provider_error(Some(429), body, None).pause();
            assert_eq!(pause.map(|it| it.as_secs()), seconds, "{body}");
        }
    }

    #[test]
    fn a_gateways_error_includes_the_upstream_providers_message() {
        let body = r#"{"error": {"message": "Provider failed", "metadata": {"raw": "Bad tool"}}}"#;
        let error = provider_error(Some(400), body, None);
        assert_eq!(error.message, "the provider answered 400: Provider failed Bad tool");
    }
}
