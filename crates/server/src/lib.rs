//! Wharf's faces. Internal to Wharf: this API is not offered to other programs.
//!
//! [`serve`] runs a host behind HTTP. [`Remote`] reaches one from another process, and [`bridge`]
//! and [`acp`] offer that on stdio. Protocol types go no further in than this crate.

mod acp;
mod auth;
mod bridge;
pub mod daemon;
mod follow;
mod http;
mod mcp;
mod remote;
mod serve;
mod stdio;
mod token;
mod web;

pub use acp::acp;
pub use bridge::bridge;
pub use follow::{Beat, Follower, entry_of, headline};
pub use http::openapi;
pub use mcp::{Factory, object};
pub use remote::{Absent, Remote, Target};
pub use serve::{Next, Serving, check, serve};
pub use wharfd_agent::LONGEST_MESSAGE;

const VERSION: &str = env!("CARGO_PKG_VERSION");
