//! Why a model request failed, which decides whether it is retried, reduced or given up.

use std::time::Duration;

/// If the provider asks for a longer wait than this, the request fails, and its turn may pause.
pub(crate) const MAX_RETRY_AFTER: Duration = Duration::from_secs(900);
const LONGEST_PAUSE: Duration = Duration::from_secs(8 * 24 * 3600);

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub(crate) kind: ErrorKind,
    pub(crate) cause: Cause,
    /// True for a failure that does not look like a refusal, but that the content of a conversation
    /// is known to cause sometimes. Examples are a 500 and an empty reply.
    pub(crate) may_be_caused_by_content: bool,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// The same request may succeed later.
    Transient { retry_after: Option<Duration> },
    /// The reply had neither text nor a tool call.
    EmptyReply,
    /// Something in the conversation may be the cause, so a request without it may succeed.
    Refused,
    /// The key, the account or the model's settings are wrong.
    Permanent,
}

/// The part of the request that the provider's error text blames.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The request has more tokens than the model or the account allows.
    TooManyTokens,
    BodyTooLarge,
    Reasoning,
    Image,
    TooManyImages,
    ToolDefinition,
    /// The request was accepted, but the model or a content filter declined to answer.
    Declined,
    Unknown,
}

impl ModelError {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            cause: Cause::Unknown,
            may_be_caused_by_content: kind == ErrorKind::EmptyReply,
            message: message.into(),
        }
    }

    /// How long to pause for, if this is a rate limit that names an end too far away for a retry.
    pub fn pause(&self) -> Option<Duration> {
        let ErrorKind::Transient { retry_after } = self.kind else { return None };
        retry_after.filter(|wait| *wait > MAX_RETRY_AFTER && *wait <= LONGEST_PAUSE)
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Transient { retry_after: None }, message)
    }

    pub(crate) fn permanent(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Permanent, message)
    }
}

impl Cause {
    pub(crate) fn is_size(self) -> bool {
        matches!(self, Self::TooManyTokens | Self::BodyTooLarge)
    }
}
