//! The client of an MCP server, whose tools the built-in agent may call.
//!
//! Start at [`McpServer`], which connects to a program's pipes or to a URL (`http.rs`). `catalog.rs`
//! lists the server's tools, and `schema.rs` rewrites their schemas so that providers accept them.

mod catalog;
mod http;
mod schema;

use std::error::Error;
use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock,
    Implementation, ProtocolVersion, ResourceContents,
};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::IntoTransport;
use serde_json::{Map, Value};
use tokio::io::{AsyncRead, AsyncWrite};
use wharfd_protocol::{Image, ToolOutcome};

pub use self::catalog::McpTool;

type Service = RunningService<RoleClient, ClientConfig>;

/// A connection, and the tools that the server last listed on it. Clones share the
/// connection, which closes when the last of them is dropped.
#[derive(Clone)]
pub struct McpServer {
    name: String,
    service: Arc<Service>,
    /// Sorted by name, whatever order the server gave.
    pub tools: Vec<McpTool>,
    /// The tools that cannot be offered to a model: the server's name for each, and the reason.
    pub unusable: Vec<(String, String)>,
}

/// The first request on a connection.
#[derive(Clone, Copy)]
enum Handshake {
    /// `initialize`, which every revision before 2026-07-28 requires.
    Initialize,
    /// `server/discover`, followed by `initialize` if the server answers that it is older.
    Discover,
}

impl McpServer {
    /// Connects to a program. The handshake is `initialize`, because many servers exit on any other
    /// first request.
    pub async fn connect_stream(
        name: &str,
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
    ) -> Result<Self, String> {
        Self::open(name, tokio::io::split(stream), Handshake::Initialize).await
    }

    /// Connects to a program that speaks only the revisions without `initialize`.
    pub async fn discover_stream(
        name: &str,
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
    ) -> Result<Self, String> {
        Self::open(name, tokio::io::split(stream), Handshake::Discover).await
    }

    async fn open<E, A>(
        name: &str,
        transport: impl IntoTransport<RoleClient, E, A>,
        handshake: Handshake,
    ) -> Result<Self, String>
    where
        E: Error + Send + Sync + 'static,
    {
        let lifecycle = match handshake {
            Handshake::Initialize => ClientLifecycleMode::Initialize,
            Handshake::Discover => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                legacy_version: None,
            },
        };
        let wharf = Implementation::new("wharf", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), wharf)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let service = serve_client_with_lifecycle(client, transport, lifecycle)
            .await
            .map_err(|error| error.to_string())?;
        let service = Arc::new(service);
        Self { name: name.into(), service, tools: vec![], unusable: vec![] }.refresh_tools().await
    }

    /// The same connection with the server's current tools. The list is requested each time,
    /// because many servers change it without sending a notification.
    pub async fn refresh_tools(&self) -> Result<Self, String> {
        let (tools, unusable) = catalog::list(&self.name, &self.service).await?;
        Ok(Self { name: self.name.clone(), service: self.service.clone(), tools, unusable })
    }

    /// Calls a tool. If the future is dropped, rmcp sends the server `notifications/cancelled`.
    pub async fn call(
        &self,
        tool: &McpTool,
        arguments: Map<String, Value>,
    ) -> Result<ToolOutcome, String> {
        let request = CallToolRequestParams::new(tool.original_name.clone())
            .with_arguments(tool.with_original_argument_names(arguments));
        let result = self.service.call_tool(request).await.map_err(|error| error.to_string())?;
        Ok(outcome(result))
    }
}

/// Converts a result to its text and its first image. Any other content is replaced by a note, so
/// that the model knows that there was more.
fn outcome(result: CallToolResult) -> ToolOutcome {
    let not_shown = |kind| format!("[Not shown: a block of type {kind}]");
    let (mut texts, mut image) = (Vec::new(), None);
    for block in result.content {
        texts.push(match block {
            ContentBlock::Text(block) => block.text,
            ContentBlock::Image(block) if image.is_none() => {
                image = Some(Image { mime_type: block.mime_type, base64: block.data });
                continue;
            }
            ContentBlock::Image(_) => not_shown("image"),
            ContentBlock::Audio(_) => not_shown("audio"),
            ContentBlock::Resource(block) => match block.resource {
                ResourceContents::TextResourceContents { text, .. } => text,
                _ => not_shown("resource"),
            },
            ContentBlock::ResourceLink(link) => link.uri,
            _ => not_shown("unknown"),
        });
    }
    let text = match (texts.join("\n"), result.structured_content) {
        (text, _) if !text.is_empty() => text,
        (_, None | Some(Value::Null)) => "[No text]".into(),
        (_, Some(structured)) => structured.to_string(),
    };
    ToolOutcome { text, is_error: result.is_error == Some(true), image, ..ToolOutcome::default() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_result_becomes_text_and_at_most_one_image() {
        let text = |text| json!({"type": "text", "text": text});
        let image = |data| json!({"type": "image", "mimeType": "image/png", "data": data});
        let link = json!({"type": "resource_link", "uri": "file:///a", "name": "a"});
        for (result, expected_text, expected_image) in [
            (json!({"content": [text("a"), link]}), "a\nfile:///a", None),
            (json!({"content": [text("a")], "structuredContent": {"n": 1}}), "a", None),
            (json!({"content": [], "structuredContent": {"n": 1}}), r#"{"n":1}"#, None),
            (json!({"content": [image("AA")]}), "[No text]", Some("AA")),
            (
                json!({"content": [image("AA"), image("BB")]}),
                "[Not shown: a block of type image]",
                Some("AA"),
            ),
        ] {
            let outcome = outcome(serde_json::from_value(result).unwrap());
            assert_eq!(outcome.text, expected_text);
            assert_eq!(outcome.image.map(|it| it.base64).as_deref(), expected_image);
        }
    }
}
