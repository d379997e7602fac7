//! A turn of an outside agent. What the agent does is logged in the same kinds of entry as a built-in
//! turn's, so every interface shows both alike.
//!
//! The agent's holder keeps a tape of the turn. A host that takes the turn over reads the tape from its
//! start, with the same code. It logs only what comes after the last `tape_line` in the log, and sends
//! nothing until it has reached the end.
//!
//! | Module | Job |
//! |---|---|
//! | `start` | Starts the agent and opens its conversation, or rejoins it |
//! | `prompt` | Gives it the prompt, and any later guidance |
//! | `report` | Logs its text and its calls, which `calls` assembles and `redactor` cleans |
//! | `permissions` | Answers its requests for permission |
//! | `logged` | What the log has of the turn so far |

mod calls;
mod logged;
mod permissions;
mod prompt;
mod redactor;
mod report;
mod start;

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;
use wharfd_agent::{AgentEvent, Failure, OutsideAgent};
use wharfd_config::Agent;
use wharfd_protocol::{Code, Event, Result, StopReason, TerminalId};
use wharfd_store::TurnState;

use self::calls::Calls;
use self::logged::Logged;
use self::permissions::Question;
use self::redactor::Redactor;
use super::ending::Ending;
use super::engine::sign_in_advice;
use super::peers::with_start_timeout;
use super::{MAX_CRASHES, RunningTurn, agent_named};
use crate::session::State;

/// An agent that takes longer to stop after a cancel is killed.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);
const CUT_SHORT: &str =
    "The agent was stopped while it worked. What it had done is kept: prompt again to go on.";

pub(super) struct OutsideTurn<'a> {
    turn: RunningTurn<'a>,
    config: &'a Agent,
    redactor: Redactor,
    calls: Calls,
    /// A turn has one pending approval at a time, which is the first of these.
    questions: VecDeque<Question>,
    logged: Logged,
    /// The agent's program, once it has been started.
    terminal: Option<TerminalId>,
}

/// Why Wharf has stopped listening to the agent.
enum Parting {
    /// The agent has finished, and can be given another turn.
    Finished(StopReason),
    Failed(Failure),
    /// The agent has not started, has not obeyed a cancel, or is lost.
    Abandoned,
    /// The next host goes on with the turn.
    HandedOver,
}

pub(super) async fn run(turn: RunningTurn<'_>, name: &str, is_taken_over: bool) -> Result<()> {
    let Some(state) = turn.state() else { return Ok(()) };
    let RunningTurn { services, session, cancel, .. } = turn;
    if !state.is_outside {
        session.checkpoints().take_before_agent().await;
    }
    if state.state == TurnState::Cancelling {
        cancel.cancel();
    }
    let config = match agent_named(&services.config, name, &session.header.owner) {
        Err(_) if cancel.is_cancelled() => {
            turn.end_programs().await;
            return turn.end(Ending::because(StopReason::Cancelled, None)).await;
        }
        config => config?,
    };
    if is_taken_over && state.is_outside {
        turn.record_resumption().await?;
    }
    let servers = session.retry_during_outage(|| services.sessions.storage.secrets(session.id()));
    let redactor = Redactor::new(config, servers.await?.mcp_servers.into_values()).await;
    let (calls, questions, logged, terminal) = Default::default();
    OutsideTurn { turn, config, redactor, calls, questions, logged, terminal }.run().await
}

impl OutsideTurn<'_> {
    async fn run(mut self) -> Result<()> {
        self.turn.session.state.restart_reply();
        self.logged.catch_up(self.turn).await?;
        if let Some(stop_reason) = self.logged.finished {
            // An earlier host may have died before it let the agent go.
            if !self.turn.session.peers.has_agent() {
                self.turn.end_programs().await;
            }
            if stop_reason != StopReason::EndTurn || self.logged.guidance.is_empty() {
                let error = (stop_reason == StopReason::Error).then(|| CUT_SHORT.into());
                return self.end(stop_reason, error).await;
            }
        }
        let connected = match self.turn.state() {
            Some(turn) if turn.crashes >= MAX_CRASHES => Err(Parting::Abandoned),
            Some(turn) if self.logged.conversation.is_some() => {
                self.rejoin(turn.agent_terminal).await?
            }
            _ => self.start().await?,
        };
        match connected {
            Ok(mut agent) => {
                let parting = self.listen(&mut agent).await?;
                self.part(parting, Some(agent)).await
            }
            Err(parting) => self.part(parting, None).await,
        }
    }

    /// Serves the agent until it has nothing more to do.
    async fn listen(&mut self, agent: &mut OutsideAgent) -> Result<Parting> {
        let RunningTurn { services, session, cancel, .. } = self.turn;
        let mut deadline = None;
        loop {
            if agent.is_caught_up() {
                if !cancel.is_cancelled() {
                    if let Some(parting) = self.authenticate_if_asked(agent).await {
                        return Ok(parting);
                    }
                    self.give_texts(agent).await?;
                }
                self.answer_questions(agent).await?;
                if !agent.is_working() {
                    return Ok(self.outcome_of(agent));
                }
            }
            let overdue = async {
                tokio::time::sleep_until(deadline?).await;
                Some(())
            };
            let event = tokio::select! {
                biased;
                () = services.tasks.stopping() => {
                    return Ok(if agent.has_tape() { Parting::HandedOver } else { Parting::Abandoned });
                }
                Some(()) = overdue => return Ok(Parting::Abandoned),
                () = cancel.cancelled(), if deadline.is_none() && agent.is_caught_up() => {
                    agent.cancel();
                    deadline = Some(Instant::now() + CANCEL_TIMEOUT);
                    continue;
                }
                () = session.state.wait_until(|state| self.has_news(state)) => {
                    self.logged.catch_up(self.turn).await?;
                    continue;
                }
                // Events are read while a question waits, because the agent may go on, give up or die.
                event = agent.next_event() => event,
            };
            let line = agent.tape_line();
            match event {
                AgentEvent::Text(text) => self.on_text(&text, line).await?,
                AgentEvent::ToolCall(update) => self.on_call_update(update, line).await?,
                AgentEvent::PermissionRequest(update, request) => {
                    self.on_question(update, request, line).await?
                }
                AgentEvent::Answered(id) => self.questions.retain(|it| it.request.id != id),
                AgentEvent::PromptEnded => self.log_rest(agent).await?,
                AgentEvent::Exited if agent.outcome().is_some() => {
                    return Ok(self.outcome_of(agent));
                }
                AgentEvent::Exited => return Ok(Parting::Failed(Failure::new("it exited"))),
                // The runner begins again, which rejoins the agent if it still runs.
                AgentEvent::Lost => return Err(Code::Unavailable.because("The holder is gone.")),
                AgentEvent::Other => {}
            }
        }
    }

    /// Whether the log has steering, or a decision, that has not been read.
    fn has_news(&self, State { summary, .. }: &State) -> bool {
        let is_steered = summary.open_turn().is_some_and(|it| it.last_steer > self.logged.last_seq);
        let may_be_decided = self.logged.approvals.values().next_back() == Some(&None)
            && summary.pending_approval().is_none()
            && summary.last_seq > self.logged.last_seq;
        is_steered || may_be_decided
    }

    async fn authenticate_if_asked(&self, agent: &mut OutsideAgent) -> Option<Parting> {
        agent.outcome()?.err()?;
        let authenticate = with_start_timeout(async {
            agent.authenticate_if_asked().await;
            Ok(())
        });
        tokio::select! {
            authenticated = authenticate => authenticated.err().map(Parting::Failed),
            parting = self.stopped() => Some(parting),
        }
    }

    fn outcome_of(&self, agent: &OutsideAgent) -> Parting {
        match agent.outcome() {
            Some(Err(failure)) => Parting::Failed(failure),
            Some(Ok(stop_reason)) => Parting::Finished(stop_reason),
            // The turn was cancelled before its prompt was sent.
            None => Parting::Finished(StopReason::Cancelled),
        }
    }

    /// Completes when the turn is cancelled or the host stops.
    async fn stopped(&self) -> Parting {
        tokio::select! {
            biased;
            () = self.turn.cancel.cancelled() => Parting::Abandoned,
            () = self.turn.services.tasks.stopping() => Parting::HandedOver,
        }
    }

    /// Logs the end of the turn, or that it is paused.
    async fn part(&mut self, parting: Parting, mut agent: Option<OutsideAgent>) -> Result<()> {
        let RunningTurn { session, cancel, .. } = self.turn;
        // Codex acknowledges a cancel, but leaves its command running.
        let is_finished = matches!(parting, Parting::Finished(_))
            && !(cancel.is_cancelled() && self.calls.has_running());
        let (stop_reason, error) = match parting {
            // That entry would end the wait for an approval.
            Parting::HandedOver if session.summary().pending_approval().is_some() => return Ok(()),
            Parting::HandedOver => return self.turn.record(Event::TurnPaused).await.map(drop),
            _ if cancel.is_cancelled() => (StopReason::Cancelled, None),
            Parting::Finished(stop_reason) => (stop_reason, None),
            Parting::Abandoned => (StopReason::Interrupted, Some(CUT_SHORT.into())),
            Parting::Failed(failure) => (StopReason::Error, Some(self.describe(failure).await)),
        };
        if let Some(agent) = &mut agent {
            self.questions.drain(..).for_each(|it| agent.answer(&it.request, None));
            self.log_rest(agent).await?;
            let point =
                agent.point(session.id().clone(), stop_reason == StopReason::EndTurn).into();
            let saw = self.logged.last_seq;
            self.turn.record(Event::AgentFinished { stop_reason, saw, point }).await?;
        }
        match agent.zip(self.terminal).filter(|_| is_finished) {
            Some((mut agent, terminal)) => {
                agent.finish_turn().await;
                session.peers.keep_agent(agent, terminal);
            }
            None if session.summary().open_turn().is_some_and(|it| it.is_outside) => {
                self.turn.end_programs().await
            }
            None => {}
        }
        self.end(stop_reason, error).await
    }

    /// If the turn was steered at the last moment, it stays open, and the runner begins it again.
    async fn end(&self, stop_reason: StopReason, error: Option<String>) -> Result<()> {
        let (final_text, seen) = (self.logged.final_text.clone(), self.logged.last_seq);
        self.turn.end(Ending { stop_reason, error, final_text, seen, reply: None }).await
    }

    async fn describe(&self, failure: Failure) -> String {
        let (redact, mut why) = (|text| self.redactor.text(text), failure.message.clone());
        if let Some(terminal) = self.terminal {
            why = self.turn.with_last_output(terminal, why, redact).await;
        }
        let mut text = format!("The agent {:?} failed: {}", self.config.name, redact(why));
        let is_preset = self.config.preset.is_some();
        if failure.requires_authentication() || (is_preset && failure.may_need_credentials()) {
            let why_no_login =
                self.turn.services.sessions.locations.why_no_login(&self.turn.session.header);
            let advice = sign_in_advice(self.config, why_no_login, self.login().is_some());
            text = format!("{}. {advice}", text.trim_end_matches('.'));
        }
        if !is_preset && failure.auth_methods.len() > 1 {
            text += &format!(
                " Or set auth_method there to one of: {}",
                failure.auth_methods.join(", ")
            );
        }
        text
    }
}
