//! The turn loop: read the log, do the one thing that it calls for, and log that.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_agent::{
    CallState, Conversation, Failure, Keep, Model, ModelError, News, Next, ServerTool, ToolSpec,
};
use wharfd_store::{Draft, Entry, Event, Finish, StopReason, ToolCall, Turn, TurnId, TurnState};
use wharfd_workspace::End;

use super::{Ending, briefing};
use crate::call::TurnCall;
use crate::dispatch::{dispatch, dispatch_to_server};
use crate::output::outcome;
use crate::peers::Server;
use crate::session::Session;
use crate::tools::recover;
use crate::{Call, Code, Host, Result};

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
    /// The MCP servers whose tools the model has beside Wharf's, once they are needed.
    servers: Option<Vec<Arc<Server>>>,
    /// How often the context has been compacted since the model last replied.
    compactions: u32,
    /// How many models have failed in this turn. They are not tried again in it.
    failed_models: usize,
}

impl Driver {
    pub fn new(
        host: Arc<Host>,
        session: Arc<Session>,
        id: TurnId,
        cancel: CancellationToken,
    ) -> Self {
        let models = host.models.get(session.header.model.as_deref());
        let window = models.map_or(0, |models| models[0].context_window);
        let conversation = host.recent.take(&session).unwrap_or_else(|| Conversation::new(window));
        Self {
            host,
            session,
            id,
            cancel,
            conversation,
            failed_models: 0,
            system: None,
            servers: None,
            compactions: 0,
        }
    }

    /// Returns when the turn has ended, waits for an approval, or is paused for the next host.
    pub async fn run(mut self, resumed: bool) -> Result<()> {
        self.steps(resumed).await?;
        self.host.recent.keep(&self.session, self.conversation);
        Ok(())
    }

    async fn steps(&mut self, resumed: bool) -> Result<()> {
        if resumed {
            let crashed = self.turn().is_some_and(|turn| turn.state != TurnState::Paused);
            // What has changed since a tool began is taken to be its doing.
            if self.turn().is_some_and(|turn| turn.tool.is_some()) {
                self.session.chain.lock().await.restless_turn = Some(self.id);
            }
            self.record(Event::TurnResumed { crashed }).await?;
        }
        let limits = &self.host.clone().config.limits;
        loop {
            self.catch_up().await?;
            let Some(turn) = self.turn() else { return Ok(()) };
            let stopping = self.host.stopping.is_cancelled();
            if turn.state == TurnState::Cancelling || self.cancel.is_cancelled() {
                let commands = End::CommandsOf(self.id.to_string());
                let _ = self.session.workspace.call(commands, &CancellationToken::new()).await;
                self.end(StopReason::Cancelled, None).await?;
                continue;
            }
            if self.servers.is_none() && !stopping {
                self.connect_servers().await?;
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

    async fn connect_servers(&mut self) -> Result<()> {
        let (servers, failures) = tokio::select! {
            connected = self.host.tool_servers(&self.session) => connected?,
            () = self.cancel.cancelled() => return Ok(()),
            () = self.host.stopping.cancelled() => return Ok(()),
        };
        self.servers = Some(servers);
        if !failures.is_empty() && self.turn().is_some_and(|turn| turn.steps == 0) {
            tracing::warn!(?failures, "a turn lacks tools");
            self.record(Event::Notice { text: format!("[{}]", failures.join("\n")), through: 0 })
                .await?;
        }
        Ok(())
    }

    fn server_tools(&self) -> impl Iterator<Item = (&Arc<Server>, &ServerTool)> {
        let all = self
            .servers
            .iter()
            .flatten()
            .flat_map(|server| server.connection.tools.iter().map(move |tool| (server, tool)));
        all.filter(|(_, tool)| self.host.offers(&self.session, tool))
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

    async fn record(&mut self, event: Event) -> Result<()> {
        let seq = self.host.record(&self.session, Draft::of_turn(self.id, event.clone())).await?;
        // With nothing in between, the entry need not be read back.
        if seq == self.conversation.seen() + 1 {
            let (at, turn_id) = (wharfd_store::now(), Some(self.id));
            self.conversation.apply(Entry { seq, at, turn_id, by: None, event });
        }
        Ok(())
    }

    async fn end(&self, stop_reason: StopReason, error: Option<String>) -> Result<()> {
        // What the model said on the way is no answer, but it is the best account of a turn cut short.
        let is_last_word = |text: &String| stop_reason == StopReason::EndTurn || !text.is_empty();
        let final_text = self.conversation.said(self.id).find(is_last_word).unwrap_or_default();
        let ending = Ending { stop_reason, error, final_text, seen: self.conversation.seen() };
        super::end(&self.host, &self.session, self.id, &self.cancel, ending).await
    }

    async fn call_tool(&mut self, call: ToolCall, state: CallState) -> Result<()> {
        let (started, outcome) = match state {
            CallState::Started(started) => {
                let arguments = call.parse_arguments().unwrap_or_default();
                let wait = arguments.get("wait_seconds").and_then(|wait| wait.as_f64());
                match recover(&self.context(&call, true), &self.session, started, wait).await {
                    Ok(Some(output)) => (Some(started), outcome(&Ok(output))),
                    Err(error) if error.is_handed_over() => return Ok(()),
                    _ => (Some(started), state.outcome().clone()),
                }
            }
            CallState::Denied => (None, state.outcome().clone()),
            _ => {
                let before = self.conversation.seen();
                self.note(0, &call.name);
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
        let (context, found) = (
            self.context(call, approved),
            self.server_tools().find(|(_, tool)| *tool.spec.name == call.name),
        );
        match found {
            Some((server, tool)) => {
                dispatch_to_server(context, &self.session, server, tool, arguments).await
            }
            None => dispatch(context, &call.name, arguments, &mut Some(self.session.clone())).await,
        }
    }

    fn context(&self, call: &ToolCall, approved: bool) -> Call {
        Call {
            turn: Some(TurnCall { turn_id: self.id, call_id: call.id.clone(), approved }),
            cancel: self.cancel.clone(),
            ..Call::new(&self.host, self.host.actor(&self.session))
        }
    }

    /// Tells those who wait what is being done, in the latest step or one `ahead` of it.
    fn note(&self, ahead: u32, doing: &str) {
        let step = self.turn().map_or(0, |turn| turn.steps) + ahead;
        self.session.state.send_modify(|state| state.note = Some(format!("step {step}: {doing}")));
    }

    async fn ask_model(&mut self) -> Result<()> {
        if let Some(notice) = briefing::notice(&self.session).await? {
            self.record(notice).await?;
            self.catch_up().await?;
        }
        let host = self.host.clone();
        let models = &host.models.get(self.session.header.model.as_deref())?[self.failed_models..];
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
                if let Event::Reply { reply, .. } = &event {
                    let wrote_it = |model: &Arc<Model>| {
                        model.id == reply.model && model.provider.name() == reply.provider
                    };
                    self.failed_models += models.iter().position(wrote_it).unwrap_or(0);
                }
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
        let report = |news| match news {
            News::Attempt => {
                _ = self.session.state.send_if_modified(|state| {
                    state.speech.text.clear();
                    false
                })
            }
            News::Text(text) => self.session.say(&text),
            News::Delay(doing) => self.note(1, &doing),
        };
        let others: Vec<_> = self.server_tools().map(|(_, tool)| tool.spec.clone()).collect();
        let tool_bytes =
            host.table.for_turns_bytes + others.iter().map(ToolSpec::bytes).sum::<usize>();
        let tools = [&host.table.for_turns[..], &others].concat();
        let window = models[0].context_window;
        let tokens = conversation.tokens(system.len() + tool_bytes);
        let for_reply = models[0].max_output_tokens.unwrap_or(0).clamp(window / 5, window / 2);

        let mut compaction = (tokens > window - for_reply && self.compactions == 0)
            .then(|| conversation.compaction(self.id, window, Keep::Recent))
            .flatten();
        let compaction = loop {
            if let Some(compaction) = compaction {
                break compaction;
            }
            let request = conversation.request(system, &tools);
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
        self.note(1, "compacting the conversation");
        let report = |news| {
            if !matches!(news, News::Text(_)) {
                report(news)
            }
        };
        compaction.run(&host.client, models, &report).await
    }
}
