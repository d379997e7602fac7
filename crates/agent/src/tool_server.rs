//! A client of another MCP server, whose tools the built-in agent may call.

mod catalog;
mod http;
mod schema;

use std::error::Error;
use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion,
};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::IntoTransport;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use wharfd_store::{Image, ToolOutcome};

pub use self::catalog::ServerTool;
use crate::json::{items, text};

type Service = RunningService<RoleClient, ClientConfig>;

/// A connection, and the tools that the server listed on it at one moment. Clones share the
/// connection, which closes when the last of them is dropped.
#[derive(Clone)]
pub struct ToolServer {
    name: String,
    service: Arc<Service>,
    /// Sorted by name, whatever order the server gave.
    pub tools: Vec<ServerTool>,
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

impl ToolServer {
    /// Connects to a program with `initialize`, because many exit on any other first request.
    pub async fn on_stream(
        name: &str,
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
    ) -> Result<Self, String> {
        Self::open(name, tokio::io::split(stream), Handshake::Initialize).await
    }

    /// Connects to a program that speaks only the revisions without `initialize`.
    pub async fn discover_on_stream(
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
        Self { name: name.into(), service, tools: vec![], unusable: vec![] }.list_again().await
    }

    /// The same connection with the server's current tools. Asking works with every server, whereas
    /// many change their list without sending a notification.
    pub async fn list_again(&self) -> Result<Self, String> {
        let (tools, unusable) = catalog::list(&self.name, &self.service).await?;
        Ok(Self { name: self.name.clone(), service: self.service.clone(), tools, unusable })
    }

    /// Calls a tool. If the future is dropped, rmcp sends the server `notifications/cancelled`.
    pub async fn call(
        &self,
        tool: &ServerTool,
        arguments: Map<String, Value>,
    ) -> Result<ToolOutcome, String> {
        let request = CallToolRequestParams::new(tool.own_name.clone())
            .with_arguments(tool.with_own_argument_names(arguments));
        let result = self.service.call_tool(request).await.map_err(|error| error.to_string())?;
        Ok(outcome(&json!(result)))
    }
}

/// The text and the first image of a result. Any other content is named, so that the model knows
/// that there was more.
fn outcome(result: &Value) -> ToolOutcome {
    let (mut texts, mut image) = (Vec::new(), None);
    for block in items(&result["content"]) {
        let words = [&block["text"], &block["resource"]["text"], &block["uri"]];
        match (words.into_iter().find_map(Value::as_str), text(&block["type"])) {
            (Some(words), _) => texts.push(words.to_owned()),
            (None, "image") if image.is_none() => {
                let (mime_type, base64) = (text(&block["mimeType"]), text(&block["data"]));
                image = Some(Image { mime_type: mime_type.into(), base64: base64.into() });
            }
            (None, kind) => texts.push(format!("[Not shown: a block of type {kind}]")),
        }
    }
    let text = match (texts.join("\n"), &result["structuredContent"]) {
        (text, _) if !text.is_empty() => text,
        (_, Value::Null) => "[No text]".into(),
        (_, structured) => structured.to_string(),
    };
    ToolOutcome { text, is_error: result["isError"] == true, image, ..ToolOutcome::default() }
}
