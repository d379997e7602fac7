//! Session logs and their index. Internal to Wharf: this API is not offered to other programs.
//!
//! The logs are the truth and the index is a cache of them. Every call here blocks. The caller
//! holds the host's lock, so this process is the only writer.

mod credentials;
mod entry;
mod header;
mod ids;
mod index;
mod listing;
mod log;
mod reader;
mod reply;
mod secrets;
mod store;
mod summary;

pub use credentials::{Credential, CredentialKind, Credentials, digest, random_secret};
pub use entry::{
    Approval, Draft, Entry, Event, Idempotency, Image, Purpose, Restoring, Share, StopReason,
    ToolOutcome, Usage,
};
pub use header::{ApprovalMode, FORMAT_VERSION, Header, Origin, Place};
pub use ids::{ApprovalId, SessionId, SessionName, TurnId};
pub use index::Unreadable;
pub use listing::{Filter, Having, ListPosition, Listed, Whose};
pub use log::{KeyUse, Log};
pub use reader::{Line, Reader};
pub use reply::{Finish, Part, Reply, ToolCall};
pub use secrets::{Secrets, ServerAddress};
pub use store::Store;
pub use summary::{Summary, Turn, TurnState};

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
    Io(#[from] std::io::Error),
    #[error("index: {0}")]
    Index(#[from] rusqlite::Error),
}

/// The present, to the microsecond that the index orders by.
pub fn now() -> jiff::Timestamp {
    let now = jiff::Timestamp::now();
    jiff::Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}
