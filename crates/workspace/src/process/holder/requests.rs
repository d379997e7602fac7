//! Serving the host's requests, and keeping track of the running programs.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use rustix::process::WaitOptions;
use subtle::ConstantTimeEq;
use tokio::io::{copy, split};
use tokio::net::UnixStream;
use tokio::time::timeout;
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::Ending;

use super::enclosure::Enclosure;
use super::program::{EXIT_TIMEOUT, RunningProgram};
use super::tape::Tape;
use crate::api::{End, ReadTerminal};
use crate::error::{ErrorKind, IoContext, Result};
use crate::process::folder::ProgramFolder;
use crate::process::kill::kill_session;
use crate::process::protocol::{Connection, Launch, Request, Response};

/// How long a new connection has to send the key.
const KEY_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_KEY_BYTES: u64 = 128;

pub(super) struct Holder {
    run_folder: PathBuf,
    key: String,
    programs: RefCell<BTreeMap<TerminalId, Rc<RunningProgram>>>,
    enclosure: RefCell<Enclosure>,
    /// The tape of the session's outside agent. It can outlast the agent's program.
    tape: RefCell<Option<Rc<Tape>>>,
}

impl Holder {
    pub fn new(run_folder: &Path, key: &str, enclosure: Enclosure) -> Self {
        let ((programs, tape), enclosure) = (Default::default(), enclosure.into());
        Self { run_folder: run_folder.into(), key: key.into(), programs, enclosure, tape }
    }

    /// Authenticates a connection, and serves its one request.
    pub async fn serve(self: Rc<Self>, mut connection: Connection) -> io::Result<()> {
        let greeting = self.enclosure.borrow().greeting();
        connection.send(&greeting).await?;
        let key: String = timeout(KEY_TIMEOUT, connection.receive_at_most(MAX_KEY_BYTES)).await??;
        if !bool::from(key.as_bytes().ct_eq(self.key.as_bytes())) {
            return Ok(());
        }
        let response = match connection.receive().await? {
            Request::Start(launch) => self.start(*launch, &mut connection).await,
            Request::Connect(launch) => return self.connect(*launch, connection).await,
            Request::StartAgent(launch) => match self.start_agent(*launch).await {
                Ok(tape) => return self.serve_agent(tape, connection).await,
                Err(error) => Err(error),
            },
            Request::RejoinAgent(id) => match self.tape_of(id).filter(|tape| tape.is_in_turn()) {
                Some(tape) => return self.serve_agent(tape, connection).await,
                None => Ok(Response::NotRunning),
            },
            Request::ReadTerminal(read) => self.read_terminal(read, &mut connection).await,
            Request::ListRunning => {
                Ok(Response::Running(self.running().iter().map(|it| it.folder.id).collect()))
            }
            Request::End(end) => Ok(self.end(end).await),
            Request::ListPorts => {
                self.enclosure.borrow().ports().map(Response::Ports).at("the session's ports")
            }
        };
        connection.send(&response).await
    }

    async fn start(&self, launch: Launch, connection: &mut Connection) -> Result<Response> {
        let read = ReadTerminal::at(launch.id, launch.wait.clone());
        let program = self.launch(launch, None)?;
        let state = program.read_terminal(read, connection.readable()).await?;
        if state.ending.is_some() && !state.interactive && !state.truncated {
            program.folder.mark_collected();
        }
        Ok(Response::TerminalState(state.into()))
    }

    /// Starts a program, and relays its stdin and stdout until either side closes.
    async fn connect(&self, launch: Launch, mut connection: Connection) -> io::Result<()> {
        let (program, holder_end) = match self.launch_peer(launch) {
            Ok(started) => started,
            Err(error) => return connection.send(&Err::<Response, _>(error)).await,
        };
        if connection.send(&Result::Ok(Response::Connected)).await.is_ok() {
            let (mut from_host, mut to_host) = split(&mut connection.stream);
            let (mut output, mut input) = split(holder_end);
            tokio::select! {
                _ = copy(&mut from_host, &mut input) => {}
                _ = copy(&mut output, &mut to_host) => {
                    let _ = timeout(EXIT_TIMEOUT, program.ended()).await;
                }
            }
        }
        program.stop(Ending::Stopped);
        Ok(())
    }

    /// Also returns the holder's end of the program's stdin and stdout.
    fn launch_peer(&self, launch: Launch) -> Result<(Rc<RunningProgram>, UnixStream)> {
        let pair = || {
            let (holder_end, program_end) = UnixStream::pair()?;
            let program_end = program_end.into_std()?;
            program_end.set_nonblocking(false).map(|()| (holder_end, program_end))
        };
        let (holder_end, program_end) = pair().at("the program's stdin")?;
        let program = self.launch(launch, Some(program_end.into()))?;
        program.folder.mark_collected();
        Ok((program, holder_end))
    }

    /// Two agents must not work on one conversation, so an earlier one is ended first.
    async fn start_agent(&self, launch: Launch) -> Result<Rc<Tape>> {
        if let Some(earlier) = self.tape.take() {
            earlier.stop();
            let _ = timeout(EXIT_TIMEOUT, earlier.program.ended()).await;
        }
        let file = Tape::create_file(&self.run_folder).at("the agent's tape")?;
        let (program, stdio) = self.launch_peer(launch)?;
        let tape = Tape::start(program, stdio, file);
        self.tape.replace(Some(tape.clone())).inspect(|other| other.stop());
        Ok(tape)
    }

    /// This goes on while the agent waits for a host, which keeps the holder from exiting.
    async fn serve_agent(&self, tape: Rc<Tape>, mut connection: Connection) -> io::Result<()> {
        let _ = connection.send(&Result::Ok(Response::Connected)).await;
        if tape.serve(connection.stream).await {
            tape.stop();
            self.tape.borrow_mut().take_if(|current| Rc::ptr_eq(current, &tape));
        }
        Ok(())
    }

    fn tape_of(&self, id: TerminalId) -> Option<Rc<Tape>> {
        self.tape.borrow().clone().filter(|tape| tape.program.folder.id == id)
    }

    async fn read_terminal(
        &self,
        read: ReadTerminal,
        connection: &mut Connection,
    ) -> Result<Response> {
        let Some(program) = self.running().into_iter().find(|it| it.folder.id == read.id) else {
            return Ok(Response::NotRunning);
        };
        let state = program.read_terminal(read, connection.readable()).await?;
        Ok(Response::TerminalState(state.into()))
    }

    async fn end(&self, end: End) -> Response {
        let mut programs = self.running();
        programs.retain(|program| match &end {
            End::Terminal(id) => program.folder.id == *id,
            End::CommandsOf(turn) => {
                !program.info.interactive && program.info.turn.as_ref() == Some(turn)
            }
            End::All => true,
        });
        programs.iter().for_each(|program| program.stop(Ending::Stopped));
        match end {
            End::Terminal(id) => self.tape_of(id).iter().for_each(|tape| tape.stop()),
            End::CommandsOf(_) => {}
            End::All => {
                self.tape.borrow().iter().for_each(|tape| tape.stop());
                self.kill_all();
            }
        }
        let _ = timeout(EXIT_TIMEOUT, async {
            for program in programs {
                program.ended().await;
            }
        })
        .await;
        // Let the requests that were waiting on these programs respond first.
        tokio::task::yield_now().await;
        Response::Ended
    }

    fn running(&self) -> Vec<Rc<RunningProgram>> {
        let mut programs = self.programs.borrow_mut();
        programs.retain(|_, program| !program.has_ended());
        programs.values().cloned().collect()
    }

    /// If `stdio` is set, it becomes the program's stdin and stdout.
    fn launch(&self, launch: Launch, stdio: Option<OwnedFd>) -> Result<Rc<RunningProgram>> {
        self.check_room(launch.limits.terminals)?;
        let folder = ProgramFolder::new(&self.run_folder, launch.id);
        let program =
            RunningProgram::start(launch, folder.clone(), stdio, &mut self.enclosure.borrow_mut())
                .inspect_err(|_| folder.remove())?;
        self.programs.borrow_mut().insert(folder.id, program.clone());
        let folders = ProgramFolder::all(&self.run_folder).into_iter();
        ProgramFolder::prune(folders.filter(|it| !self.programs.borrow().contains_key(&it.id)));
        Ok(program)
    }

    fn check_room(&self, limit: usize) -> Result<()> {
        let running = self.running();
        if running.len() < limit {
            return Ok(());
        }
        let ids: Vec<_> = running.iter().map(|program| program.folder.id.to_string()).collect();
        Err(ErrorKind::Quota.because(format!(
            "A session runs at most {limit} programs at once (limits.terminals). End one with \
             terminal_close: {}.",
            ids.join(", ")
        )))
    }

    /// Reaps the child processes that have exited, and returns whether any child remains.
    pub fn reap(&self) -> bool {
        loop {
            let (pid, status) = match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some(ended)) => ended,
                Ok(None) => return true,
                Err(_) => return false,
            };
            if let Some(program) = self.running().iter().find(|program| program.pid == pid) {
                let code =
                    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                program.finish(Ending::Exited(code.unwrap_or(-1)));
                self.programs.borrow_mut().remove(&program.folder.id);
            }
        }
    }

    /// Kills every process of the session, except the holder itself.
    pub fn kill_all(&self) {
        self.enclosure.borrow().group().inspect(|group| group.kill_all());
        let session_id = self.run_folder.file_name().unwrap_or_default().to_string_lossy();
        kill_session(&session_id, Some(rustix::process::getpid()));
    }

    /// Records every remaining program as stopped and removes the cgroup, before the holder exits.
    pub fn finish_all(&self) {
        self.programs.take().values().for_each(|program| program.finish(Ending::Stopped));
        self.enclosure.borrow().group().inspect(|group| group.remove());
    }
}
