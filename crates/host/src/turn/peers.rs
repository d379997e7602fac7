//! Starting an outside agent or an MCP server in the session's sandbox.
//!
//! The errors here are plain text, because they become part of a notice or of the turn's error.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use wharfd_config::{Circumstances, Launch, PeerTable};
use wharfd_protocol::text::clip;
use wharfd_protocol::tools::Size;
use wharfd_protocol::{Code, TerminalId};
use wharfd_workspace::{Peer, Program, ReadTerminal, Start, Stream, Wait};

use super::{RunningTurn, agent_named};
use crate::call::Services;
use crate::session::Session;
use crate::tasks::blocking;

/// This is long because the first start may download the program.
pub(super) const START_TIMEOUT: Duration = Duration::from_secs(120);
const LAST_OUTPUT_BYTES: usize = 1500;

/// The request that starts the session's agent, with the `login` in that folder if there is one. With
/// `sign_in`, it runs the agent's sign-in instead, with those further arguments and on a PTY of that size.
pub(crate) async fn agent_start(
    services: &Services,
    session: &Arc<Session>,
    login: Option<PathBuf>,
    sign_in: Option<(Vec<String>, Size)>,
) -> wharfd_protocol::Result<Start> {
    let (config, owned, folder) = (services.config.clone(), session.clone(), login.clone());
    let launch = blocking(move || {
        let header = &owned.header;
        let agent =
            agent_named(&config, header.agent.as_deref().unwrap_or_default(), &header.owner)?;
        let circumstances = Circumstances {
            home: &owned.workspace.settings().agent_home,
            login: folder.as_deref(),
            needs_questions: owned.needs_questions(&config.commands),
            is_on_this_machine: owned.location.is_on_this_machine(),
        };
        agent.launch(circumstances).map_err(|why| Code::ModelNotConfigured.because(why))
    });
    let Launch { command, args, login_args, env, read, write, home_files, login_files } =
        launch.await?;
    let (arguments, size) = match sign_in {
        Some((more, size)) => ([command, login_args, more].concat(), Some(size)),
        None => ([command, args].concat(), None),
    };
    let login = login.map(|folder| (folder, login_files));
    let peer = Peer { arguments, env, home: Some(home_files), login, size };
    peer_start(session, peer, read, write).await
}

/// `read` and `write` are the paths that this program gets besides the session's.
async fn peer_start(
    session: &Session,
    peer: Peer,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
) -> wharfd_protocol::Result<Start> {
    let mut sandbox = session.retry_during_outage(|| session.sandbox()).await?;
    if let Some(sandbox) = &mut sandbox {
        sandbox.read.extend(read);
        sandbox.write.extend(write);
    }
    // Other programs have the number of a log entry as their id. This is far above any such number.
    let id = TerminalId(fastrand::u64(1 << 48..1 << 49));
    Ok(Start { id, turn: None, program: Program::Peer(peer), sandbox, wait: Wait::default() })
}

impl RunningTurn<'_> {
    /// Starts the table's MCP server, and gives its stdin and stdout to `open`.
    pub(super) async fn start_server<T, F: Future<Output = Result<T, String>>>(
        self,
        table: &PeerTable,
        open: impl FnOnce(Stream) -> F,
    ) -> Result<T, String> {
        // Only a program that the config names is made readable. A caller must not be able to open a
        // path by giving it as the command of a server.
        let mut configured = self.services.config.mcp_servers.values();
        let is_configured = configured.any(|it| it.command == table.command);
        let program = table.command.iter().filter_map(|it| Path::new(it).canonicalize().ok());
        let read = table.read.iter().cloned().chain(program.filter(|_| is_configured)).collect();
        let arguments = table.command.iter().chain(&table.args).cloned().collect();
        let peer = Peer { arguments, env: table.env.clone(), ..Peer::default() };
        let start = peer_start(self.session, peer, read, table.write.clone()).await;
        let start = start.map_err(|error| error.message)?;
        let id = start.id;
        let stream = self.session.workspace.connect(start).await.map_err(|error| error.message)?;
        match with_start_timeout(open(stream)).await {
            Ok(server) => Ok(server),
            Err(why) => Err(self.with_last_output(id, why, |text| table.redact(text)).await),
        }
    }

    /// If the program has ended, adds the last of its stderr to `why`.
    pub(super) async fn with_last_output(
        self,
        id: TerminalId,
        mut why: String,
        redact: impl Fn(String) -> String,
    ) -> String {
        let read = ReadTerminal::at(id, Wait::default());
        if let Ok(state) = self.session.workspace.call(read, &CancellationToken::new()).await
            && state.ending.is_some()
            && !state.screen.trim().is_empty()
        {
            let output = redact(state.screen);
            why += &format!(". Its last output: {}", clip(output.trim(), LAST_OUTPUT_BYTES));
        }
        redact(why)
    }
}

pub(super) async fn with_start_timeout<T, E: From<String>>(
    opening: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let opened = tokio::time::timeout(START_TIMEOUT, opening).await;
    opened.map_err(|_| format!("it did not answer in {} s", START_TIMEOUT.as_secs()))?
}
