//! A turn of an outside agent. What the agent does is logged in the same kinds of entry as a built-in
//! turn's, so every interface shows both alike.
//!
//! The prompt is an effect like any other, and is sent at most once. So a turn that the host's stop cuts
//! short is not resumed.

mod calls;
mod permissions;
mod prompt;
mod redactor;

use std::collections::VecDeque;
use std::time::Duration;

use wharfd_agent::{AgentEvent, CallStatus, OutsideAgent, ToolCallUpdate};
use wharfd_protocol::{Event, Part, Reply, Result, StopReason, ToolCall, Usage};
use wharfd_store::TurnState;

use self::calls::Calls;
use self::permissions::Question;
use self::redactor::Redactor;
use super::ending::Ending;
use super::{RunningTurn, agent_table};

/// An agent that takes longer to stop after a cancel is killed.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);
/// Longer text is logged as several replies.
const MAX_REPLY_BYTES: usize = 1 << 20;
const CUT_SHORT: &str =
    "The host stopped while the agent worked. What it had done is kept: prompt again to go on.";

pub(super) struct OutsideTurn<'a> {
    turn: RunningTurn<'a>,
    /// The agent's name in the config.
    name: &'a str,
    redactor: Redactor,
    calls: Calls,
    /// A turn has one pending approval at a time, which is the first of these.
    questions: VecDeque<Question>,
    final_text: String,
}

/// How the agent's work on the prompt has ended. The error says how the agent failed.
type AgentResult<T> = std::result::Result<T, String>;

impl<'a> OutsideTurn<'a> {
    pub fn new(turn: RunningTurn<'a>, name: &'a str) -> Self {
        let (redactor, calls, questions, final_text) = Default::default();
        Self { turn, name, redactor, calls, questions, final_text }
    }

    pub async fn run(mut self) -> Result<()> {
        let Some(state) = self.turn.state() else { return Ok(()) };
        let (checkpoints, was_prompted) = (self.turn.session.checkpoints(), state.is_outside);
        if !was_prompted {
            checkpoints.take_between_calls().await;
        }
        // The agent reports a call only once it has begun, too late for a checkpoint before it.
        checkpoints.attribute_changes_to(self.turn.id).await;
        let ended = match state.state {
            TurnState::Cancelling => Ok(StopReason::Cancelled),
            _ if was_prompted => Ok(StopReason::Interrupted),
            _ => self.converse().await?,
        };
        let (stop_reason, error) = match ended {
            Ok(StopReason::Interrupted) => (StopReason::Interrupted, Some(CUT_SHORT.into())),
            Ok(stop_reason) => (stop_reason, None),
            Err(why) => {
                let why = self.redactor.text(why);
                (StopReason::Error, Some(format!("The agent {:?} failed: {why}", self.name)))
            }
        };
        self.turn
            .end(Ending { stop_reason, error, final_text: self.final_text, seen: u64::MAX })
            .await
    }

    async fn converse(&mut self) -> Result<AgentResult<StopReason>> {
        let RunningTurn { services, session, cancel, .. } = self.turn;
        let table = agent_table(&services.config, self.name)?;
        let servers = services.sessions.storage.secrets(session.id()).await?.mcp_servers;
        self.redactor = Redactor::new(table, servers.into_values()).await;
        session.state.set_note(format!("starting {}", self.name));
        let (mut agent, terminal) = tokio::select! {
            started = self.turn.take_agent(table) => match started {
                Ok(started) => started,
                Err(why) => return Ok(Err(why)),
            },
            stop_reason = self.stopped() => return Ok(Ok(stop_reason)),
        };
        if !prompt::send(self.turn, &mut agent).await? {
            session.peers.keep_agent(agent, terminal);
            return Ok(Ok(StopReason::Cancelled));
        }
        let ended = self.listen(&mut agent).await?;
        let usage = ended.iter().flatten().map(|(_, usage)| *usage).next().unwrap_or_default();
        self.questions.drain(..).for_each(Question::dismiss);
        self.flush_text();
        self.log_reply(None, usage).await?;
        Ok(match ended {
            None => Ok(self.stopped().await),
            Some(Err(_)) if cancel.is_cancelled() => Ok(StopReason::Cancelled),
            Some(Err(why)) => Err(self.turn.with_last_output(table, terminal, why).await),
            Some(Ok((stop_reason, _))) => {
                session.peers.keep_agent(agent, terminal);
                Ok(if cancel.is_cancelled() { StopReason::Cancelled } else { stop_reason })
            }
        })
    }

    /// Completes when the turn is cancelled or the host stops.
    async fn stopped(&self) -> StopReason {
        tokio::select! {
            biased;
            () = self.turn.cancel.cancelled() => StopReason::Cancelled,
            () = self.turn.services.tasks.stopping() => StopReason::Interrupted,
        }
    }

    /// Logs the agent's events until it ends its turn. `None` if the host is stopping, or the agent was
    /// told to stop and did not.
    async fn listen(
        &mut self,
        agent: &mut OutsideAgent,
    ) -> Result<Option<AgentResult<(StopReason, Usage)>>> {
        let RunningTurn { services, session, cancel, .. } = self.turn;
        let mut deadline = None;
        loop {
            self.answer_questions().await?;
            // Events are read while a question waits, because the agent may go on, give up or die.
            let decided = session.state.wait_until(|it| it.summary.pending_approval().is_none());
            let overdue = async {
                tokio::time::sleep_until(deadline?).await;
                Some(())
            };
            let event = tokio::select! {
                event = agent.next_event() => event,
                () = decided, if !self.questions.is_empty() => {
                    self.pass_on_decision().await?;
                    continue;
                }
                () = cancel.cancelled(), if deadline.is_none() => {
                    agent.cancel();
                    deadline = Some(tokio::time::Instant::now() + CANCEL_TIMEOUT);
                    continue;
                }
                Some(()) = overdue => return Ok(None),
                () = services.tasks.stopping() => return Ok(None),
            };
            match event {
                AgentEvent::Text(text) => {
                    session.state.extend_reply(&self.redactor.piece(&text));
                    if session.state.now().partial_reply.text.len() > MAX_REPLY_BYTES {
                        self.log_reply(None, Usage::default()).await?;
                    }
                }
                AgentEvent::ToolCall(update) => self.on_call_update(update).await?,
                AgentEvent::PermissionRequest(update, request) => {
                    self.on_question(update, *request).await?
                }
                AgentEvent::Ended(ended) => return Ok(Some(ended)),
            }
        }
    }

    /// Agents announce a call before they know its arguments, so it is logged only once it has begun.
    async fn on_call_update(&mut self, update: ToolCallUpdate) -> Result<()> {
        let (id, status) = (update.id.clone(), update.status);
        let budget = self.turn.services.config.limits.result_bytes;
        let call = self.calls.update(update, &self.redactor, budget);
        let begun = status.filter(|it| *it != CallStatus::Pending).and_then(|_| call.begin(&id));
        let (tool, outcome) = (call.tool(), call.end(status, budget));
        self.log_call(begun).await?;
        if let Some(outcome) = outcome {
            let call_id = Some(id);
            self.turn.record(Event::ToolFinished { tool, call_id, started: None, outcome }).await?;
        }
        Ok(())
    }

    /// Shows the text that the redactor was holding back.
    fn flush_text(&mut self) {
        self.turn.session.state.extend_reply(&self.redactor.rest());
    }

    async fn log_call(&mut self, call: Option<ToolCall>) -> Result<()> {
        let Some(call) = call else { return Ok(()) };
        let tool = call.name.clone();
        self.flush_text();
        self.log_reply(Some(call), Usage::default()).await?;
        self.turn.session.state.set_note(tool);
        Ok(())
    }

    /// Logs the text that has streamed since the last reply, and the call that follows it.
    async fn log_reply(&mut self, call: Option<ToolCall>, usage: Usage) -> Result<()> {
        let session = self.turn.session;
        let text = session.state.now().partial_reply.text.clone();
        let mut parts = Vec::new();
        if !text.trim().is_empty() {
            self.final_text.clone_from(&text);
            parts.push(Part::text(text));
        }
        parts.extend(call.map(Part::ToolCall));
        if parts.is_empty() && usage == Usage::default() {
            return Ok(());
        }
        let (provider, model) = ("acp".into(), self.name.into());
        let reply = Reply { provider, model, parts, usage, ..Reply::default() };
        self.turn.record(Event::Reply { saw: session.summary().last_seq, reply }).await.map(drop)
    }
}
