//! Starting an outside agent or an MCP server in the session's sandbox.
//!
//! The errors here are plain text, because they become part of a notice or of the turn's error.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use wharfd_agent::OutsideAgent;
use wharfd_config::PeerTable;
use wharfd_protocol::TerminalId;
use wharfd_protocol::text::clip;
use wharfd_workspace::{Peer, Program, ReadTerminal, Start, Stream, Wait};

use super::RunningTurn;

/// This is long because the first start may download the program.
pub(super) const START_TIMEOUT: Duration = Duration::from_secs(120);
const LAST_OUTPUT_BYTES: usize = 1500;

impl RunningTurn<'_> {
    /// Takes the session's running agent, or starts it and has it reload its conversation.
    pub(super) async fn take_agent(
        self,
        table: &PeerTable,
    ) -> Result<(OutsideAgent, TerminalId), String> {
        let session = self.session;
        if let Some(running) = session.peers.take_agent() {
            return Ok(running);
        }
        let mut files = Vec::new();
        for (inside, from) in &table.files {
            let content = tokio::fs::read(from).await;
            files
                .push((inside.clone(), content.map_err(|it| format!("{}: {it}", from.display()))?));
        }
        let storage = &self.services.sessions.storage;
        let secrets = session.retry_during_outage(|| storage.secrets(session.id())).await;
        let servers = secrets.map_err(|error| error.message)?.mcp_servers;
        let earlier = session.summary().agent_session.clone();
        let (root, method) = (&session.workspace.settings().root, table.auth_method.clone());
        let open = |stream| OutsideAgent::open(stream, root, &servers, earlier, method);
        self.start_peer(table, Some(files), open).await
    }

    /// Starts the table's program, and gives its stdin and stdout to `open`. `home` is set for an agent,
    /// and has the files to put in its home folder.
    pub(super) async fn start_peer<T, F: Future<Output = Result<T, String>>>(
        self,
        table: &PeerTable,
        home: Option<Vec<(PathBuf, Vec<u8>)>>,
        open: impl FnOnce(Stream) -> F,
    ) -> Result<(T, TerminalId), String> {
        let session = self.session;
        let sandbox = session.retry_during_outage(|| session.sandbox()).await;
        let mut sandbox = sandbox.map_err(|error| error.message)?;
        if let Some(sandbox) = &mut sandbox {
            // Only a program that the config names is made readable. A caller must not be able to open a
            // path by giving it as the command of a server.
            let mut configured = self.services.config.mcp_servers.values();
            let is_configured = home.is_some() || configured.any(|it| it.command == table.command);
            let program = table.command.iter().filter_map(|it| Path::new(it).canonicalize().ok());
            sandbox
                .read
                .extend(table.read.iter().cloned().chain(program.filter(|_| is_configured)));
            sandbox.write.extend_from_slice(&table.write);
        }
        // Other programs have the number of a log entry as their id. This is far above any such number.
        let id = TerminalId(fastrand::u64(1 << 48..1 << 49));
        let arguments = table.command.iter().chain(&table.args).cloned().collect();
        let program = Program::Peer(Peer { arguments, env: table.env.clone(), home });
        let start = Start { id, turn: None, program, sandbox, wait: Wait::default() };
        let stream = session.workspace.connect(start).await.map_err(|error| error.message)?;
        match with_start_timeout(open(stream)).await {
            Ok(peer) => Ok((peer, id)),
            Err(why) => Err(self.with_last_output(table, id, why).await),
        }
    }

    /// If the program has ended, adds the last of its stderr to `why`.
    pub(super) async fn with_last_output(
        self,
        table: &PeerTable,
        id: TerminalId,
        mut why: String,
    ) -> String {
        let read = ReadTerminal::at(id, Wait::default());
        if let Ok(state) = self.session.workspace.call(read, &CancellationToken::new()).await
            && state.ending.is_some()
            && !state.screen.trim().is_empty()
        {
            let output = table.redact(state.screen);
            why += &format!(". Its last output: {}", clip(output.trim(), LAST_OUTPUT_BYTES));
        }
        table.redact(why)
    }
}

pub(super) async fn with_start_timeout<T>(
    opening: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let opened = tokio::time::timeout(START_TIMEOUT, opening).await;
    opened.map_err(|_| format!("it did not answer in {} s", START_TIMEOUT.as_secs()))?
}
