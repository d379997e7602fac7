//! The unlisted tool that `wharf acp` calls to pass on an editor's MCP servers. The addresses may
//! contain secrets, so they do not implement `Debug`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tool::ToolOutput;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionSetServers {
    /// The servers, by name. They replace any that were set before.
    pub servers: BTreeMap<String, ServerAddress>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ServersSet {
    pub changed: bool,
}

impl ToolOutput for ServersSet {}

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
