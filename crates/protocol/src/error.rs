//! The errors that callers see. Their codes and statuses are public and fixed.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::text::clip;

pub type Result<T> = std::result::Result<T, Error>;

/// Messages quote what the caller sent, which may be huge, so they are cut to this many bytes.
const LONGEST_MESSAGE: usize = 12_000;

/// A failed call. Only `code` and `message` are sent to the caller.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// Names the cause and says what to do next.
    pub message: String,
    /// The underlying error, for the host's log.
    pub detail: Option<Box<str>>,
    /// True if Postgres did not answer or refused a statement. A turn waits for such an outage to end.
    pub is_store_outage: bool,
}

/// An error as JSON: the body of a REST response, and the text of a failed MCP call.
#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct ErrorBody {
    pub error: ErrorFields,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct ErrorFields {
    pub code: Code,
    /// The HTTP status that goes with `code`.
    #[serde(default)]
    pub status: u16,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    SessionRequired,
    NotText,
    Unauthorized,
    Forbidden,
    OutsideWorkspace,
    SessionNotFound,
    NotFound,
    SessionBusy,
    NameTaken,
    EditConflict,
    CheckRequired,
    TooLarge,
    QuotaExceeded,
    Internal,
    StorageFailed,
    ModelNotConfigured,
    Unavailable,
}

impl Code {
    pub fn status(self) -> u16 {
        match self {
            Self::InvalidArgument | Self::SessionRequired | Self::NotText => 400,
            Self::Unauthorized => 401,
            Self::Forbidden | Self::OutsideWorkspace => 403,
            Self::SessionNotFound | Self::NotFound => 404,
            Self::SessionBusy | Self::NameTaken | Self::EditConflict | Self::CheckRequired => 409,
            Self::TooLarge => 413,
            Self::QuotaExceeded => 429,
            Self::Internal => 500,
            Self::ModelNotConfigured | Self::Unavailable => 503,
            Self::StorageFailed => 507,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        let message = clip(&message.into(), LONGEST_MESSAGE).into_owned();
        Error { code: self, message, detail: None, is_store_outage: false }
    }
}

impl Error {
    /// A fault in Wharf itself, such as a panic. The caller is not shown `cause`.
    pub fn bug(cause: impl Display) -> Self {
        let message = "Wharf hit a bug in this call. The host's log has the details.";
        Code::Internal.because(message).with_detail(cause)
    }

    pub fn with_detail(self, detail: impl Display) -> Self {
        Self { detail: Some(detail.to_string().into()), ..self }
    }

    pub fn body(&self) -> Value {
        let (code, message) = (self.code, self.message.clone());
        json!(ErrorBody { error: ErrorFields { code, status: code.status(), message } })
    }

    /// The inverse of [`Error::body`].
    pub fn from_body(text: &str) -> Option<Self> {
        let ErrorBody { error } = serde_json::from_str(text).ok()?;
        Some(error.code.because(error.message))
    }

    /// Whether the same step may succeed later, as after a full disk or an outage.
    pub fn is_temporary(&self) -> bool {
        matches!(self.code, Code::StorageFailed | Code::Unavailable)
    }
}
