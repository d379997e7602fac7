//! Talking to models. Internal to Wharf: this API is not offered to other programs.
//!
//! A [`Conversation`] is rebuilt from log entries and says what a turn does next. A [`Client`]
//! sends it to a provider. No provider's shapes are known outside `wire`.

mod client;
mod compaction;
mod conversation;
mod error;
mod model;
mod request;
mod wire;

pub use client::{Client, http_client};
pub use compaction::{Compaction, Keep};
pub use conversation::{CallState, Conversation, Next};
pub use error::{Failure, ModelError};
pub use model::{Model, Provider, Secret};
pub use request::{Request, ToolSpec};
