//! Workspace errors. Their messages are written for the caller of a tool.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};
use wharfd_protocol::Code;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    Invalid,
    NotText,
    Forbidden,
    Outside,
    NotFound,
    Conflict,
    TooLarge,
    Quota,
    Storage,
    Unavailable,
    Internal,
}

impl ErrorKind {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into() }
    }
}

pub(crate) trait IoContext<T> {
    /// Converts an I/O error into one whose message names `path`.
    fn at(self, path: impl Display) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, path: impl Display) -> Result<T> {
        use io::ErrorKind as Io;
        self.map_err(|error| {
            let kind = match error.kind() {
                Io::NotFound => {
                    let message = format!("{path} does not exist. list_files shows what does.");
                    return ErrorKind::NotFound.because(message);
                }
                Io::PermissionDenied | Io::ReadOnlyFilesystem => ErrorKind::Forbidden,
                Io::NotADirectory
                | Io::IsADirectory
                | Io::AlreadyExists
                | Io::DirectoryNotEmpty
                | Io::InvalidInput
                | Io::InvalidFilename
                | Io::CrossesDevices => ErrorKind::Invalid,
                Io::ArgumentListTooLong => ErrorKind::TooLarge,
                _ => ErrorKind::Storage,
            };
            kind.because(format!("{path}: {error}"))
        })
    }
}

impl From<Error> for wharfd_protocol::Error {
    fn from(error: Error) -> Self {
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
