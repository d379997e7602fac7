//! Makes MCP handlers for the host in this process.

use std::sync::Arc;

use rmcp::ServiceExt;
use tokio::io::{AsyncRead, AsyncWrite};
use wharfd_host::{Access, Host, Principal, Table};
use wharfd_protocol::Request;
use wharfd_protocol::tools::{
    SessionApprove, SessionCancel, SessionList, SessionPrompt, SessionStatus, SessionWait,
};

use super::handler::{Handler, Mode};
use super::local::LocalBackend;

/// The tools that tasks, approval forms and resources call, each with the access that it must declare.
const REQUIRED_TOOLS: [(&str, Access); 6] = [
    (SessionList::TOOL, Access::Read),
    (SessionStatus::TOOL, Access::Read),
    (SessionWait::TOOL, Access::Read),
    (SessionPrompt::TOOL, Access::Run),
    (SessionApprove::TOOL, Access::Run),
    (SessionCancel::TOOL, Access::End),
];

/// Makes a handler for each request, transport session or connection. They share only the host.
#[derive(Clone)]
pub struct Factory(Arc<LocalBackend>);

impl Factory {
    /// The error says what is wrong with the host's tool table or roles.
    pub fn new(host: Arc<Host>) -> Result<Self, String> {
        let factory = Self(Arc::new(LocalBackend::new(host)));
        factory.handler(Mode::Throwaway).check()?;
        Ok(factory)
    }

    pub(super) fn backend(&self) -> Arc<LocalBackend> {
        self.0.clone()
    }

    pub(super) fn handler(&self, mode: Mode) -> Handler<LocalBackend> {
        Handler::new(self.backend(), mode)
    }

    /// Serves newline-delimited MCP on `stream` until it ends. Every request is made as `principal`.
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

impl Handler<LocalBackend> {
    fn check(self) -> Result<(), String> {
        let host = &self.backend.host;
        host.table.check().map_err(|reason| format!("the tool table: {reason}"))?;
        host.table.check_roles(&host.config.roles)?;
        check_required_tools(&host.table)
    }
}

fn check_required_tools(table: &Table) -> Result<(), String> {
    for (name, access) in REQUIRED_TOOLS {
        if !table.tools().any(|tool| tool.name == name && tool.access == access) {
            return Err(format!("MCP needs {name:?}: add it with {access:?} access"));
        }
    }
    Ok(())
}
