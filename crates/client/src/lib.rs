//! Finds or starts a host, and calls it with the protocol's types. Internal to Wharf: this API is
//! not offered to other programs.

mod client;
pub mod daemon;
mod follow;
mod remote;
pub mod token;

pub use client::{Client, parse_result};
pub use follow::{Beat, Follower, entry_of, headline};
pub use remote::{Absent, Remote, Target};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn object(value: serde_json::Value) -> wharfd_protocol::Object {
    if let serde_json::Value::Object(object) = value { object } else { Default::default() }
}
