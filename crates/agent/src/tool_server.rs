//! Another MCP server, whose tools the built-in agent may call.

use std::collections::BTreeMap;

use reqwest::Url;
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncWrite};
use wharfd_store::{Image, ToolOutcome};

use crate::json::items;
use crate::{ToolSpec, http_client};

/// Providers take no longer name.
const LONGEST_NAME: usize = 64;

/// Dropping it closes the connection.
pub struct ToolServer {
    service: RunningService<RoleClient, ()>,
    pub tools: Vec<ServerTool>,
}

pub struct ServerTool {
    /// Named `mcp__SERVER__TOOL`.
    pub spec: ToolSpec,
    /// By the server's own word.
    pub only_reads: bool,
    own_name: String,
}

impl ToolServer {
    pub async fn on_stream(
        name: &str,
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
    ) -> Result<Self, String> {
        Self::open(name, tokio::io::split(stream)).await
    }

    pub async fn at_url(
        name: &str,
        url: &str,
        headers: &BTreeMap<String, String>,
    ) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|error| format!("its url is wrong: {error}"))?;
        let http =
            http_client(url.scheme() == "https").build().map_err(|error| error.to_string())?;
        let headers = headers.iter().map(|(name, value)| {
            name.parse()
                .ok()
                .zip(value.parse().ok())
                .ok_or(format!("its header {name:?} is not valid"))
        });
        let settings = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers.collect::<Result<_, _>>()?);
        Self::open(name, StreamableHttpClientTransport::with_client(http, settings)).await
    }

    async fn open<E, A>(
        name: &str,
        transport: impl IntoTransport<RoleClient, E, A>,
    ) -> Result<Self, String>
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let lifecycle = ClientLifecycleMode::Auto { preferred_versions, legacy_version: None };
        let service = serve_client_with_lifecycle((), transport, lifecycle)
            .await
            .map_err(|error| error.to_string())?;
        let tools = service.list_all_tools().await.map_err(|error| error.to_string())?;
        let tools = tools.into_iter().map(|tool| {
            let full_name = full_name(name, &tool.name);
            let description = tool.description.unwrap_or_default().into();
            ServerTool {
                spec: ToolSpec { name: full_name.into(), description, schema: tool.input_schema },
                only_reads: tool.annotations.is_some_and(|it| it.read_only_hint == Some(true)),
                own_name: tool.name.into(),
            }
        });
        Ok(Self { service, tools: tools.collect() })
    }

    pub fn is_gone(&self) -> bool {
        self.service.is_transport_closed()
    }

    pub async fn call(
        &self,
        tool: &ServerTool,
        arguments: Map<String, Value>,
    ) -> Result<ToolOutcome, String> {
        let request = CallToolRequestParams::new(tool.own_name.clone()).with_arguments(arguments);
        let result =
            json!(self.service.call_tool(request).await.map_err(|error| error.to_string())?);
        let blocks = || items(&result["content"]).iter();
        let texts = blocks().filter_map(|it| {
            it["text"].as_str().or(it["resource"]["text"].as_str()).or(it["uri"].as_str())
        });
        let text = match (texts.collect::<Vec<_>>().join("\n"), &result["structuredContent"]) {
            (text, _) if !text.is_empty() => text,
            (_, Value::Null) => "[No text]".into(),
            (_, structured) => structured.to_string(),
        };
        let image = blocks().filter(|block| block["type"] == "image").find_map(|block| {
            Some(Image {
                mime_type: block["mimeType"].as_str()?.into(),
                base64: block["data"].as_str()?.into(),
            })
        });
        Ok(ToolOutcome { text, is_error: result["isError"] == true, image, result: None })
    }
}

/// A name that providers take. If it could be another tool's too, it ends in a hash of the real one.
fn full_name(server: &str, tool: &str) -> String {
    let plain = format!("mcp__{server}__{tool}");
    let mut name = plain.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let is_ambiguous = server.contains("__") || server.ends_with('_');
    if name != plain || name.len() > LONGEST_NAME || is_ambiguous {
        let hash = Sha256::digest(format!("{server}\0{tool}"));
        let suffix = format!("_{:08x}", u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]));
        name.truncate(LONGEST_NAME - suffix.len());
        name += &suffix;
    }
    name
}
