//! Wharf's faces. Internal to Wharf: this API is not offered to other programs.
//!
//! [`serve`] runs a host behind HTTP.

mod auth;
mod http;
mod mcp;
mod serve;
mod web;

pub use http::openapi;
pub use mcp::{Backend, Factory, Handler, Mode, encode, object, transcript_uri};
pub use serve::{Next, Serving, check, serve};

const VERSION: &str = env!("CARGO_PKG_VERSION");
