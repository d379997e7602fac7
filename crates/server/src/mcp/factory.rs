//! Making handlers over a host in this process. There is no server object that they share.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use rmcp::ServiceExt;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite};
use wharfd_host::{Access, Host, Object, Output, Principal, Progress, Result};

use super::resources::APP;
use super::{Backend, Handler, object};

/// The tools that tasks, elicitation and resources are made of, and what each must be allowed.
const RELIED_ON: [(&str, Access); 6] = [
    ("session_list", Access::Read),
    ("session_status", Access::Read),
    ("session_wait", Access::Read),
    ("session_prompt", Access::Run),
    ("session_approve", Access::Run),
    ("session_cancel", Access::End),
];

#[derive(Clone)]
pub struct Factory(Arc<Local>);

/// How long a handler lives, and how it knows who is calling.
#[derive(Clone)]
pub enum Mode {
    /// For one HTTP request, which names its principal.
    Stateless,
    /// For one transport session, whose requests each name their principal.
    Stateful,
    /// For a transport that was handed in, with everything on it from one principal.
    Injected(Principal),
    /// To be checked and dropped. It has no caller.
    Throwaway,
}

impl Factory {
    /// The error says what is wrong with the host's tool table or roles.
    pub fn new(host: Arc<Host>) -> std::result::Result<Self, String> {
        let tools = host.table.tools().map(describe).collect();
        let factory = Self(Arc::new(Local { host, tools }));
        factory.handler(Mode::Throwaway).check()?;
        Ok(factory)
    }

    pub(crate) fn backend(&self) -> Arc<Local> {
        self.0.clone()
    }

    pub(crate) fn handler(&self, mode: Mode) -> Handler<Local> {
        Handler::new(self.0.clone(), mode)
    }

    /// Serves newline-delimited MCP on `stream` until it ends.
    pub async fn serve_injected(
        &self,
        principal: Principal,
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
    ) -> anyhow::Result<()> {
        let handler = self.handler(Mode::Injected(principal));
        handler.serve(tokio::io::split(stream)).await?.waiting().await?;
        Ok(())
    }
}

impl Handler<Local> {
    fn check(self) -> std::result::Result<(), String> {
        let table = &self.backend.host.table;
        table.check().map_err(|fault| format!("the tool table: {fault}"))?;
        wharfd_host::check_roles(&self.backend.host.config.roles, table)?;
        let has = |(name, access): &(&str, Access)| {
            table.tools().any(|tool| tool.name == *name && tool.access == *access)
        };
        match RELIED_ON.iter().find(|needed| !has(needed)) {
            Some((name, access)) => {
                Err(format!("MCP needs {name:?}: add it with {access:?} access"))
            }
            None => Ok(()),
        }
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
        "session_list" | "session_status" => {
            described.with_meta(object(json!({"ui": {"resourceUri": APP}})).into())
        }
        _ => described,
    }
}

pub(crate) struct Local {
    host: Arc<Host>,
    tools: Vec<Tool>,
}

impl Backend for Local {
    async fn tools(&self, principal: &Principal) -> Result<Vec<Tool>> {
        let allowed =
            self.host.table.tools().zip(&self.tools).filter(|(tool, _)| principal.may_call(tool));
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
        self.host.transcript(principal, session).await
    }

    async fn changes(
        &self,
        principal: &Principal,
        session: &str,
    ) -> Result<BoxStream<'static, ()>> {
        let changes = self.host.changes(principal, session).await?;
        let later = stream::unfold(changes, |mut changes| async move {
            changes.next().await.then_some(((), changes))
        });
        Ok(stream::iter([()]).chain(later).boxed())
    }

    fn heartbeat(&self) -> Duration {
        self.host.config.limits.heartbeat()
    }
}
