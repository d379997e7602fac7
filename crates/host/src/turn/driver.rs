//! The turn loop: read the log, do the one thing that it calls for, and log that.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_agent::{CallState, Conversation, Failure, Keep, Model, ModelError, Next};
use wharfd_store::{Draft, Event, Finish, StopReason, ToolCall, Turn, TurnId, TurnState};

use super::{briefing, record, record_with};
use crate::dispatch::{TurnCall, dispatch, outcome};
use crate::session::Session;
use crate::{Call, Code, Host, Principal, Result};

/// A turn that has been through this many crashes may be their cause.
const MOST_CRASHES: u32 = 3;

pub(super) struct Driver {
    host: Arc<Host>,
    session: Arc<Session>,
    id: TurnId,
    cancel: CancellationToken,
    conversation: Conversation,
    /// Made once, so that the provider's cache of it holds for the whole turn.
    system: Option<String>,
    /// How often the context has been compacted since the model last replied.
    compactions: u32,
}

impl Driver {
    pub fn new(
        host: Arc<Host>,
        session: Arc<Session>,
        id: TurnId,
        cancel: CancellationToken,
    ) -> Self {
        Self {
            host,
            session,
            id,
            cancel,
            conversation: Conversation::default(),
            system: None,
            compactions: 0,
        }
    }

    /// Returns when the turn has ended, waits for an approval, or is paused for the next host.
    pub async fn run(mut self, resumed: bool) -> Result<()> {
        if resumed {
            let crashed = self.turn().is_some_and(|turn| turn.state != TurnState::Paused);
            self.record(Event::TurnResumed { crashed }).await?;
        }
        let limits = &self.host.clone().config.limits;
        loop {
            self.catch_up().await?;
            let Some(turn) = self.turn() else { return Ok(()) };
            let stopping = self.host.stopping.is_cancelled();
            if turn.state == TurnState::Cancelling || (self.cancel.is_cancelled() && !stopping) {
                self.end(StopReason::Cancelled, None).await?;
                continue;
            }
            match self.conversation.next(self.id) {
                _ if matches!(turn.state, TurnState::NeedsApproval(_)) => return Ok(()),
                Next::End(Finish::Complete) => self.end(StopReason::EndTurn, None).await?,
                Next::End(Finish::MaxTokens) => self.end(StopReason::MaxTokens, None).await?,
                Next::End(Finish::Refusal) => self.end(StopReason::Refusal, None).await?,
                _ if turn.crashes >= MOST_CRASHES => {
                    let why = format!(
                        "The host crashed {MOST_CRASHES} times in this turn. Prompt again to go on."
                    );
                    self.end(StopReason::Interrupted, Some(why)).await?;
                }
                _ if stopping => return self.record(Event::TurnPaused).await,
                // The decision came after the log was read.
                Next::Call(_, CallState::Asked(_)) if self.is_behind() => {}
                Next::Call(call, state) => self.call_tool(call.clone(), state.clone()).await?,
                Next::AskModel if turn.steps >= limits.steps.get() => {
                    self.end(StopReason::MaxSteps, None).await?
                }
                Next::AskModel
                    if limits.turn_tokens.is_some_and(|most| turn.usage.total() >= most.get()) =>
                {
                    self.end(StopReason::MaxTokens, None).await?;
                }
                Next::AskModel => self.ask_model().await?,
            }
        }
    }

    fn turn(&self) -> Option<Turn> {
        self.session.summary().open_turn().filter(|turn| turn.id == self.id).cloned()
    }

    fn is_behind(&self) -> bool {
        self.session
            .summary()
            .context
            .last()
            .is_some_and(|span| *span.end() > self.conversation.seen())
    }

    /// Reads the entries of the conversation that are new, and no others.
    async fn catch_up(&mut self) -> Result<()> {
        if !self.is_behind() || self.turn().is_none() {
            return Ok(());
        }
        let (summary, mut conversation) =
            (self.session.summary(), std::mem::take(&mut self.conversation));
        let read = self.session.read(move |log| {
            for span in &summary.context {
                if *span.end() <= conversation.seen() {
                    continue;
                }
                log.seek(*span.start().max(&(conversation.seen() + 1)))?;
                for entry in log.entries() {
                    match entry? {
                        entry if entry.seq > *span.end() => break,
                        entry => conversation.apply(entry),
                    }
                }
                conversation.pass(*span.end());
            }
            Ok(conversation)
        });
        self.conversation = read.await?;
        Ok(())
    }

    async fn record(&self, event: Event) -> Result<()> {
        record(&self.host, &self.session, Draft { turn_id: Some(self.id), by: None, event })
            .await
            .map(drop)
    }

    /// Ends the turn, unless the model is done and text has been steered in that it has not seen.
    async fn end(&self, stop_reason: StopReason, error: Option<String>) -> Result<()> {
        let (id, seen, final_text) =
            (self.id, self.conversation.seen(), self.conversation.final_text(self.id));
        let ended = record_with(&self.host, &self.session, move |summary| {
            let turn = summary
                .open_turn()
                .filter(|turn| stop_reason != StopReason::EndTurn || turn.last_steer <= seen)?;
            let event = Event::TurnEnded {
                stop_reason,
                final_text: final_text.clone(),
                usage: turn.usage,
                error: error.clone(),
            };
            Some(Draft { turn_id: Some(id), by: None, event })
        });
        ended.await.map(drop)
    }

    async fn call_tool(&mut self, call: ToolCall, state: CallState) -> Result<()> {
        let (started, outcome) = match state {
            CallState::Started(started) => (Some(started), state.outcome().clone()),
            CallState::Denied => (None, state.outcome().clone()),
            _ => {
                let before = self.conversation.seen();
                let result = self.dispatch(&call, matches!(state, CallState::Allowed)).await;
                // A call that had an effect, or asked to have one, has logged that itself.
                self.catch_up().await?;
                if self.conversation.advanced_after(before) {
                    return Ok(());
                }
                (None, outcome(&result))
            }
        };
        self.record(Event::ToolFinished {
            tool: call.name,
            call_id: Some(call.id),
            started,
            outcome,
        })
        .await
    }

    async fn dispatch(&self, call: &ToolCall, approved: bool) -> Result<crate::Output> {
        let arguments = call.parse_arguments().map_err(|error| {
            Code::InvalidArgument.because(format!(
                "The arguments are not a JSON object ({error}). Send the call again."
            ))
        })?;
        let turn = TurnCall {
            session: self.session.clone(),
            turn_id: self.id,
            call_id: call.id.clone(),
            approved,
        };
        let context = Call {
            host: self.host.clone(),
            principal: Principal::named(&self.session.header.owner),
            turn: Some(turn),
            idempotency: None,
            cancel: self.cancel.clone(),
            abandoned: self.cancel.clone(),
            progress: None,
        };
        dispatch(context, &call.name, arguments).await
    }

    async fn ask_model(&mut self) -> Result<()> {
        if let Some(notice) = briefing::notice(&self.session).await? {
            self.record(notice).await?;
            self.catch_up().await?;
        }
        let models = self.host.models.get(self.session.header.model.as_deref())?;
        let system = match &mut self.system {
            Some(system) => system,
            empty => empty.insert(briefing::system(&self.host, &self.session, &models[0]).await),
        }
        .clone();
        // A request that is dropped here has left no trace, and is simply sent again if need be.
        let event = tokio::select! {
            event = self.consult(models, &system) => event,
            () = self.cancel.cancelled() => return Ok(()),
            () = self.host.stopping.cancelled() => return Ok(()),
        };
        match event {
            Ok(event) => {
                let compacted = matches!(event, Event::Compacted { .. });
                self.compactions = if compacted { self.compactions + 1 } else { 0 };
                self.record(event).await
            }
            Err(error) => self.end(StopReason::Error, Some(error.message)).await,
        }
    }

    /// Gets the model's next reply or, if the context is full, a compaction of it.
    async fn consult(
        &self,
        models: &[Arc<Model>],
        system: &str,
    ) -> std::result::Result<Event, ModelError> {
        let Self { host, conversation, .. } = self;
        let report = |note| self.session.state.send_modify(|state| state.note = Some(note));
        let window = models[0].context_window;
        let tokens = conversation.tokens(system.len() + host.table.for_turns_bytes);
        let for_reply = models[0].max_output_tokens.unwrap_or(0).clamp(window / 5, window / 2);

        let mut compaction = (tokens > window - for_reply && self.compactions == 0)
            .then(|| conversation.compaction(self.id, window, Keep::Recent))
            .flatten();
        let compaction = loop {
            if let Some(compaction) = compaction {
                break compaction;
            }
            let request = conversation.request(system, &host.table.for_turns);
            match host.client.complete(models, &request, &report).await {
                Ok(mut reply) => {
                    conversation.name_calls(&mut reply);
                    return Ok(Event::Reply { saw: conversation.seen(), reply });
                }
                // The real window is smaller than this request, whatever the config says.
                Err(error) if error.failure == Failure::ContextFull && self.compactions < 3 => {
                    let plan = |keep| conversation.compaction(self.id, window.min(tokens), keep);
                    let gentle = plan(Keep::Recent).filter(|_| self.compactions == 0);
                    compaction = Some(gentle.or_else(|| plan(Keep::Prompt)).ok_or(error)?);
                }
                Err(error) => return Err(error),
            }
        };
        report("compacting the conversation".into());
        compaction.run(&host.client, models, &report).await
    }
}
