//! [`RemoteHost`], the client of a host in another process.
//!
//! It speaks MCP revision 2026-07-28, which has no handshake. Each call therefore stands alone, and
//! looks for the host again, so the client outlives restarts of the host.
//!
//! `mcp` has the message formats, `http` sends the requests, and `local_session` adds the caller's
//! folder and `PATH` to `session_new`.

mod http;
mod local_session;
mod mcp;

use futures::StreamExt;
use futures::stream::BoxStream;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;
use wharfd_protocol::tools::SessionNew;
use wharfd_protocol::{Code, Object, Output, Request, Result};

use self::http::{Transport, connection_lost};
use self::mcp::{McpRequest, Message, ResourceContents, ToolList, ToolResult};
use crate::client::Client;
use crate::locate::{StartPolicy, Target};

#[derive(Clone)]
pub struct RemoteHost {
    transport: Transport,
}

impl Client for RemoteHost {
    async fn call_tool(&self, tool: &str, arguments: Object) -> Result<Output> {
        self.call_with_progress(tool, arguments, None).await
    }
}

impl RemoteHost {
    /// Connects to nothing yet. The start policy is [`StartPolicy::Always`].
    pub fn new(target: Target) -> anyhow::Result<Self> {
        Ok(Self { transport: Transport::new(target)? })
    }

    pub fn with_start_policy(&self, start_policy: StartPolicy) -> Self {
        Self { transport: Transport { start_policy, ..self.transport.clone() } }
    }

    pub fn target(&self) -> &Target {
        &self.transport.target
    }

    /// The host's URL, without a path. Like a call, this may start a host.
    pub async fn url(&self) -> anyhow::Result<String> {
        Ok(self.transport.locate().await?.url)
    }

    /// Calls a tool, and sends the text of each progress notification to `progress`.
    pub async fn call_with_progress(
        &self,
        tool: &str,
        mut arguments: Object,
        progress: Option<watch::Sender<String>>,
    ) -> Result<Output> {
        if tool == SessionNew::TOOL && !matches!(self.target(), Target::Url(_)) {
            local_session::add_caller_context(&mut arguments, std::env::var("PATH").ok());
        }
        let request = McpRequest::call_tool(tool, &arguments, progress.is_some());
        match self.request::<ToolResult>(request, progress).await {
            // A tool's own failure comes as a result, so this error means that the host has no MCP
            // endpoint, as with `--transport rest`.
            Err(error) if error.code == Code::NotFound => self.call_by_rest(tool, &arguments).await,
            result => result?.into_output(),
        }
    }

    /// MCP's description of each tool that the caller may call.
    pub async fn list_tools<Tool: DeserializeOwned>(&self) -> Result<Vec<Tool>> {
        Ok(self.request::<ToolList<Tool>>(McpRequest::list_tools(), None).await?.tools)
    }

    /// The text of an MCP resource.
    pub async fn read_resource(&self, uri: &str) -> Result<String> {
        let request = McpRequest::read_resource(uri);
        Ok(self.request::<ResourceContents>(request, None).await?.into_text())
    }

    /// Yields each time that the host reports a change to an MCP resource, until the connection ends.
    pub async fn watch_resource(&self, uri: &str) -> Result<BoxStream<'static, ()>> {
        let messages = self.transport.post_mcp(McpRequest::watch_resource(uri)).await?;
        Ok(messages.filter(|it| std::future::ready(it.is_resource_update())).map(drop).boxed())
    }

    /// A link that signs a browser in to the dashboard once.
    pub async fn sign_in_link(&self) -> anyhow::Result<String> {
        #[derive(Deserialize)]
        struct Link {
            code: String,
        }
        let Link { code } = self.transport.post_json("/auth/link", &Object::new()).await?;
        Ok(format!("{}/#code={}", self.url().await?, url_encode(&code)))
    }

    async fn call_by_rest(&self, tool: &str, arguments: &Object) -> Result<Output> {
        let path = format!("/api/tools/{}", url_encode(tool));
        let structured: Value = self.transport.post_json(&path, arguments).await?;
        Ok(Output { text: structured.to_string(), structured, image: None })
    }

    async fn request<T: DeserializeOwned>(
        &self,
        request: McpRequest,
        progress: Option<watch::Sender<String>>,
    ) -> Result<T> {
        let mut messages = self.transport.post_mcp(request).await?;
        while let Some(message) = messages.next().await {
            match message {
                Message { error: Some(error), .. } => return Err(error.into()),
                Message { result: Some(result), .. } => {
                    return serde_json::from_value(result).map_err(|error| {
                        Code::Internal.because(format!("The host's response is invalid: {error}."))
                    });
                }
                notification => {
                    if let (Some(progress), Some(text)) = (&progress, notification.into_progress())
                    {
                        progress.send_replace(text);
                    }
                }
            }
        }
        Err(connection_lost())
    }
}

fn url_encode(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
