//! The errors that callers see. Their codes and statuses are public and fixed.

use serde::Serialize;
use serde_json::{Value, json};
use wharfd_store::FileVersion;
use wharfd_workspace::ErrorKind;

pub type Result<T> = std::result::Result<T, Error>;

const HANDED_OVER: &str = "The host is shutting down, and the command runs on.";

/// The message names the cause and says what to do next.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    is_store_outage: bool,
    /// What the failed call of a turn has shown of files, such as that one is missing.
    pub(crate) file_versions: Vec<FileVersion>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize)]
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
            Self::SessionBusy | Self::NameTaken | Self::EditConflict => 409,
            Self::TooLarge => 413,
            Self::QuotaExceeded => 429,
            Self::Internal => 500,
            Self::ModelNotConfigured | Self::Unavailable => 503,
            Self::StorageFailed => 507,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        // Messages quote what the caller sent, which may be huge.
        let message = wharfd_workspace::clip(&message.into(), 12_000).into_owned();
        Error { code: self, message, is_store_outage: false, file_versions: Vec::new() }
    }
}

impl Error {
    pub fn body(&self) -> Value {
        json!({"error": {"code": self.code, "status": self.code.status(), "message": self.message}})
    }

    /// The inverse of [`Error::body`].
    pub fn from_body(text: &str) -> Option<Self> {
        let body: Value = serde_json::from_str(text).ok()?;
        let code: Code = serde_json::from_value(body["error"]["code"].clone()).ok()?;
        Some(code.because(body["error"]["message"].as_str()?))
    }

    pub(crate) fn panicked() -> Self {
        Code::Internal.because("Wharf hit a bug in this call. The host's log has the details.")
    }

    /// A turn's command runs on, and the next host will log its outcome.
    pub(crate) fn handed_over() -> Self {
        Code::Unavailable.because(HANDED_OVER)
    }

    pub(crate) fn is_handed_over(&self) -> bool {
        self.message == HANDED_OVER
    }

    /// Whether a turn that gets it from its store should wait and try again.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self.code, Code::StorageFailed | Code::Unavailable)
    }

    /// Whether Postgres did not answer or refused, as opposed to a pod or a lock on files.
    pub(crate) fn is_store_outage(&self) -> bool {
        self.is_store_outage
    }

    pub(crate) fn stopping() -> Self {
        Code::Unavailable.because("The host is shutting down. Call again once it is back.")
    }
}

impl From<wharfd_store::Error> for Error {
    fn from(error: wharfd_store::Error) -> Self {
        use wharfd_store::Error::*;
        let is_store_outage = matches!(error, Unavailable(_) | Locked | Database(_));
        let error = match error {
            Gone => Code::SessionNotFound.because("The session has been deleted."),
            NameTaken => Code::NameTaken.because("A session already has that name."),
            Unreadable(reason) => Code::StorageFailed
                .because(format!("The session's log cannot be opened: {reason}.")),
            Unavailable(why) => Code::Unavailable.because(format!(
                "The host's store does not answer: {why}. The call may have taken effect, so check before you repeat it."
            )),
            Locked => Code::Unavailable.because(format!("The host's store is blocked: {error}.")),
            Database(why) => Code::StorageFailed.because(format!("Postgres refused: {why}.")),
            Fenced => Code::SessionBusy.because("Another replica has taken this work over."),
            Io(_) | Index(_) => Code::StorageFailed.because(format!(
                "The host's storage failed: {error}. Check the disk that holds WHARF_HOME."
            )),
        };
        Self { is_store_outage, ..error }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        wharfd_store::Error::from(error).into()
    }
}

impl From<wharfd_workspace::Error> for Error {
    fn from(error: wharfd_workspace::Error) -> Self {
        let code = match error.kind {
            ErrorKind::Invalid => Code::InvalidArgument,
            ErrorKind::NotText => Code::NotText,
            ErrorKind::Forbidden => Code::Forbidden,
            ErrorKind::Outside => Code::OutsideWorkspace,
            ErrorKind::NotFound => Code::NotFound,
            ErrorKind::Conflict => Code::EditConflict,
            ErrorKind::TooLarge => Code::TooLarge,
            ErrorKind::Quota => Code::QuotaExceeded,
            ErrorKind::Storage => Code::StorageFailed,
            ErrorKind::Unavailable => Code::Unavailable,
            ErrorKind::Internal => Code::Internal,
        };
        code.because(error.message)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::panicked()
    }
}

/// `names`, those most like `wanted` first.
pub(crate) fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let wanted = wanted[..wanted.floor_char_boundary(200)].to_lowercase();
    let mut names: Vec<_> = names.into_iter().collect();
    names.sort_by_cached_key(|name| -(strsim::jaro_winkler(&wanted, name) * 1e6) as i64);
    names
}
