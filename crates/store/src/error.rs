//! The store's errors, and what callers of a tool are told about each.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the session does not exist")]
    Gone,
    #[error("the name is in use")]
    NameTaken,
    /// Stored or imported data is damaged, or has a newer format.
    #[error("{0}")]
    Unreadable(String),
    #[error(transparent)]
    Io(std::io::Error),
    #[error("index: {0}")]
    Index(#[from] rusqlite::Error),
    /// Postgres did not answer. The failure may be temporary, and the write may have been committed.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    InvalidUrl(String),
    /// Postgres refused a statement.
    #[error("{0}")]
    Database(String),
    /// The statement timed out while waiting for a lock, and changed nothing.
    #[error("another replica or client of Postgres has not released a lock in time")]
    Locked,
    /// This replica tried to write for a turn or restore that another replica has taken over.
    #[error("another replica has taken this work over")]
    Fenced,
}

/// Unwraps a store error that was wrapped in an I/O error in order to pass through `io::Read`.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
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
            Database(why) | InvalidUrl(why) => Code::StorageFailed.because(format!("Postgres refused: {why}.")),
            Fenced => Code::SessionBusy.because("Another replica has taken this work over."),
            Io(_) | Index(_) => Code::StorageFailed.because(format!(
                "The host's storage failed: {error}. Check the disk that holds WHARF_HOME."
            )),
        };
        Self { is_store_outage, ..error.with_detail(detail) }
    }
}
