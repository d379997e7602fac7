//! What an agent says about itself when it is initialised.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::field;

/// The response to `initialize`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Profile {
    #[serde(deserialize_with = "field::value")]
    pub protocol_version: u64,
    #[serde(deserialize_with = "field::objects")]
    pub auth_methods: Vec<AuthMethod>,
    #[serde(deserialize_with = "field::object")]
    pub agent_capabilities: Capabilities,
    #[serde(rename = "_meta", deserialize_with = "field::object")]
    extensions: Extensions,
}

impl Profile {
    pub fn can_steer(&self) -> bool {
        self.extensions.steering.supported
    }

    pub fn can_fork(&self) -> bool {
        self.agent_capabilities.session_capabilities.fork.is_object()
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct AuthMethod {
    #[serde(deserialize_with = "field::value")]
    pub id: String,
    #[serde(deserialize_with = "field::value")]
    pub name: String,
    #[serde(rename = "type", deserialize_with = "field::value")]
    pub kind: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Capabilities {
    #[serde(deserialize_with = "field::value")]
    pub load_session: bool,
    #[serde(deserialize_with = "field::object")]
    pub mcp_capabilities: Flags,
    #[serde(deserialize_with = "field::object")]
    pub prompt_capabilities: Flags,
    #[serde(deserialize_with = "field::object")]
    pub session_capabilities: SessionCapabilities,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Extensions {
    #[serde(deserialize_with = "field::object")]
    steering: Flags,
}

/// The flags that Wharf reads from several groups of capabilities.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Flags {
    #[serde(deserialize_with = "field::value")]
    pub http: bool,
    #[serde(deserialize_with = "field::value")]
    pub image: bool,
    #[serde(deserialize_with = "field::value")]
    supported: bool,
}

/// Each is an object if the agent has that method.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SessionCapabilities {
    pub resume: Value,
    fork: Value,
}
