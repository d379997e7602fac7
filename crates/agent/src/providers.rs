//! Sending a request to a model and reading the reply, whichever API its provider has.
//!
//! Start at `retry.rs`: [`ModelClient::complete`] repeats a request that failed for a transient
//! reason, such as a rate limit or a dropped connection. Each attempt is one HTTP request
//! (`client.rs`) whose response is read by `stream.rs`. `adapters.rs` translates between the
//! provider-neutral [`Request`] and each API, and says how to add a provider.
//!
//! This module never removes anything from a conversation. If the provider refuses the request's
//! content, the error goes to the `next_reply` module, which tries smaller requests.

mod adapters;
mod check;
mod client;
mod error;
#[cfg(test)]
pub(crate) mod fixtures;
mod request;
mod retry;
mod signed_reasoning;
mod stream;
mod truncation;

pub use self::client::ModelClient;
pub use self::error::ModelError;
pub(crate) use self::error::{Cause, ErrorKind};
pub use self::request::ToolSpec;
pub(crate) use self::request::{CallResults, Message, Request};
pub(crate) use self::signed_reasoning::drop_stale_reasoning;
pub use self::stream::ModelProgress;
pub(crate) use self::stream::OnProgress;
pub(crate) use self::truncation::truncation_warning;
