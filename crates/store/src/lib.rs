//! Session logs and credentials, in files or in Postgres. Internal to Wharf: this API is not offered
//! to other programs.
//!
//! Every call here blocks.

mod credentials;
mod entry;
mod files;
mod header;
mod ids;
mod listing;
mod log;
mod postgres;
mod reader;
mod reply;
mod secrets;
mod store;
mod summary;
mod transfer;

pub use credentials::{Credential, CredentialKind, Credentials, digest, random_secret};
pub use entry::{
    Approval, Draft, Entry, Event, FileVersion, Idempotency, Image, Missed, Page, Purpose,
    Restoring, Share, StopReason, ToolOutcome, Usage,
};
pub use header::{ApprovalMode, FORMAT_VERSION, Header, Origin, Place};
pub use ids::{ApprovalId, SessionId, SessionName, TurnId};
pub use listing::{Filter, Having, ListPosition, Listed, Whose};
pub use log::{Claim, Hold, KeyUse, Log};
pub use postgres::with_files_in;
pub use reader::{Line, Reader};
pub use reply::{Briefing, Finish, GaveUp, Part, Reply, ToolCall};
pub use secrets::{Secrets, ServerAddress};
pub use store::{News, Opened, Replicas, Spoken, Store, Unreadable, open, open_credentials};
pub use summary::{Summary, Turn, TurnState};
pub use transfer::{Imported, export, import};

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
