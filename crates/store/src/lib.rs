//! Session logs and credentials, in files or in Postgres. Internal to Wharf: this API is not offered
//! to other programs.
//!
//! Every call here blocks.

mod credentials;
mod files;
mod header;
mod listing;
mod log;
mod postgres;
mod reader;
mod secrets;
mod store;
mod summary;
mod transfer;

pub use credentials::{Credential, CredentialKind, Credentials, digest, random_secret};
pub use header::{FORMAT_VERSION, Header, Origin, Place};
pub use listing::{Filter, Having, ListPosition, Listed, Whose};
pub use log::{Claim, KeyUse, Log, ReplicaLock, Transaction};
pub use reader::{Line, Reader};
pub use secrets::Secrets;
pub use store::{News, Opened, Replicas, Spoken, Store, open, open_credentials};
pub use summary::{Summary, Turn, TurnState};
pub use transfer::{Imported, export, import};
pub use wharfd_protocol::tools::{ServerAddress, Unreadable};
pub use wharfd_protocol::{
    Approval, ApprovalId, ApprovalMode, Draft, Entry, Event, FileVersion, Finish, GaveUp,
    Idempotency, Image, Missed, Page, Part, PromptContext, Purpose, Reply, Restoring, SessionId,
    SessionName, Share, StopReason, ToolCall, ToolOutcome, TurnId, Usage,
};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the session does not exist")]
    Gone,
    #[error("the name is in use")]
    NameTaken,
    #[error("{0}")]
    Unreadable(String),
    #[error(transparent)]
    Io(std::io::Error),
    #[error("index: {0}")]
    Index(#[from] rusqlite::Error),
    /// It may pass. What was being written may have been.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Database(String),
    /// The statement gave up waiting, and changed nothing.
    #[error("another replica or client of Postgres has not released a lock in time")]
    Locked,
    #[error("another replica has taken this work over")]
    Fenced,
}

/// A reader passes the store's errors on inside I/O errors.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

/// The present, to the microsecond that the index orders by.
pub fn now() -> jiff::Timestamp {
    let now = jiff::Timestamp::now();
    jiff::Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}

impl From<Error> for wharfd_protocol::Error {
    fn from(error: Error) -> Self {
        use Error::*;
        use wharfd_protocol::Code;
        let is_store_outage = matches!(error, Unavailable(_) | Locked | Database(_));
        let detail = format!("{error:?}");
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
        Self { is_store_outage, ..error.with_detail(detail) }
    }
}
