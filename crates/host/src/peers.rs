//! The outside agent and the MCP servers that a session's turns talk to. They start when a turn
//! needs them, in the session's sandbox, and stop once the session has been idle for a while.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use wharfd_agent::{OutsideAgent, ServerTool, ToolServer};
use wharfd_store::{ApprovalMode, Secrets};
use wharfd_workspace::{Look, Peer, Program, Start, Stream, TerminalId, Wait, clip};

use crate::config::PeerTable;
use crate::session::Session;
use crate::{Code, Host, Object, Output, Result};

/// A first start may download the program.
const START_TIME: Duration = Duration::from_secs(120);
const LAST_WORDS_BYTES: usize = 1500;

#[derive(Default)]
pub(crate) struct Peers {
    agent: Mutex<Option<(OutsideAgent, TerminalId)>>,
    servers: Mutex<BTreeMap<String, Arc<Server>>>,
    idle_timer: Mutex<Option<AbortOnDropHandle<()>>>,
}

pub(crate) struct Server {
    pub connection: ToolServer,
    table: PeerTable,
}

impl Peers {
    pub fn keep_agent(&self, agent: OutsideAgent, id: TerminalId) {
        *self.agent.lock() = Some((agent, id));
    }

    pub fn stop(&self) {
        self.agent.lock().take();
        self.servers.lock().clear();
        self.hold();
    }

    /// Keeps them from being stopped as idle.
    pub fn hold(&self) {
        self.idle_timer.lock().take();
    }

    pub fn release(host: &Host, session: &Arc<Session>) {
        let peers = &session.peers;
        if peers.agent.lock().is_none() && peers.servers.lock().is_empty() {
            return;
        }
        let (idle, session) =
            (Duration::from_secs(host.config.limits.agent_idle_seconds.into()), session.clone());
        *peers.idle_timer.lock() = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(idle).await;
            session.peers.stop();
        })));
    }
}

impl Server {
    pub async fn call(
        &self,
        tool: &ServerTool,
        arguments: Object,
        budget: usize,
    ) -> Result<Output> {
        let failed = |why| {
            Code::Unavailable
                .because(self.table.redact(format!("{} failed: {why}", tool.spec.name)))
        };
        let outcome = self.connection.call(tool, arguments).await.map_err(failed)?;
        let text = clip(&self.table.redact(outcome.text), budget).into_owned();
        if outcome.is_error {
            return Err(Code::InvalidArgument.because(text));
        }
        Ok(Output { structured: Object::new().into(), text, image: outcome.image })
    }
}

impl Host {
    pub(crate) fn agent_table(&self, name: &str) -> Result<&PeerTable> {
        self.config.agents.get(name).ok_or_else(|| {
            Code::ModelNotConfigured.because(format!(
                "The host's config has no [agents.{name}] table. Add it and restart."
            ))
        })
    }

    /// Fails unless the host has the model or the agent that the session's turns need.
    pub(crate) fn check_engine(&self, header: &wharfd_store::Header) -> Result<()> {
        match &header.agent {
            Some(name) => self.agent_table(name).map(drop),
            None => self.models.get(header.model.as_deref()).map(drop),
        }
    }

    /// Takes the session's running agent, or starts it with its conversation.
    pub(crate) async fn take_agent(
        self: &Arc<Self>,
        session: &Session,
        table: &PeerTable,
    ) -> std::result::Result<(OutsideAgent, TerminalId), String> {
        if let Some(running) =
            session.peers.agent.lock().take().filter(|(agent, _)| !agent.is_gone())
        {
            return Ok(running);
        }
        let mut files = Vec::new();
        for (inside, from) in &table.files {
            let content = tokio::fs::read(from)
                .await
                .map_err(|error| format!("{}: {error}", from.display()))?;
            files.push((inside.clone(), content));
        }
        let secrets = session.outlast_store(|| self.secrets(session)).await;
        let servers = secrets.map_err(|error| error.message)?.mcp_servers;
        let earlier = session.summary().agent_session.clone();
        let open = |stream| OutsideAgent::open(stream, &session.workspace.root, &servers, earlier);
        self.start_peer(session, table, Some(files), open).await
    }

    /// The session's MCP servers that answer, and a line on each that does not.
    pub(crate) async fn tool_servers(
        self: &Arc<Self>,
        session: &Session,
    ) -> Result<(Vec<Arc<Server>>, Vec<String>)> {
        let mut tables = self.config.mcp_servers.clone();
        tables.extend(
            self.secrets(session)
                .await?
                .mcp_servers
                .into_iter()
                .map(|(name, it)| (name, it.into())),
        );
        let connecting: Vec<_> = tables
            .into_iter()
            .map(|(name, table)| self.tool_server(session, name, table))
            .collect();
        let (mut servers, mut failures) = (Vec::new(), Vec::new());
        for connected in futures::future::join_all(connecting).await {
            connected.map_or_else(|why| failures.push(why), |server| servers.push(server));
        }
        Ok((servers, failures))
    }

    async fn tool_server(
        self: &Arc<Self>,
        session: &Session,
        name: String,
        table: PeerTable,
    ) -> std::result::Result<Arc<Server>, String> {
        let running = session.peers.servers.lock().get(&name).cloned();
        if let Some(server) = running.filter(|server| !server.connection.is_gone()) {
            return Ok(server);
        }
        let connection = match &table.url {
            Some(url) => in_time(ToolServer::at_url(&name, url, &table.headers))
                .await
                .map_err(|why| table.redact(why)),
            None => self
                .start_peer(session, &table, None, |stream| ToolServer::on_stream(&name, stream))
                .await
                .map(|(it, _)| it),
        };
        let connection =
            connection.map_err(|why| format!("The MCP server {name:?} is not available: {why}"))?;
        let server = Arc::new(Server { connection, table });
        session.peers.servers.lock().insert(name, server.clone());
        Ok(server)
    }

    /// A read-only session gets only the tools that say that they read.
    pub(crate) fn offers(&self, session: &Session, tool: &ServerTool) -> bool {
        tool.only_reads || self.approval_mode(session) != ApprovalMode::ReadOnly
    }

    pub(crate) async fn secrets(self: &Arc<Self>, session: &Session) -> Result<Secrets> {
        let id = session.header.session_id.clone();
        self.with_store(move |store| store.secrets(&id)).await
    }

    async fn start_peer<T, F: Future<Output = std::result::Result<T, String>>>(
        self: &Arc<Self>,
        session: &Session,
        table: &PeerTable,
        home: Option<Vec<(std::path::PathBuf, Vec<u8>)>>,
        open: impl FnOnce(Stream) -> F,
    ) -> std::result::Result<(T, TerminalId), String> {
        let sandbox = session.outlast_store(|| self.sandbox(session)).await;
        let mut sandbox = sandbox.map_err(|error| error.message)?;
        if let Some(sandbox) = &mut sandbox {
            let program =
                table.command.iter().filter_map(|it| std::path::Path::new(it).canonicalize().ok());
            // The command of a caller's own server opens nothing.
            let is_configured = home.is_some()
                || self.config.mcp_servers.values().any(|it| it.command == table.command);
            sandbox
                .read
                .extend(table.read.iter().cloned().chain(program.filter(|_| is_configured)));
            sandbox.write.extend_from_slice(&table.write);
        }
        // Far above the number of any entry, which is what other terminals have.
        let id = TerminalId(fastrand::u64(1 << 48..1 << 49));
        let arguments = table.command.iter().chain(&table.args).cloned().collect();
        let program = Program::Peer(Peer { arguments, env: table.env.clone(), home });
        let start = Start { id, turn: None, program, sandbox, wait: Wait::default() };
        let stream = session.workspace.connect(start).await.map_err(|error| error.message)?;
        match in_time(open(stream)).await {
            Ok(peer) => Ok((peer, id)),
            Err(why) => Err(explain(session, table, id, why).await),
        }
    }
}

async fn in_time<T>(
    opening: impl Future<Output = std::result::Result<T, String>>,
) -> std::result::Result<T, String> {
    let opened = tokio::time::timeout(START_TIME, opening).await;
    opened.map_err(|_| format!("it did not answer in {} s", START_TIME.as_secs()))?
}

/// Adds what a program that has ended last wrote to stderr.
pub(crate) async fn explain(
    session: &Session,
    table: &PeerTable,
    id: TerminalId,
    mut why: String,
) -> String {
    let sight =
        session.workspace.call(Look::at(id, Wait::default()), &CancellationToken::new()).await;
    if let Some(sight) = sight.ok().filter(|it| it.ending.is_some() && !it.screen.trim().is_empty())
    {
        why += &format!(
            ". Its last output: {}",
            clip(table.redact(sight.screen).trim(), LAST_WORDS_BYTES)
        );
    }
    table.redact(why)
}
