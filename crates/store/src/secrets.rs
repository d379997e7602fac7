//! A session's settings that may hold credentials. They are stored beside the log, never in it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wharfd_protocol::tools::ServerAddress;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Secrets {
    /// `KEY=value` pairs for the session's commands.
    pub env: Vec<String>,
    /// The MCP servers that an editor has passed in, by name.
    pub mcp_servers: BTreeMap<String, ServerAddress>,
}
