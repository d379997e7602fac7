//! Serves a host over HTTP: MCP, REST and the dashboard. Internal to Wharf: this API is not offered to
//! other programs.
//!
//! Imports go one way, down this table.
//!
//! | Module | Job |
//! |---|---|
//! | `serve` | Starts and stops the server |
//! | `router` | Lists the routes, and the checks in front of each |
//! | `mcp`, `rest` | Turn a request into a call to one of the host's tools |
//! | `auth`, `web` | Find a request's principal; serve the dashboard's files |
//! | `http` | The origin check, request ids, bodies, error responses and event streams |
//!
//! The stdio bridge uses the same MCP [`Handler`], with a [`Backend`] that calls another process.

mod auth;
mod http;
mod mcp;
mod rest;
mod router;
mod serve;
mod web;

pub use mcp::{Backend, Factory, Handler, Mode, encode, transcript_uri};
pub use rest::openapi;
pub use serve::{Next, Serving, check, serve};

const VERSION: &str = env!("CARGO_PKG_VERSION");
