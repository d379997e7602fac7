//! The backend for the host in this process.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::json;
use wharfd_host::{Access, Host, Principal, Progress};
use wharfd_protocol::tools::{SessionList, SessionStatus};
use wharfd_protocol::{Object, Output, Request, Result};

use super::backend::Backend;
use super::uri::APP_URI;

pub(super) struct LocalBackend {
    pub host: Arc<Host>,
    /// The MCP description of each listed tool, in the order of the host's table.
    tools: Vec<Tool>,
}

impl LocalBackend {
    pub fn new(host: Arc<Host>) -> Self {
        Self { tools: host.table.tools().map(describe).collect(), host }
    }
}

impl Backend for LocalBackend {
    async fn tools(&self, principal: &Principal) -> Result<Vec<Tool>> {
        let allowed = self
            .host
            .table
            .tools()
            .zip(&self.tools)
            .filter(|(tool, _)| tool.is_allowed_for(principal));
        Ok(allowed.map(|(_, described)| described.clone()).collect())
    }

    async fn call(
        &self,
        principal: &Principal,
        tool: &str,
        arguments: Object,
        progress: Option<Progress>,
    ) -> Result<Output> {
        self.host.call(principal, tool, arguments, progress).await
    }

    async fn transcript(&self, principal: &Principal, session: &str) -> Result<String> {
        self.host.transcripts.read(principal, session).await
    }

    async fn changes(
        &self,
        principal: &Principal,
        session: &str,
    ) -> Result<BoxStream<'static, ()>> {
        let changes = self.host.transcripts.watch(principal, session).await?;
        let later = stream::unfold(changes, |mut changes| async move {
            changes.next().await.then_some(((), changes))
        });
        Ok(stream::iter([()]).chain(later).boxed())
    }

    fn heartbeat(&self) -> Duration {
        self.host.config.limits.heartbeat()
    }
}

fn describe(tool: &wharfd_host::Tool) -> Tool {
    let annotations = ToolAnnotations::new()
        .read_only(tool.access == Access::Read)
        .destructive(matches!(tool.access, Access::Write | Access::Run | Access::End))
        .open_world(tool.access == Access::Run);
    let described = Tool::new(tool.name, tool.description, tool.input_schema.clone())
        .with_raw_output_schema(tool.output_schema.clone())
        .with_annotations(annotations);
    match tool.name {
        // A client that supports MCP Apps shows the results of these tools in Wharf's app.
        SessionList::TOOL | SessionStatus::TOOL => {
            let meta = Object::from_iter([("ui".into(), json!({"resourceUri": APP_URI}))]);
            described.with_meta(meta.into())
        }
        _ => described,
    }
}
