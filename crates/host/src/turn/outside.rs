//! A turn whose engine is an outside agent. What the agent does goes into the log in the entries
//! that a built-in turn has, so every face shows both alike.
//!
//! Its prompt is an effect like any other: it is sent at most once, and a turn that the host's end
//! cuts short is not taken up again.

mod calls;
mod redactor;
mod unfinished;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use wharfd_agent::{AgentEvent, CallStatus, OutsideAgent, PermissionRequest, ToolCallUpdate};
use wharfd_store::{
    ApprovalMode, Draft, Event, Part, Reply, StopReason, ToolCall, TurnId, TurnState, Usage,
};

use self::calls::Calls;
use self::redactor::Redactor;
use super::{Ending, briefing};
use crate::session::Session;
use crate::{Host, Object, Result, peers};

/// An agent that takes longer to stop is killed.
const CANCEL_TIME: Duration = Duration::from_secs(3);
/// Longer text is logged in pieces.
const LONGEST_SPEECH: usize = 1 << 20;
/// An agent's questions beyond this many unanswered ones are turned away.
const MOST_QUESTIONS: usize = 64;
const FORGOTTEN: &str = "[The agent no longer has its earlier conversation, and starts a new one.]";
const CUT_SHORT: &str =
    "The host stopped while the agent worked. What it had done is kept: prompt again to go on.";

pub(super) struct OutsideTurn<'a> {
    host: &'a Arc<Host>,
    session: &'a Arc<Session>,
    id: TurnId,
    name: &'a str,
    cancel: &'a CancellationToken,
    redactor: Redactor,
    calls: Calls,
    /// A turn has one pending approval at a time, which is the first of these.
    questions: VecDeque<Question>,
    final_text: String,
}

struct Question {
    call_id: String,
    tool: String,
    arguments: Object,
    permission: PermissionRequest,
    /// The number of its `approval_requested` entry.
    asked: Option<u64>,
}

impl<'a> OutsideTurn<'a> {
    pub fn new(
        host: &'a Arc<Host>,
        session: &'a Arc<Session>,
        id: TurnId,
        name: &'a str,
        cancel: &'a CancellationToken,
    ) -> Self {
        let (redactor, calls, questions, final_text) = Default::default();
        Self { host, session, id, name, cancel, redactor, calls, questions, final_text }
    }

    pub async fn run(mut self) -> Result<()> {
        let Some(turn) = self.session.summary().open_turn().cloned() else { return Ok(()) };
        if !turn.is_outside {
            self.session.checkpoint_between_calls().await;
        }
        // The agent tells of no call before it has begun, so all that changes in the turn is its.
        self.session.chain.lock().await.restless_turn = Some(self.id);
        let (stop_reason, error) = match turn.state {
            TurnState::Cancelling => (StopReason::Cancelled, None),
            _ if turn.is_outside => (StopReason::Interrupted, Some(CUT_SHORT.into())),
            _ => match self.converse().await? {
                Ok(StopReason::Interrupted) => (StopReason::Interrupted, Some(CUT_SHORT.into())),
                Ok(stop_reason) => (stop_reason, None),
                Err(why) => {
                    let why = self.redactor.text(why);
                    (StopReason::Error, Some(format!("The agent {:?} failed: {why}", self.name)))
                }
            },
        };
        let ending = Ending { stop_reason, error, final_text: self.final_text, seen: u64::MAX };
        super::end(self.host, self.session, self.id, self.cancel, ending).await
    }

    async fn converse(&mut self) -> Result<std::result::Result<StopReason, String>> {
        let (host, session) = (self.host, self.session);
        let table = host.agent_table(self.name)?;
        let servers = host.secrets(session).await?.mcp_servers.into_values();
        self.redactor = Redactor::new(table, servers).await;
        session.state.send_modify(|state| state.note = Some(format!("starting {}", self.name)));
        let (mut agent, terminal) = tokio::select! {
            started = host.take_agent(session, table) => match started {
                Ok(started) => started,
                Err(why) => return Ok(Err(why)),
            },
            stop_reason = self.stopped() => return Ok(Ok(stop_reason)),
        };
        if !self.send_prompt(&mut agent).await? {
            session.peers.keep_agent(agent, terminal);
            return Ok(Ok(StopReason::Cancelled));
        }
        let ended = self.listen(&mut agent).await?;
        let usage = ended.iter().flatten().map(|(_, usage)| *usage).next().unwrap_or_default();
        self.questions.drain(..).for_each(|question| question.permission.answer(None));
        self.finish_speech();
        self.log_reply(None, usage).await?;
        Ok(match ended {
            None => Ok(self.stopped().await),
            Some(Err(why)) if !self.cancel.is_cancelled() => {
                Err(peers::explain(session, table, terminal, why).await)
            }
            Some(Err(_)) => Ok(StopReason::Cancelled),
            Some(Ok((stop_reason, _))) => {
                session.peers.keep_agent(agent, terminal);
                Ok(if self.cancel.is_cancelled() { StopReason::Cancelled } else { stop_reason })
            }
        })
    }

    async fn stopped(&self) -> StopReason {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => StopReason::Cancelled,
            () = self.host.stopping.cancelled() => StopReason::Interrupted,
        }
    }

    /// Returns false, with nothing sent, if the turn was cancelled while the agent started.
    async fn send_prompt(&self, agent: &mut OutsideAgent) -> Result<bool> {
        if self.cancel.is_cancelled() {
            return Ok(false);
        }
        let prompt = self.prompt(agent.is_new_session, agent.servers_left_out.join(", ")).await?;
        let (id, agent_session) = (self.id, agent.session_id.clone());
        let recorded = self.host.record_with(self.session, move |summary| {
            summary.open_turn().filter(|turn| turn.state != TurnState::Cancelling)?;
            Some(Draft::of_turn(id, Event::AgentPrompted { agent_session: agent_session.clone() }))
        });
        Ok(recorded.await?.inspect(|_| agent.prompt(&prompt)).is_some())
    }

    async fn prompt(&self, is_first: bool, servers_left_out: String) -> Result<String> {
        let id = self.id;
        let log_notice = |text: String| self.record(Event::Notice { text, through: 0 });
        if is_first && self.session.summary().agent_session.is_some() {
            log_notice(FORGOTTEN.into()).await?;
        }
        if is_first && !servers_left_out.is_empty() {
            let why = "The agent cannot reach MCP servers by URL, so it was not given";
            log_notice(format!("[{why}: {servers_left_out}.]")).await?;
        }
        let mut parts = Vec::from_iter(self.session.header.system.clone().filter(|_| is_first));
        if !is_first && let Some(text) = unfinished::notice(self.session, id).await? {
            log_notice(text.into()).await?;
            parts.push(text.into());
        }
        if let Some(Event::Notice { text, through }) = briefing::notice(self.session).await? {
            self.record(Event::Notice { text: text.clone(), through }).await?;
            parts.push(text);
        }
        if let Some(Event::TurnStarted { text, .. }) =
            self.session.read(move |log| log.entry(id.0)).await?.map(|it| it.event)
        {
            parts.push(text);
        }
        Ok(parts.join("\n\n"))
    }

    /// `None` if the agent was told to stop and did not, or the host is stopping.
    async fn listen(
        &mut self,
        agent: &mut OutsideAgent,
    ) -> Result<Option<std::result::Result<(StopReason, Usage), String>>> {
        let (mut deadline, mut state) = (None, self.session.state.subscribe());
        loop {
            self.put_questions().await?;
            // The agent is heard while a question waits, since it may go on, give up or die.
            let settled = async {
                _ = state.wait_for(|state| state.summary.pending_approval().is_none()).await;
            };
            let heard = tokio::select! {
                heard = agent.next_event() => heard,
                () = settled, if !self.questions.is_empty() => {
                    self.pass_decision().await?;
                    continue;
                }
                () = self.cancel.cancelled(), if deadline.is_none() => {
                    agent.cancel();
                    deadline = Some(tokio::time::Instant::now() + CANCEL_TIME);
                    continue;
                }
                Some(()) = async { tokio::time::sleep_until(deadline?).await; Some(()) } => return Ok(None),
                () = self.host.stopping.cancelled() => return Ok(None),
            };
            match heard {
                AgentEvent::Text(text) => {
                    self.session.say(&self.redactor.piece(&text));
                    if self.session.state.borrow().speech.text.len() > LONGEST_SPEECH {
                        self.log_reply(None, Usage::default()).await?;
                    }
                }
                AgentEvent::ToolCall(call) => self.note_call(call).await?,
                AgentEvent::PermissionRequest(call, permission) => {
                    self.note_question(call, *permission).await?
                }
                AgentEvent::Ended(ended) => return Ok(Some(ended)),
            }
        }
    }

    /// Agents announce a call before they know its arguments, so it is logged once it has begun.
    async fn note_call(&mut self, news: ToolCallUpdate) -> Result<()> {
        let (id, stage, budget) =
            (news.id.clone(), news.status, self.host.config.limits.result_bytes);
        let call = self.calls.update(news, &self.redactor, budget);
        let begun =
            stage.filter(|stage| *stage != CallStatus::Pending).and_then(|_| call.begin(&id));
        let (tool, outcome) = (call.tool(), call.end(stage, budget));
        self.log_call(begun).await?;
        if let Some(outcome) = outcome {
            self.record(Event::ToolFinished { tool, call_id: Some(id), started: None, outcome })
                .await?;
        }
        Ok(())
    }

    async fn note_question(
        &mut self,
        news: ToolCallUpdate,
        permission: PermissionRequest,
    ) -> Result<()> {
        let (call_id, budget) = (news.id.clone(), self.host.config.limits.result_bytes);
        // The text of a question is about the call, and is not its output.
        let news = ToolCallUpdate { status: Some(CallStatus::Pending), output: None, ..news };
        let call = self.calls.update(news, &self.redactor, budget);
        let (begun, tool, arguments) = (call.begin(&call_id), call.tool(), call.arguments.clone());
        self.log_call(begun).await?;
        if self.questions.len() < MOST_QUESTIONS {
            self.questions.push_back(Question {
                call_id,
                tool,
                arguments,
                permission,
                asked: None,
            });
        } else {
            permission.answer(None);
        }
        Ok(())
    }

    /// Answers the questions that need nobody, up to one that does, which becomes the approval.
    async fn put_questions(&mut self) -> Result<()> {
        while let Some(mut question) = self.questions.pop_front() {
            let tool = &question.tool;
            let allow = match self.host.approval_mode(self.session) {
                _ if self.cancel.is_cancelled() => None,
                _ if question.asked.is_some() => {
                    self.questions.push_front(question);
                    break;
                }
                ApprovalMode::ReadOnly => {
                    Some(!matches!(&**tool, "edit" | "delete" | "move" | "other"))
                }
                ApprovalMode::Ask if !self.session.summary().allowed_tools.contains(tool) => {
                    let asker = (self.id, question.call_id.clone());
                    let arguments = std::mem::take(&mut question.arguments);
                    let asked =
                        self.host.record_question(self.session, asker, tool.clone(), arguments);
                    question.asked = Some(asked.await?);
                    self.questions.push_front(question);
                    break;
                }
                ApprovalMode::Ask | ApprovalMode::Auto => Some(true),
            };
            question.permission.answer(allow);
        }
        Ok(())
    }

    /// Tells the agent what became of the approval that is no longer pending.
    async fn pass_decision(&mut self) -> Result<()> {
        let Some(Question { permission, asked: Some(asked), .. }) = self.questions.pop_front()
        else {
            return Ok(());
        };
        let decision = self.session.read(move |log| {
            log.seek(asked)?;
            Ok(log.entries().flatten().find_map(|entry| match entry.event {
                Event::ApprovalDecided { allow, .. } => Some(allow),
                _ => None,
            }))
        });
        // A call that was allowed just before a cancel must not begin after it.
        permission.answer(decision.await?.filter(|_| !self.cancel.is_cancelled()));
        Ok(())
    }

    fn finish_speech(&mut self) {
        self.session.say(&self.redactor.rest());
    }

    async fn log_call(&mut self, call: Option<ToolCall>) -> Result<()> {
        let Some(call) = call else { return Ok(()) };
        let note = Some(call.name.clone());
        self.finish_speech();
        self.log_reply(Some(call), Usage::default()).await?;
        self.session.state.send_modify(|state| state.note = note);
        Ok(())
    }

    /// Logs what has been said since the last reply, and the call that follows it.
    async fn log_reply(&mut self, call: Option<ToolCall>, usage: Usage) -> Result<()> {
        let said = Some(self.session.state.borrow().speech.text.clone())
            .filter(|it| !it.trim().is_empty());
        self.final_text = said.clone().unwrap_or(std::mem::take(&mut self.final_text));
        let parts: Vec<_> =
            said.map(Part::text).into_iter().chain(call.map(Part::ToolCall)).collect();
        if parts.is_empty() && usage == Usage::default() {
            return Ok(());
        }
        let reply = Reply {
            provider: "acp".into(),
            model: self.name.into(),
            parts,
            usage,
            ..Reply::default()
        };
        self.record(Event::Reply { saw: self.session.summary().last_seq, reply }).await
    }

    async fn record(&self, event: Event) -> Result<()> {
        self.host.record(self.session, Draft::of_turn(self.id, event)).await.map(drop)
    }
}
