//! Getting a connection to the agent: to the one that is running, to a new one, or to the one that an
//! earlier host left in the middle of this turn.

use std::path::PathBuf;

use wharfd_agent::{Earlier, Failure, Opened, OutsideAgent};
use wharfd_protocol::tools::ReadFile;
use wharfd_protocol::{AgentConversation, Code, Draft, Event, Result, TerminalId, WorkspacePath};
use wharfd_store::TurnState;
use wharfd_workspace::{AgentStream, ErrorKind};

use super::{OutsideTurn, Parting};
use crate::turn::peers::{agent_start, with_start_timeout};

type Connected = std::result::Result<OutsideAgent, Parting>;

const FORGOTTEN: &str = "[The agent no longer has its earlier conversation, and starts a new one with \
    the transcript so far.]";

impl OutsideTurn<'_> {
    /// Begins the turn in the agent, and logs the intent to prompt it.
    pub(super) async fn start(&mut self) -> Result<Connected> {
        let (mut agent, conversation) = match self.take_running().await {
            Some(agent) => (agent, AgentConversation::Continued),
            None => match self.start_new().await? {
                Ok(started) => started,
                Err(parting) => return Ok(Err(parting)),
            },
        };
        let logged = self.log_intent(&agent, conversation).await;
        if !matches!(logged, Ok(true)) {
            agent.finish_turn().await;
        }
        Ok(if logged? { Ok(agent) } else { Err(Parting::Abandoned) })
    }

    /// The session's idle agent, unless it has exited, or a rewind has left its conversation behind.
    async fn take_running(&mut self) -> Option<OutsideAgent> {
        let (mut agent, terminal) = self.turn.session.peers.take_agent()?;
        self.turn
            .session
            .summary()
            .agent_session
            .as_ref()
            .filter(|id| *id == agent.session_id())?;
        with_start_timeout(agent.begin_turn(self.turn.id)).await.ok()?;
        self.terminal = Some(terminal);
        Some(agent)
    }

    async fn start_new(
        &mut self,
    ) -> Result<std::result::Result<(OutsideAgent, AgentConversation), Parting>> {
        let session = self.turn.session;
        session.state.set_note(format!("starting {}", self.config.name));
        let earlier = session.earlier_conversation(&session.summary());
        let had_conversation = !matches!(earlier, Earlier::None);
        let mut terminal = None;
        let opened = tokio::select! {
            biased;
            parting = self.stopped() => return Ok(Err(parting)),
            opened = self.open(earlier, &mut terminal) => opened,
        };
        self.terminal = terminal;
        let (mut agent, Opened { conversation, servers_left_out }) = match opened {
            Ok(opened) => opened,
            Err(failure) => return Ok(Err(Parting::Failed(failure))),
        };
        if conversation == AgentConversation::Transcript {
            if had_conversation {
                self.log_notice(FORGOTTEN.into()).await?;
            }
            if !servers_left_out.is_empty() {
                let why = "The agent cannot reach MCP servers by URL, so it was not given";
                self.log_notice(format!("[{why}: {}.]", servers_left_out.join(", "))).await?;
            }
        }
        self.warn_of_project_rules().await?;
        let begun = with_start_timeout(agent.begin_turn(self.turn.id)).await;
        Ok(begun.map(|()| (agent, conversation)).map_err(Parting::Failed))
    }

    /// Logs a notice if the project has settings that may let the agent act without asking.
    async fn warn_of_project_rules(&self) -> Result<()> {
        let (session, rules) = (self.turn.session, &self.turn.services.config.commands);
        let Some(preset) = self.config.preset.filter(|_| session.needs_questions(rules)) else {
            return Ok(());
        };
        for path in &preset.project_rules {
            let read = ReadFile { path: WorkspacePath(path.clone()), ..ReadFile::default() };
            let read = session.workspace.call(read, self.turn.cancel).await;
            // Reading a folder is an error of another kind.
            if !read.is_err_and(|error| error.kind == ErrorKind::NotFound) {
                self.log_notice(format!(
                    "[The project has {path}. Any call that it allows runs without approval, and \
                     without the host's rules for commands.]"
                ))
                .await?;
            }
        }
        Ok(())
    }

    /// Sets `terminal` as soon as the program has started.
    async fn open(
        &self,
        earlier: Earlier,
        terminal: &mut Option<TerminalId>,
    ) -> std::result::Result<(OutsideAgent, Opened), Failure> {
        let (services, session) = (self.turn.services, self.turn.session);
        let secrets =
            session.retry_during_outage(|| services.sessions.storage.secrets(session.id()));
        let servers = secrets.await.map_err(|error| error.message)?.mcp_servers;
        let start = agent_start(services, session, self.login(), None).await;
        let start = start.map_err(|error| error.message)?;
        let id = start.id;
        let stream = session.workspace.start_agent(start).await.map_err(|error| error.message)?;
        *terminal = Some(id);
        let (mut agent, root) = (self.connect(stream), &session.workspace.settings().root);
        let opened = with_start_timeout(agent.open(root, &servers, earlier)).await?;
        Ok((agent, opened))
    }

    /// Someone else may have prompted just before the host's owner signed in.
    pub(super) fn login(&self) -> Option<PathBuf> {
        self.turn.state().filter(|turn| turn.role.is_none())?;
        self.turn.services.sessions.locations.login(&self.turn.session.header)
    }

    fn connect(&self, AgentStream { stream, has_tape }: AgentStream) -> OutsideAgent {
        let auth_method = self.config.table.auth_method.clone();
        OutsideAgent::new(stream, has_tape, self.config.dialect(), auth_method)
    }

    /// Returns false, with no intent logged, if the turn has been cancelled.
    async fn log_intent(
        &mut self,
        agent: &OutsideAgent,
        conversation: AgentConversation,
    ) -> Result<bool> {
        if self.turn.cancel.is_cancelled() {
            return Ok(false);
        }
        self.log_notices(agent, conversation).await?;
        let (agent_session, terminal_id) =
            (agent.session_id().into(), self.terminal.filter(|_| agent.has_tape()));
        let event = Event::AgentPrompted { agent_session, terminal_id, conversation };
        let intent = Draft::of_turn(self.turn.id, event);
        let recorded = self.turn.session.record_with(move |summary| {
            summary
                .open_turn()
                .filter(|turn| turn.state != TurnState::Cancelling)
                .map(|_| intent.clone())
        });
        if recorded.await?.is_none() {
            self.turn.cancel.cancel();
            return Ok(false);
        }
        self.logged.catch_up(self.turn).await.map(|()| true)
    }

    /// An agent with no tape has ended with its connection.
    pub(super) async fn rejoin(&mut self, terminal: Option<TerminalId>) -> Result<Connected> {
        let Some(id) = terminal else { return Ok(Err(Parting::Abandoned)) };
        let stream = match self.turn.session.workspace.rejoin_agent(id).await {
            Ok(Some(stream)) => stream,
            Err(error) if !self.turn.cancel.is_cancelled() => return Err(error.into()),
            _ => return Ok(Err(Parting::Abandoned)),
        };
        let mut agent = self.connect(AgentStream { stream, has_tape: true });
        self.terminal = terminal;
        match agent.rejoin_turn(self.turn.id).await {
            Some(true) => Ok(Ok(agent)),
            Some(false) => Ok(Err(Parting::Abandoned)),
            None => Err(Code::Unavailable.because("The holder is gone.")),
        }
    }
}
