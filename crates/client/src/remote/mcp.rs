//! The parts of MCP's messages that the client uses.

#[cfg(test)]
mod tests;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use wharfd_protocol::{Code, Error, Image, Object, Output, Result};

use crate::VERSION;

pub(super) const REVISION: &str = "2026-07-28";

pub(super) struct McpRequest {
    pub method: &'static str,
    /// The tool's name or the resource's URI, which MCP requires in the `mcp-name` header.
    pub name_header: Option<String>,
    pub body: Value,
}

impl McpRequest {
    pub fn call_tool(tool: &str, arguments: &Object, wants_progress: bool) -> Self {
        let mut params = json!({"name": tool, "arguments": arguments});
        if wants_progress {
            params["_meta"]["progressToken"] = 1.into();
        }
        Self::new("tools/call", Some(tool), params)
    }

    pub fn list_tools() -> Self {
        Self::new("tools/list", None, json!({}))
    }

    pub fn read_resource(uri: &str) -> Self {
        Self::new("resources/read", Some(uri), json!({"uri": uri}))
    }

    pub fn watch_resource(uri: &str) -> Self {
        let params = json!({"notifications": {"resourceSubscriptions": [uri]}});
        Self::new("subscriptions/listen", None, params)
    }

    fn new(method: &'static str, name: Option<&str>, mut params: Value) -> Self {
        let meta = &mut params["_meta"];
        meta["io.modelcontextprotocol/protocolVersion"] = REVISION.into();
        meta["io.modelcontextprotocol/clientInfo"] = json!({"name": "wharf", "version": VERSION});
        meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
        let mut body = json!({"jsonrpc": "2.0", "id": 1, "method": method});
        // Moved in afterwards, because `json!` would copy what may be a whole file.
        body["params"] = params;
        Self { method, name_header: name.map(header_value), body }
    }
}

/// Encodes text that a header cannot hold, or that looks encoded already, as MCP specifies.
fn header_value(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.starts_with("=?") {
        return text.to_owned();
    }
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}

/// A JSON-RPC response or notification.
#[derive(Deserialize)]
pub(super) struct Message {
    /// Required, so that other JSON, such as an HTTP error's body, does not parse as a message.
    #[serde(rename = "jsonrpc")]
    _version: String,
    pub result: Option<Value>,
    pub error: Option<RpcError>,
    method: Option<String>,
    params: Option<NotificationParams>,
}

#[derive(Deserialize)]
struct NotificationParams {
    message: Option<String>,
}

impl Message {
    pub fn is_resource_update(&self) -> bool {
        self.method.as_deref() == Some("notifications/resources/updated")
    }

    /// The text of a progress notification.
    pub fn into_progress(self) -> Option<String> {
        self.params?.message
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct RpcError {
    message: String,
    data: Value,
}

impl From<RpcError> for Error {
    fn from(RpcError { message, data }: RpcError) -> Self {
        // The data is Wharf's error body, except that MCP's "resource not found" has the URI.
        Self::from_body(&data.to_string()).unwrap_or_else(|| match data.get("uri") {
            Some(_) => Code::SessionNotFound.because(message),
            None => Code::Internal.because(message),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ToolResult {
    /// The text, and then an image if there is one.
    content: Vec<Content>,
    structured_content: Value,
    is_error: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    text: String,
    mime_type: Option<String>,
    data: Option<String>,
}

impl ToolResult {
    pub fn into_output(self) -> Result<Output> {
        let mut content = self.content.into_iter();
        let text = content.next().unwrap_or_default().text;
        if self.is_error {
            // The body does not parse if a newer host sends a code that this build does not know.
            return Err(Error::from_body(&text).unwrap_or_else(|| Code::Internal.because(text)));
        }
        let image = content
            .next()
            .and_then(|it| Some(Image { mime_type: it.mime_type?, base64: it.data? }));
        Ok(Output { structured: self.structured_content, text, image })
    }
}

#[derive(Deserialize)]
pub(super) struct ToolList<Tool> {
    pub tools: Vec<Tool>,
}

#[derive(Deserialize)]
pub(super) struct ResourceContents {
    contents: Vec<Content>,
}

impl ResourceContents {
    pub fn into_text(self) -> String {
        self.contents.into_iter().next().unwrap_or_default().text
    }
}
