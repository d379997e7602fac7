//! Models, outside agents and MCP servers. Internal to Wharf: this API is not offered to other
//! programs.
//!
//! | Module | Job |
//! |---|---|
//! | `next_reply` | Gets a model's next reply, and recovers if the provider refuses the request |
//! | `conversation` | Rebuilds the conversation from the log, and says what a turn does next |
//! | `providers` | Sends a request to a model and retries it, with one adapter per provider API |
//! | `acp` | The client of an outside agent |
//! | `mcp` | The client of an MCP server |
//!
//! Each of the first three builds on those below it. The message formats of the providers, ACP and
//! MCP are known only in `providers::adapters`, `acp` and `mcp`.

mod acp;
mod conversation;
#[cfg(test)]
mod fixtures;
mod http;
mod json;
mod lines;
mod mcp;
mod names;
mod next_reply;
mod providers;

pub use acp::{
    AgentEvent, CallStatus, Earlier, Failure, Opened, OutsideAgent, PermissionRequest,
    ToolCallUpdate,
};
pub use conversation::{CallState, Conversation, NextAction, RequestPrefix};
pub use http::http_client;
pub use lines::{LONGEST_MESSAGE, lines};
pub use mcp::{McpServer, McpTool};
pub use next_reply::{ReplyEntries, ReplyRequest};
pub use providers::{ModelClient, ModelError, ModelProgress, ToolSpec};
