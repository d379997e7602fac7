//! Why a model request failed, and what may be done about it.

use std::time::Duration;

use serde_json::Value;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub failure: Failure,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// The same request may succeed later.
    Passing {
        retry_after: Option<Duration>,
    },
    /// The conversation is too long for the model.
    ContextFull,
    Permanent,
}

/// Providers share no code for a full context, only these turns of phrase.
const CONTEXT_FULL: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input is too long",
    "request_too_large",
    "exceeds the maximum number of tokens",
];

impl ModelError {
    pub(crate) fn passing(message: impl Into<String>) -> Self {
        Self { failure: Failure::Passing { retry_after: None }, message: message.into() }
    }

    pub(crate) fn permanent(message: impl Into<String>) -> Self {
        Self { failure: Failure::Permanent, message: message.into() }
    }

    /// An error that the provider reported: with a status, or with none inside a stream.
    pub(crate) fn reported(status: Option<u16>, body: &str, retry_after: Option<Duration>) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let said = [&json["error"]["message"], &json["error"], &json["message"], &json["detail"]];
        let said = said.into_iter().find_map(Value::as_str).unwrap_or(body).trim();
        let said = &said[..said.floor_char_boundary(2000)];

        let lower = body.to_lowercase();
        let failure = match status {
            // Waiting does not fill an account.
            _ if lower.contains("insufficient_quota") => Failure::Permanent,
            Some(429) => Failure::Passing { retry_after },
            Some(413) => Failure::ContextFull,
            _ if CONTEXT_FULL.iter().any(|phrase| lower.contains(phrase)) => Failure::ContextFull,
            None | Some(408 | 409 | 500..) => Failure::Passing { retry_after },
            Some(_) => Failure::Permanent,
        };
        let message = match status {
            Some(status) => format!("the provider answered {status}: {said}"),
            None => format!("the provider's stream failed: {said}"),
        };
        Self { failure, message }
    }
}
