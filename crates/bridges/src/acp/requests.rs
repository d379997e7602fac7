//! The parameters of the editor's requests, and their conversion to what Wharf's tools take.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wharfd_protocol::tools::{ServerAddress, SessionPrompt, SessionSetServers};
use wharfd_protocol::{Code, Result};

pub(super) const LOAD: &str = "session/load";
pub(super) const PROMPT: &str = "session/prompt";
pub(super) const CANCEL: &str = "session/cancel";

/// Missing parameters count as an empty object.
pub(super) fn parse<T: DeserializeOwned + Default>(params: Value) -> Result<T> {
    let parsed = serde_json::from_value::<Option<T>>(params).map(Option::unwrap_or_default);
    parsed.map_err(|error| Code::InvalidArgument.because(format!("Invalid parameters: {error}.")))
}

/// The session that a message names. If it names none this is empty, which the host rejects.
pub(super) fn session_id(params: &Value) -> String {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        session_id: String,
    }
    Params::deserialize(params).unwrap_or_default().session_id
}

#[derive(Default, Deserialize)]
pub(super) struct NewSession {
    pub cwd: Option<PathBuf>,
    #[serde(flatten)]
    pub servers: McpServers,
}

#[derive(Default, Deserialize)]
pub(super) struct ListSessions {
    pub cwd: Option<PathBuf>,
    pub cursor: Option<String>,
}

/// The editor's MCP servers, which it passes whenever it opens, loads or resumes a session.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct McpServers {
    mcp_servers: Option<Vec<McpServer>>,
}

#[derive(Deserialize)]
struct McpServer {
    #[serde(default)]
    name: String,
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<Vec<NameAndValue>>,
    url: Option<String>,
    headers: Option<Vec<NameAndValue>>,
}

#[derive(Deserialize)]
struct NameAndValue {
    name: String,
    value: String,
}

impl From<McpServers> for SessionSetServers {
    fn from(McpServers { mcp_servers }: McpServers) -> Self {
        let map = |pairs: Option<Vec<NameAndValue>>| -> BTreeMap<_, _> {
            pairs.into_iter().flatten().map(|pair| (pair.name, pair.value)).collect()
        };
        let servers = mcp_servers.into_iter().flatten().map(|server| {
            let McpServer { name, command, args, env, url, headers } = server;
            let args = args.unwrap_or_default();
            (name, ServerAddress { command, args, env: map(env), url, headers: map(headers) })
        });
        Self { servers: servers.collect() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Prompt {
    prompt: Vec<ContentBlock>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContentBlock {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    uri: Option<String>,
    /// An image, in base64.
    data: Option<String>,
    resource: Option<EmbeddedResource>,
}

#[derive(Deserialize)]
struct EmbeddedResource {
    uri: String,
    /// `None` for a binary resource.
    text: Option<String>,
    blob: Option<String>,
}

impl Prompt {
    /// Joins the texts into one, with a space between any two that would otherwise touch.
    pub fn into_request(self) -> Result<SessionPrompt> {
        let is_visible = |c: char| !c.is_whitespace();
        let (mut text, mut images) = (String::new(), Vec::new());
        for block in self.prompt {
            let part = block.into_text(&mut images)?;
            if text.ends_with(is_visible) && part.starts_with(is_visible) {
                text.push(' ');
            }
            text += &part;
        }
        if text.trim().is_empty() && !images.is_empty() {
            text = "[An image]".into();
        }
        let images = (!images.is_empty()).then_some(images);
        Ok(SessionPrompt { until_check: None, text, images, wait_seconds: Some(0.0) })
    }
}

impl ContentBlock {
    /// An image has no text, and is added to `images`. The host checks that it is one.
    fn into_text(self, images: &mut Vec<String>) -> Result<String> {
        let base64 = match self {
            Self { text: Some(text), .. } => return Ok(text),
            Self { kind, uri: Some(uri), .. } if kind == "resource_link" => return Ok(uri),
            Self { resource: Some(EmbeddedResource { uri, text: Some(text), .. }), .. } => {
                return Ok(format!("\n\n<context uri={uri:?}>\n{text}\n</context>\n\n"));
            }
            Self { kind, data: Some(base64), .. } if kind == "image" => base64,
            Self { resource: Some(EmbeddedResource { blob: Some(base64), .. }), .. } => base64,
            _ => {
                return Err(
                    Code::InvalidArgument.because("A prompt can hold only text and images.")
                );
            }
        };
        images.push(format!("data:;base64,{base64}"));
        Ok(String::new())
    }
}
