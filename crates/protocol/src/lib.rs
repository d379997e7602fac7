//! The types that cross Wharf's boundaries: every tool's input and output, ids, error codes and log
//! entries. They are plain data, and do no I/O. Internal to Wharf: this API is not offered to other
//! programs.

mod egress;
mod error;
mod from_text;
mod ids;
pub mod line_diff;
mod log;
mod path_pattern;
pub mod tape;
pub mod text;
mod tool;
pub mod tools;

pub use egress::{Allowlist, Egress, HostPattern, ListedIn};
pub use error::{Code, Error, ErrorBody, ErrorFields, Result};
pub use ids::{ApprovalId, SessionId, SessionName, TerminalId, TurnId, WorkspacePath, random_hex};
pub use log::*;
pub use path_pattern::PathPattern;
pub use tool::{
    IDEMPOTENCY_KEY, Object, Output, Request, SESSION_ID, ToolOutput, Unfinished, with_notes,
};
pub use tools::{AccessLevel, ApprovalMode};

/// The variable that names the socket of the user's SSH agent.
pub const SSH_AUTH_SOCK: &str = "SSH_AUTH_SOCK";
