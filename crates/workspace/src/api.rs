//! The workspace API: every request, its reply, and the types that they carry.
//!
//! These types are sent to pod workers as JSON, so the names of their variants and fields are part
//! of the worker protocol.

mod checkpoint;
mod clone;
mod files;
mod keys;
mod process;

use serde::{Deserialize, Serialize};
use wharfd_protocol::tools::{
    DeleteFile, Deleted, EditFile, Edited, FileContent, FileList, ListFiles, Matches, MoveFile,
    Moved, ReadFile, SearchFiles, WriteFile, Written,
};
use wharfd_protocol::{Base, Head};

pub use self::checkpoint::{
    CatchUp, CaughtUp, Checkpoint, Count, Counted, Diff, DiffPage, ForgetIgnored, ListUnrecorded,
    MakePlan, Merge, ObjectName, Planned, PrepareCheckpoint, Rescan, Restore, ShareCheckpoints,
    Span,
};
pub use self::clone::*;
pub use self::files::{FileVersions, Mirror, ReadGuidance};
pub use self::keys::Input;
pub use self::process::{
    CopyAgentHome, End, Files, HasProcesses, ListTerminals, Listed, Page, Peer, Program,
    ReadTerminal, Sandbox, Start, Survey, Surveyed, TerminalState, Until, Wait,
};

/// A program's stdin and stdout.
pub type Stream = tokio::io::BufReader<tokio::net::UnixStream>;

/// The connection to an outside agent.
pub struct AgentStream {
    pub stream: Stream,
    /// Whether the stream has the lines of [`wharfd_protocol::tape`]. If not, the holder or the pod is
    /// older than the host. The stream is then the agent's stdin and stdout, and the agent ends with it.
    pub has_tape: bool,
}

/// A request, paired with the type of its reply.
pub trait Operation: Into<Request> {
    type Output;

    /// Returns `None` if the reply is to another kind of request.
    fn output(reply: Reply) -> Option<Self::Output>;
}

/// Defines `Request` and `Reply`, with one variant and one `Operation` for each line.
macro_rules! operations {
    ($($(#[$attribute:meta])* $request:ident => $output:ty,)*) => {
        #[derive(Serialize, Deserialize)]
        pub enum Request { $($(#[$attribute])* $request($request),)* }

        #[derive(Serialize, Deserialize)]
        pub enum Reply { $($(#[$attribute])* $request($output),)* }

        $(impl From<$request> for Request {
            fn from(request: $request) -> Self {
                Self::$request(request)
            }
        }

        impl Operation for $request {
            type Output = $output;

            fn output(reply: Reply) -> Option<$output> {
                if let Reply::$request(output) = reply { Some(output) } else { None }
            }
        })*
    };
}

operations! {
    ReadFile => FileContent,
    WriteFile => Written,
    EditFile => Edited,
    ListFiles => FileList,
    SearchFiles => Matches,
    MoveFile => Moved,
    DeleteFile => Deleted,
    Mirror => u64,
    Start => TerminalState,
    #[serde(rename = "Look")]
    ReadTerminal => TerminalState,
    ListTerminals => Vec<Listed>,
    Survey => Surveyed,
    HasProcesses => bool,
    End => (),
    Checkpoint => ObjectName,
    Diff => DiffPage,
    MakePlan => Planned,
    Restore => (),
    CloneFrom => Cloned,
    RecordStart => Cloned,
    CopyIncluded => bool,
    ReadHead => Option<Head>,
    FindBase => Option<Base>,
    CountBehind => u64,
    Fetch => Fetched,
    MergeFetched => Merged,
    FindBranch => Option<String>,
    Commit => Committed,
    Publish => (),
    ResetHead => (),
    CheckApply => (),
    HasUnsavedCommits => bool,
    ListConflicts => Vec<String>,
    ShareCheckpoints => (),
    CopyAgentHome => (),
}
