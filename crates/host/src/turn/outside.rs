//! A turn whose engine is an outside agent. What the agent does goes into the log in the entries
//! that a built-in turn has, so every face shows both alike.
//!
//! Its prompt is an effect like any other: it is sent at most once, and a turn that the host's end
//! cuts short is not taken up again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use wharfd_agent::{Heard, OutsideAgent, OutsideCall, Permission};
use wharfd_store::{
    Approval, ApprovalId, ApprovalMode, Draft, Event, Part, Reply, StopReason, ToolCall, TurnId,
    TurnState, Usage,
};
use wharfd_workspace::clip;

use super::{Ending, briefing, record, record_with};
use crate::dispatch::clip_strings;
use crate::session::Session;
use crate::{Host, Object, Result, peers};

/// An agent that takes longer to stop is killed.
const CANCEL_TIME: Duration = Duration::from_secs(3);
/// Longer text is logged in pieces.
const LONGEST_SPEECH: usize = 1 << 20;
const CUT_SHORT: &str =
    "The host stopped while the agent worked. What it had done is kept: prompt again to go on.";

pub(super) struct OutsideTurn<'a> {
    pub host: &'a Arc<Host>,
    pub session: &'a Arc<Session>,
    pub id: TurnId,
    pub name: &'a str,
    pub cancel: &'a CancellationToken,
    /// The calls that have no outcome yet.
    pub calls: HashMap<String, OpenCall>,
    pub final_text: String,
}

#[derive(Default)]
pub(super) struct OpenCall {
    kind: Option<String>,
    arguments: Object,
    is_logged: bool,
}

impl OpenCall {
    fn tool(&self) -> String {
        self.kind.clone().unwrap_or("other".into())
    }
}

impl OutsideTurn<'_> {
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
                    (StopReason::Error, Some(format!("The agent {:?} failed: {why}", self.name)))
                }
            },
        };
        let ending = Ending { stop_reason, error, final_text: self.final_text, seen: u64::MAX };
        super::end(self.host, self.session, self.id, ending).await
    }

    async fn converse(&mut self) -> Result<std::result::Result<StopReason, String>> {
        let (host, session) = (self.host, self.session);
        let table = host.agent_table(self.name)?;
        session.state.send_modify(|state| state.note = Some(format!("starting {}", self.name)));
        let (mut agent, terminal) = tokio::select! {
            started = host.take_agent(session, table) => match started {
                Ok(started) => started,
                Err(why) => return Ok(Err(why)),
            },
            stop_reason = self.stopped() => return Ok(Ok(stop_reason)),
        };
        let prompt = self.prompt().await?;
        self.record(Event::AgentPrompted { agent_session: agent.session.clone() }).await?;
        if let Err(why) = agent.prompt(&prompt) {
            return Ok(Err(why));
        }
        let ended = self.listen(&mut agent).await?;
        let usage = ended.iter().flatten().map(|(_, usage)| *usage).next().unwrap_or_default();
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

    async fn prompt(&self) -> Result<String> {
        let (id, is_first) = (self.id, self.session.summary().agent_session.is_none());
        let mut parts = Vec::from_iter(self.session.header.system.clone().filter(|_| is_first));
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
        let mut deadline = None;
        loop {
            let heard = tokio::select! {
                heard = agent.next() => heard,
                () = self.cancel.cancelled(), if deadline.is_none() => {
                    agent.cancel();
                    deadline = Some(tokio::time::Instant::now() + CANCEL_TIME);
                    continue;
                }
                Some(()) = async { tokio::time::sleep_until(deadline?).await; Some(()) } => return Ok(None),
                () = self.host.stopping.cancelled() => return Ok(None),
            };
            match heard {
                Heard::Text(text) => {
                    self.session.say(&text);
                    if self.session.state.borrow().speech.text.len() > LONGEST_SPEECH {
                        self.log_reply(None, Usage::default()).await?;
                    }
                }
                Heard::Call(call) => self.note_call(call).await?,
                Heard::Asks(call, permission) => self.decide(call, *permission).await?,
                Heard::Ended(ended) => return Ok(Some(ended)),
            }
        }
    }

    /// Agents announce a call before they know its arguments, so it is logged once it has begun.
    async fn note_call(&mut self, news: OutsideCall) -> Result<()> {
        let budget = self.host.config.limits.result_bytes;
        let call = self.calls.entry(news.id.clone()).or_default();
        call.kind = news.kind.or(call.kind.take());
        call.arguments.extend(news.arguments);
        call.arguments.values_mut().for_each(|value| _ = clip_strings(value, budget));
        let tool = call.tool();
        if news.has_begun && !std::mem::replace(&mut call.is_logged, true) {
            let arguments = serde_json::Value::Object(call.arguments.clone()).to_string();
            let call = ToolCall {
                id: news.id.clone(),
                name: tool.clone(),
                arguments,
                ..ToolCall::default()
            };
            self.log_reply(Some(call), Usage::default()).await?;
            self.session.state.send_modify(|state| state.note = Some(tool.clone()));
        }
        if let Some(mut outcome) = news.outcome {
            self.calls.remove(&news.id);
            outcome.text =
                self.host.agent_table(self.name)?.redact(clip(&outcome.text, budget).into_owned());
            self.record(Event::ToolFinished {
                tool,
                call_id: Some(news.id),
                started: None,
                outcome,
            })
            .await?;
        }
        Ok(())
    }

    async fn decide(&mut self, call: OutsideCall, permission: Permission) -> Result<()> {
        let call_id = call.id.clone();
        self.note_call(OutsideCall { has_begun: true, outcome: None, ..call }).await?;
        let (tool, arguments) =
            (self.calls[&call_id].tool(), self.calls[&call_id].arguments.clone());
        let allow = match self.host.approval_mode(self.session) {
            _ if self.cancel.is_cancelled() => None,
            ApprovalMode::ReadOnly => Some(!matches!(&*tool, "edit" | "delete" | "move" | "other")),
            ApprovalMode::Ask if !self.session.summary().allowed_tools.contains(&tool) => {
                self.ask(call_id, tool, arguments).await?
            }
            ApprovalMode::Ask | ApprovalMode::Auto => Some(true),
        };
        permission.answer(allow);
        Ok(())
    }

    async fn ask(&self, call_id: String, tool: String, arguments: Object) -> Result<Option<bool>> {
        let turn_id = Some(self.id);
        let asked = record_with(self.host, self.session, move |summary| {
            let approval = Approval {
                approval_id: ApprovalId(summary.last_seq + 1),
                tool: tool.clone(),
                arguments: arguments.clone(),
            };
            Some(Draft {
                turn_id,
                by: None,
                event: Event::ApprovalRequested { call_id: call_id.clone(), approval },
            })
        });
        let (asked, mut state) = (asked.await?.unwrap_or_default(), self.session.state.subscribe());
        tokio::select! {
            _ = state.wait_for(|state| state.summary.pending_approval().is_none()) => {}
            _ = self.stopped() => return Ok(None),
        }
        let decision = self.session.read(move |log| {
            log.seek(asked)?;
            Ok(log.entries().flatten().find_map(|entry| match entry.event {
                Event::ApprovalDecided { allow, .. } => Some(allow),
                _ => None,
            }))
        });
        decision.await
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
        record(self.host, self.session, Draft { turn_id: Some(self.id), by: None, event })
            .await
            .map(drop)
    }
}
