//! Wharf's faces. Internal to Wharf: this API is not offered to other programs.
//!
//! [`serve`] runs a host behind HTTP. [`Remote`] reaches one from another process, and [`bridge`]
//! offers that on stdio. Protocol types go no further in than this crate.

mod attach;
mod bridge;
pub mod daemon;
mod http;
mod mcp;
mod remote;
mod serve;
mod stdio;
mod token;

pub use attach::attach;
pub use bridge::bridge;
pub use mcp::Factory;
pub use remote::{Remote, Target};
pub use serve::{Next, Serving, serve};

const VERSION: &str = env!("CARGO_PKG_VERSION");
