//! What a session needs that may hold credentials. It is kept beside the log, and never in it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Secrets {
    /// `KEY=value` pairs for its commands.
    pub env: Vec<String>,
    /// The MCP servers that an editor has passed in, by name.
    pub mcp_servers: BTreeMap<String, ServerAddress>,
}

/// How an MCP server is reached: by `command` or by `url`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerAddress {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
}
