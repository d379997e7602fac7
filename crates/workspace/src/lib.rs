//! Everything that touches a workspace. Internal to Wharf: this API is not offered to other
//! programs.
//!
//! The one way in is [`Workspace::call`]. Its requests, replies and errors are serialisable, so
//! the code behind it does not have to run in the host's process.

#[cfg(not(target_os = "linux"))]
compile_error!("Wharf runs on Linux. The calls to port are in linux.rs.");

mod atomic;
mod checkpoint;
mod cores;
mod edit;
mod encoding;
mod error;
mod files;
mod git_config;
mod glob;
mod holder;
mod ignores;
mod jail;
mod lines;
#[cfg(target_os = "linux")]
mod linux;
mod list;
mod mirror;
mod output;
mod read;
mod relay;
mod sandbox;
mod seam;
mod search;
mod terminal;
mod versions;
mod walk;

pub use checkpoint::{
    Checkpoint, CloneFrom, Diff, DiffPage, ListUnrecorded, MadeUp, MakePlan, MakeUp, ObjectName,
    Planned, Release, Restore, ShareCheckpoints, Span,
};
pub use error::{Error, ErrorKind, Result};
pub use files::remove_tree;
pub use holder::hold;
pub use linux::{close_inherited_descriptors, reap_inherited, reset_signals};
pub use mirror::Mirror;
pub use relay::{Far, POD_FOLDER, Relay, idle, work};
pub use sandbox::{Abilities, Sandbox, find_repository, sandbox_abilities};
pub use seam::{Limits, Operation, Reply, Request, Stream, Workspace};
pub use terminal::{
    End, Input, ListTerminals, Listed, Look, Page, Peer, Program, Sight, Start, Until, Wait,
};
pub use versions::FileVersions;
pub use wharfd_protocol::tools::{
    ChangedFile, DeleteFile, Deleted, EditFile, Edited, Ending, FileContent, FileList, FileStatus,
    Frame, ListFiles, Match, Matches, MoveFile, Moved, ReadFile, SearchFiles, Size, Version,
    WriteFile, Written,
};
pub use wharfd_protocol::{TerminalId, WorkspacePath, text::clip};
