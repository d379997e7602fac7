//! Connecting a session's MCP servers, and choosing which of their tools its model is offered.

use std::time::{Duration, Instant};

use wharfd_agent::{McpServer, McpTool};
use wharfd_config::PeerTable;
use wharfd_protocol::text::clip;
use wharfd_protocol::{Code, Object, Output, Result};

use super::RunningTurn;
use super::peers::{START_TIMEOUT, with_start_timeout};

/// OpenAI and others refuse a request with more tools than this.
const MAX_TOOLS: usize = 128;
const DEFAULT_TIMEOUT_SECONDS: u32 = 600;
/// A running server that takes longer to list its tools is assumed to be stuck, and is started again.
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
/// How many tools a notice names before it only counts the rest.
const MAX_NAMED_TOOLS: usize = 10;

/// A server as one turn sees it: `connection.tools` has only the tools that are offered.
pub(super) struct Server {
    connection: McpServer,
    name: String,
    table: PeerTable,
}

impl Server {
    pub fn tools(&self) -> &[McpTool] {
        &self.connection.tools
    }

    pub async fn call(&self, tool: &McpTool, arguments: Object, budget: usize) -> Result<Output> {
        let failed = |why: String| {
            let message = self.table.redact(format!("{} failed: {why}", tool.spec.name));
            Code::Unavailable.because(clip(&message, budget).into_owned())
        };
        let seconds = self.table.timeout_seconds.map_or(DEFAULT_TIMEOUT_SECONDS, u32::from);
        let timed_out = |_| {
            Err(format!(
                "it timed out after {seconds} s (timeout_seconds). The server was told to cancel the \
                 call, which may still have taken effect."
            ))
        };
        let calling = self.connection.call(tool, arguments);
        let outcome = tokio::time::timeout(Duration::from_secs(seconds.into()), calling).await;
        let outcome = outcome.unwrap_or_else(timed_out).map_err(failed)?;
        let text = clip(&self.table.redact(outcome.text), budget).into_owned();
        if outcome.is_error {
            return Err(Code::InvalidArgument.because(text));
        }
        Ok(Output { structured: Object::new().into(), text, image: outcome.image })
    }

    /// Keeps the tools that the table's `tools` picks. Returns notices about those that are missing.
    fn pick_tools(&mut self) -> Vec<String> {
        let McpServer { tools, unusable, .. } = &mut self.connection;
        let mut missing = Vec::new();
        if let Some(picked) = &self.table.tools {
            tools.retain(|tool| picked.contains(&tool.original_name));
            unusable.retain(|(name, _)| picked.contains(name));
            missing.clone_from(picked);
            missing.retain(|name| !tools.iter().any(|tool| tool.original_name == *name));
            missing.retain(|name| !unusable.iter().any(|(it, _)| it == name));
        }
        let unusable = unusable.iter().map(|(name, why)| format!("{name} ({why})")).collect();
        let notices = [
            self.notice("it does not have them, though its `tools` setting names them", missing),
            self.notice("no model can call them", unusable),
        ];
        notices.into_iter().flatten().collect()
    }

    fn notice(&self, reason: &str, mut tools: Vec<String>) -> Option<String> {
        if tools.len() > MAX_NAMED_TOOLS {
            let rest = tools.drain(MAX_NAMED_TOOLS..).count();
            tools.push(format!("and {rest} more"));
        }
        let (name, list) = (&self.name, tools.join(", "));
        let notice =
            format!("Tools of the MCP server {name:?} are left out, because {reason}: {list}.");
        (!tools.is_empty()).then(|| self.table.redact(notice))
    }
}

/// Cuts the servers' tools down to `room` in all, and returns a notice for each server that loses
/// some. The longest lists are cut first, so that a large server cannot crowd out a small one.
fn fit(servers: &mut [Server], mut room: usize) -> Vec<String> {
    let mut shortest_first = Vec::from_iter(servers);
    shortest_first.sort_by_key(|server| server.connection.tools.len());
    let (count, mut notices) = (shortest_first.len(), Vec::new());
    let reason = format!(
        "a request holds at most {MAX_TOOLS} tools and its `tools` setting does not pick fewer"
    );
    for (at, server) in shortest_first.into_iter().enumerate() {
        let kept = server.connection.tools.len().min(room / (count - at));
        room -= kept;
        let cut = server.connection.tools.drain(kept..).map(|tool| tool.original_name).collect();
        notices.extend(server.notice(&reason, cut));
    }
    notices
}

impl RunningTurn<'_> {
    /// Returns the session's MCP servers that answer, with their current tools, and a notice about each
    /// server or tool that is left out. With `only`, just those servers are asked, so that the turn does
    /// not wait again for one that was down.
    pub(super) async fn connect_servers(
        self,
        only: Option<&[Server]>,
    ) -> Result<(Vec<Server>, Vec<String>)> {
        let RunningTurn { services, session, .. } = self;
        let mut tables = services.config.mcp_servers.clone();
        let of_editor = services.sessions.storage.secrets(session.id()).await?.mcp_servers;
        tables.extend(of_editor.into_iter().map(|(name, it)| (name, it.into())));
        tables.retain(|name, _| only.is_none_or(|only| only.iter().any(|it| it.name == *name)));
        let connecting: Vec<_> =
            tables.into_iter().map(|(name, table)| self.current_server(name, table)).collect();
        let (mut servers, mut notices) = (Vec::new(), Vec::new());
        for connected in futures::future::join_all(connecting).await {
            connected.map_or_else(|why| notices.push(why), |server| servers.push(server));
        }
        for server in &mut servers {
            notices.extend(server.pick_tools());
            // A read-only session gets only the tools that declare that they only read.
            server.connection.tools.retain(|tool| tool.read_only || !session.is_read_only());
        }
        let room = MAX_TOOLS.saturating_sub(services.table.for_model().len());
        notices.extend(fit(&mut servers, room));
        Ok((servers, notices))
    }

    /// Asks the running server for its tools again. If that fails, this connects afresh.
    async fn current_server(
        self,
        name: String,
        table: PeerTable,
    ) -> std::result::Result<Server, String> {
        let peers = &self.session.peers;
        if let Some(running) = peers.server(&name)
            && let Ok(Ok(connection)) =
                tokio::time::timeout(LIST_TIMEOUT, running.refresh_tools()).await
        {
            return Ok(Server { connection, name, table });
        }
        peers.stop_server(&name);
        let connection = self.connect_server(&name, &table).await;
        let connection =
            connection.map_err(|why| format!("The MCP server {name:?} is not available: {why}"))?;
        peers.keep_server(name.clone(), connection.clone());
        Ok(Server { connection, name, table })
    }

    async fn connect_server(
        self,
        name: &str,
        table: &PeerTable,
    ) -> std::result::Result<McpServer, String> {
        if let Some(url) = &table.url {
            let connecting = McpServer::connect_url(name, url, &table.headers);
            return with_start_timeout(connecting).await.map_err(|why| table.redact(why));
        }
        let began = Instant::now();
        let initialize = |stream| McpServer::connect_stream(name, stream);
        match self.start_server(table, initialize).await {
            // The program may have exited on `initialize`, so discovery is tried with a new process.
            Err(why) if began.elapsed() < START_TIMEOUT => {
                let discover = |stream| McpServer::discover_stream(name, stream);
                self.start_server(table, discover).await.map_err(|_| why)
            }
            started => started,
        }
    }
}
