//! Finds or starts a host, and calls it with the protocol's types. Internal to Wharf: this API is
//! not offered to other programs.
//!
//! | Module | Job |
//! |---|---|
//! | `follow` | Follows a session's log and live text, as events to display |
//! | `remote` | [`RemoteHost`], which calls a host in another process over HTTP |
//! | `locate` | Finds the host's URL and token for each call, and starts a host if none runs |
//! | `daemon` | The lock and the `daemon.json` of a home's host. The host uses this too |
//! | `token` | The owner's token. The host uses this too |
//! | `client` | The [`Client`] trait, which turns a typed request into a tool call |
//! | `tool_calls` | Reads a logged call's arguments for display |
//!
//! Each module uses only those below it. Start at `client.rs`.

mod client;
pub mod daemon;
mod follow;
mod locate;
mod remote;
pub mod token;
mod tool_calls;

pub use client::{Client, parse_result};
pub use follow::{Follower, SessionEvent};
pub use locate::{StartPolicy, Target, base_url};
pub use remote::RemoteHost;
pub use tool_calls::{FileArguments, call_title};

const VERSION: &str = env!("CARGO_PKG_VERSION");
