//! Talking to models. Internal to Wharf: this API is not offered to other programs.
//!
//! A [`Conversation`] is rebuilt from log entries and says what a turn does next. A
//! [`Consultation`] gets the model's reply to it, through a [`Client`]. No provider's shapes are known outside `wire`, ACP's outside
//! [`OutsideAgent`], or MCP's outside [`ToolServer`].

mod briefing;
mod check;
mod client;
mod compaction;
mod consultation;
mod conversation;
mod error;
mod http;
mod json;
mod lines;
mod names;
mod outside;
mod request;
mod size;
mod tool_server;
mod truncation;
mod wire;

pub use client::{Client, News};
pub use consultation::{Answer, Consultation};
pub use conversation::{CallState, Conversation, Next, Preamble};
pub use error::ModelError;
pub use http::http_client;
pub use lines::{LONGEST_MESSAGE, acp_transport, lines};
pub use outside::{Heard, OutsideAgent, OutsideCall, Permission, Stage};
pub use request::ToolSpec;
pub use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
pub use tool_server::{ServerTool, ToolServer};
pub use wharfd_config::{Model, Provider, SHORTEST_SECRET, Secret, is_openai, redact};
