//! Commands and terminals. A command is a terminal with a pipe in place of a PTY. While either runs
//! it belongs to the session's holder; then, to its folder on disk.

mod client;
mod holder;
mod launch;
mod link;
mod output;
mod record;
mod spool;
mod watcher;

pub(crate) use self::client::Programs;
pub use self::holder::hold;
