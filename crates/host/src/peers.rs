//! The outside agent and the MCP servers that a session's turns talk to. They start when a turn
//! needs them, in the session's sandbox, and stop once the session has been idle for a while.

mod servers;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use wharfd_agent::{McpServer, OutsideAgent};
use wharfd_store::Secrets;
use wharfd_workspace::{Peer, Program, ReadTerminal, Start, Stream, TerminalId, Wait, clip};

pub(crate) use self::servers::Server;
use crate::config::PeerTable;
use crate::session::Session;
use crate::{Code, Host, Result};

/// A first start may download the program.
const START_TIME: Duration = Duration::from_secs(120);
const LAST_WORDS_BYTES: usize = 1500;

#[derive(Default)]
pub(crate) struct Peers {
    agent: Mutex<Option<(OutsideAgent, TerminalId)>>,
    servers: Mutex<BTreeMap<String, McpServer>>,
    idle_timer: Mutex<Option<AbortOnDropHandle<()>>>,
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
            None => self.config.models.get(header.model.as_deref()).map(drop),
        }
    }

    /// Takes the session's running agent, or starts it with its conversation.
    pub(crate) async fn take_agent(
        self: &Arc<Self>,
        session: &Session,
        table: &PeerTable,
    ) -> std::result::Result<(OutsideAgent, TerminalId), String> {
        if let Some(running) =
            session.peers.agent.lock().take().filter(|(agent, _)| !agent.has_exited())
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
        let (root, method) = (&session.workspace.settings().root, table.auth_method.clone());
        let open = |stream| OutsideAgent::open(stream, root, &servers, earlier, method);
        self.start_peer(session, table, Some(files), open).await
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
    let sight = session
        .workspace
        .call(ReadTerminal::at(id, Wait::default()), &CancellationToken::new())
        .await;
    if let Some(sight) = sight.ok().filter(|it| it.ending.is_some() && !it.screen.trim().is_empty())
    {
        why += &format!(
            ". Its last output: {}",
            clip(table.redact(sight.screen).trim(), LAST_WORDS_BYTES)
        );
    }
    table.redact(why)
}
