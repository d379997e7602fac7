//! Talking to models. Internal to Wharf: this API is not offered to other programs.
//!
//! A [`Conversation`] is rebuilt from log entries and says what a turn does next. A [`Client`]
//! sends it to a provider. No provider's shapes are known outside `wire`, ACP's outside
//! [`OutsideAgent`], or MCP's outside [`ToolServer`].

mod client;
mod compaction;
mod conversation;
mod error;
mod json;
mod lines;
mod model;
mod outside;
mod request;
mod secret;
mod size;
mod tool_server;
mod wire;

pub use client::{Client, News, http_client};
pub use compaction::{Compaction, Keep};
pub use conversation::{CallState, Conversation, Next};
pub use error::{Failure, ModelError};
pub use lines::{LONGEST_MESSAGE, acp_transport, lines};
pub use model::{Model, Provider};
pub use outside::{Heard, OutsideAgent, OutsideCall, Permission, Stage};
pub use request::{Request, ToolSpec};
pub use secret::{SHORTEST_SECRET, Secret, redact};
pub use tool_server::{ServerTool, ToolServer};
