//! Running commands and terminals. Both are "programs": a terminal has a PTY, and a command a pipe.
//!
//! A session's running programs belong to its holder, a separate process, so that they outlive the
//! host. Once a program has ended, everything that is known about it is in its folder on disk.
//!
//! | Module | Runs in | Job |
//! |---|---|---|
//! | `client` | the host | Asks the holder, or reads the folder of an ended program. Start here |
//! | `holder` | the holder | Starts programs, reads their output and types to them |
//! | `protocol` | both | The messages between the two |
//! | `folder`, `scrollback` | both | A program's files on disk |
//! | `kill` | both | Finds and kills the processes of a program or a session |
//! | `trials` | the host | Finds out whether a holder can have namespaces and a cgroup |
//! | `pattern` | both | Matches a `wait_for` pattern against output |
//!
//! Holders and their files outlive an upgrade of Wharf, so the protocol and the files are released
//! formats. They may gain fields, but nothing in them may be renamed or removed.

mod client;
mod folder;
mod holder;
mod kill;
mod pattern;
mod protocol;
mod scrollback;
mod trials;

pub(crate) use self::client::Programs;
pub use self::client::has_holder;
pub use self::holder::hold;
pub use self::trials::{limits_allowed, namespaces_allowed, try_limits, try_namespaces};
