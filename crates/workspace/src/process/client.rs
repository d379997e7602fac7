//! The host's side of running programs.
//!
//! [`Programs`] asks the holder about a running program (`connect.rs`), and reads the folder of one
//! that has ended (`ended.rs`). `launch.rs` works out a new program's environment and sandbox,
//! and `agent_home.rs` prepares an outside agent's folders.

mod agent_home;
mod connect;
mod ended;
mod launch;

use std::path::Path;
use std::sync::Arc;

use rustix::process::Pid;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::TerminalId;

use super::folder::ProgramFolder;
use super::kill::{kill_program, kill_session};
use super::pattern::PatternMatcher;
use super::protocol::{Connection, Launch, Request, Response, SOCKET_FILE};
use super::scrollback;
use super::trials::limits_allowed;
use crate::api::{AgentStream, End, Listed, ReadTerminal, Start, Stream, Surveyed, TerminalState};
use crate::error::{Error, ErrorKind, Result};
use crate::fs::managed::remove_tree;
use crate::gateway::refused_hosts;
use crate::os::linux::{descendants, missing_limits};
use crate::settings::Settings;
use crate::threads::blocking;

const STARTED_WITHOUT_LIMITS: &str = "the session's running programs were started without them, and they apply once those have ended";

/// A session's commands and terminals.
pub(crate) struct Programs {
    settings: Arc<Settings>,
    /// Locked while a holder is being started.
    starting: Arc<tokio::sync::Mutex<()>>,
}

impl Programs {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, starting: Arc::default() }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// A client of the same holder that starts programs with other settings.
    pub fn with_settings(&self, settings: Settings) -> Self {
        Self { settings: Arc::new(settings), starting: self.starting.clone() }
    }

    /// Starts a program, and waits as `start` says. `interrupt` ends the wait but not the program.
    pub async fn start(
        &self,
        start: Start,
        interrupt: &CancellationToken,
    ) -> Result<TerminalState> {
        let (id, wait_seconds) = (start.id, start.wait.seconds);
        // A wrong pattern must not leave a program running.
        PatternMatcher::for_wait(&start.wait, "")?;
        let (mut connection, launch) = self.prepare(start).await?;
        let request = Request::Start(launch);
        match connection.request(&request, wait_seconds, interrupt).await? {
            Some(Response::TerminalState(state)) => Ok(*state),
            _ => self.final_state(id).await.map_err(|error| match error.kind {
                // A holder that died before it started the program has left nothing to read.
                ErrorKind::NotFound => holder_died(),
                _ => error,
            }),
        }
    }

    /// Starts a program, and returns its stdin and stdout.
    pub async fn connect(&self, start: Start) -> Result<Stream> {
        let (connection, launch) = self.prepare(start).await?;
        connection.into_stream(Request::Connect(launch)).await?.ok_or_else(holder_died)
    }

    pub async fn start_agent(&self, start: Start) -> Result<AgentStream> {
        let (connection, launch) = self.prepare(start).await?;
        let has_tape = connection.greeting.has_tapes;
        let request = if has_tape { Request::StartAgent(launch) } else { Request::Connect(launch) };
        let stream = connection.into_stream(request).await?.ok_or_else(holder_died)?;
        Ok(AgentStream { stream, has_tape })
    }

    pub async fn rejoin_agent(&self, id: TerminalId) -> Result<Option<Stream>> {
        match Connection::open(&self.settings.run_folder).await? {
            Some(it) if it.greeting.has_tapes => it.into_stream(Request::RejoinAgent(id)).await,
            _ => Ok(None),
        }
    }

    /// Serves a [`ReadTerminal`], whether the program is running or has ended.
    pub async fn read_terminal(
        &self,
        read: ReadTerminal,
        interrupt: &CancellationToken,
    ) -> Result<TerminalState> {
        let (id, wait_seconds, has_input) = (read.id, read.wait.seconds, read.input.is_some());
        let position = read.cursor.as_deref().map(scrollback::parse_cursor).transpose()?;
        let matcher = PatternMatcher::for_wait(&read.wait, "")?;
        let response =
            self.ask_holder(Request::ReadTerminal(read), wait_seconds, interrupt).await?;
        let mut state = match response {
            Some(Response::TerminalState(state)) => *state,
            _ => {
                let mut state = self.final_state(id).await?;
                if has_input {
                    return Err(ErrorKind::Invalid.because(format!(
                        "The program in {id} has ended. terminal_read shows how; terminal_open \
                         starts another."
                    )));
                }
                state.matched =
                    matcher.is_some_and(|mut it| it.matches(&state.output, &state.screen));
                state
            }
        };
        let Some(position) = position else { return Ok(state) };
        let folder = ProgramFolder::new(&self.settings.run_folder, id).path;
        let budget = self.settings.limits.result_bytes;
        blocking(move || {
            let page = scrollback::page(&folder, position, state.spooled, &state.unspooled, budget);
            state.page = Some(page);
            Ok(state)
        })
        .await
    }

    pub async fn list(&self) -> Result<Vec<Listed>> {
        // List the folders before asking what is running. In the other order, a program that
        // started in between would seem to have ended.
        let settings = self.settings.clone();
        let mut folders = blocking(move || Ok(ProgramFolder::all(&settings.run_folder))).await?;
        if folders.is_empty() {
            return Ok(Vec::new());
        }
        let response =
            self.ask_holder(Request::ListRunning, 0.0, &CancellationToken::new()).await?;
        let running = match response {
            Some(Response::Running(running)) => running,
            _ => Vec::new(),
        };
        let budget = self.settings.limits.result_bytes;
        blocking(move || {
            folders.retain(|folder| !folder.is_collected());
            let listed = folders.iter().filter_map(|folder| {
                let info = folder.info()?;
                let ending = if running.contains(&folder.id) {
                    None
                } else {
                    ended::final_state(folder, budget)?.ending
                };
                Some(Listed {
                    id: folder.id,
                    command: info.command,
                    interactive: info.interactive,
                    sandboxed: info.sandboxed,
                    ending,
                })
            });
            Ok(listed.collect())
        })
        .await
    }

    pub async fn end(&self, end: End) -> Result<()> {
        let asked =
            self.ask_holder(Request::End(end.clone()), 0.0, &CancellationToken::new()).await;
        let settings = self.settings.clone();
        // The host also kills by mark, because an ended program or a dead holder may have left
        // processes behind.
        blocking(move || match end {
            End::Terminal(id) => {
                asked?;
                let folder = ProgramFolder::new(&settings.run_folder, id);
                folder.info().ok_or_else(|| no_such_terminal(&settings, id))?;
                kill_program(&folder, None);
                folder.remove();
                Ok(())
            }
            End::CommandsOf(_) => asked.map(drop),
            End::All => {
                kill_session(&settings.session_id, None);
                let _ = remove_tree(&settings.run_folder);
                Ok(())
            }
        })
        .await
    }

    /// A holder that started before an upgrade or a change to the config keeps the layers that it had.
    pub async fn survey(&self) -> Result<Surveyed> {
        let (settings, resources) = (self.settings.clone(), self.settings.limits.resources);
        let mut surveyed = Surveyed {
            namespaces: connect::gets_namespaces(&settings).await?,
            why_unlimited: blocking(move || Ok(limits_allowed(resources).err())).await?,
            ports: Vec::new(),
            refused_hosts: refused_hosts(&settings.run_folder),
        };
        let Some(mut holder) = Connection::open(&settings.run_folder).await? else {
            return Ok(surveyed);
        };
        surveyed.namespaces &= holder.greeting.namespaces;
        if !missing_limits(resources, &holder.greeting.controllers).is_empty() {
            surveyed.why_unlimited.get_or_insert_with(|| STARTED_WITHOUT_LIMITS.into());
        }
        if holder.greeting.restricts
            && let Some(Response::Ports(ports)) =
                holder.request(&Request::ListPorts, 0.0, &CancellationToken::new()).await?
        {
            surveyed.ports = ports;
        }
        Ok(surveyed)
    }

    pub async fn has_processes(&self) -> Result<bool> {
        let Some(holder) = Connection::open(&self.settings.run_folder).await? else {
            return Ok(false);
        };
        let peer = holder.stream.get_ref().peer_cred().ok();
        let pid = peer.and_then(|peer| Pid::from_raw(peer.pid()?));
        blocking(move || Ok(pid.is_none_or(|pid| descendants(pid).next().is_some()))).await
    }

    /// The connection comes first, because the program's sandbox depends on what its holder has.
    async fn prepare(&self, start: Start) -> Result<(Connection, Box<Launch>)> {
        let (connection, settings) = (self.open_or_start().await?, self.settings.clone());
        let holder = connection.greeting.clone();
        let launch = blocking(move || launch::prepare(&settings, start, &holder)).await?;
        Ok((connection, launch.into()))
    }

    async fn open_or_start(&self) -> Result<Connection> {
        Connection::open_or_start(&self.settings, &self.starting).await
    }

    /// `None` if the session has no holder, or the holder dies before it responds.
    async fn ask_holder(
        &self,
        request: Request,
        wait_seconds: f64,
        interrupt: &CancellationToken,
    ) -> Result<Option<Response>> {
        let mut connection = match Connection::open(&self.settings.run_folder).await? {
            Some(connection) => connection,
            // A leftover socket means that the holder died. A new holder kills its orphans.
            None if has_holder(&self.settings.run_folder) => self.open_or_start().await?,
            None => return Ok(None),
        };
        connection.request(&request, wait_seconds, interrupt).await
    }

    async fn final_state(&self, id: TerminalId) -> Result<TerminalState> {
        let settings = self.settings.clone();
        blocking(move || {
            let folder = ProgramFolder::new(&settings.run_folder, id);
            let state = ended::final_state(&folder, settings.limits.result_bytes);
            state.ok_or_else(|| no_such_terminal(&settings, id))
        })
        .await
    }
}

/// False if the session with this run folder is certainly running no program. It takes one system call.
pub fn has_holder(run_folder: &Path) -> bool {
    run_folder.join(SOCKET_FILE).exists()
}

fn holder_died() -> Error {
    ErrorKind::Unavailable.because("The session's holder died.")
}

fn no_such_terminal(settings: &Settings, id: TerminalId) -> Error {
    let listed =
        ProgramFolder::all(&settings.run_folder).into_iter().filter(|it| !it.is_collected());
    let known: Vec<_> = listed.map(|folder| folder.id.to_string()).collect();
    let advice = match known.join(", ") {
        known if known.is_empty() => "It has none; terminal_open starts one.".into(),
        known => format!("It has: {known}."),
    };
    ErrorKind::NotFound.because(format!("The session has no terminal {id}. {advice}"))
}
