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
    ChangedFile, Checkpoint, CloneFrom, Diff, DiffPage, FileStatus, ListUnrecorded, MadeUp,
    MakePlan, MakeUp, ObjectName, Planned, Release, Restore, ShareCheckpoints, Span,
};
pub use edit::{EditFile, Edited};
pub use error::{Error, ErrorKind, Result};
pub use files::{DeleteFile, Deleted, MoveFile, Moved, WriteFile, Written, remove_tree};
pub use holder::hold;
pub use jail::WorkspacePath;
pub use linux::{close_inherited_descriptors, reap_inherited, reset_signals};
pub use list::{FileList, ListFiles};
pub use mirror::Mirror;
pub use output::clip;
pub use read::{FileContent, ReadFile};
pub use relay::{Far, POD_FOLDER, Relay, idle, work};
pub use sandbox::{Abilities, Sandbox, find_repository, sandbox_abilities};
pub use seam::{Limits, Operation, Reply, Request, Stream, Workspace};
pub use search::{Match, Matches, SearchFiles};
pub use terminal::{
    End, Ending, Frame, Input, ListTerminals, Listed, Look, Page, Peer, Program, Sight, Size,
    Start, TerminalId, Until, Wait,
};
pub use versions::{FileVersions, Version};
