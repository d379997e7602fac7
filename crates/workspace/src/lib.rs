//! Everything that touches a workspace. Internal to Wharf: this API is not offered to other
//! programs.
//!
//! The one way in is [`Workspace::call`]. Its requests, replies and errors are serialisable, so
//! the code behind it does not have to run in the host's process.

mod atomic;
mod command;
mod edit;
mod error;
mod files;
mod jail;
mod list;
mod mirror;
mod output;
mod process;
mod read;
mod seam;
mod search;
mod walk;

pub use command::{CommandOutput, EndProcesses, Git, RunCommand};
pub use edit::{EditFile, Edited};
pub use error::{Error, ErrorKind, Result};
pub use files::{DeleteFile, Deleted, MoveFile, Moved, WriteFile, Written};
pub use jail::WorkspacePath;
pub use list::{FileList, ListFiles};
pub use mirror::Mirror;
pub use output::clip;
pub use read::{FileContent, ReadFile};
pub use seam::{Operation, Reply, Request, Workspace};
pub use search::{Match, Matches, SearchFiles};
