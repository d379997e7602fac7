//! The turn loop: read the log, do the one thing that it calls for, and log that.

mod asking;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_agent::{CallState, Conversation, McpTool, NextAction};
use wharfd_store::{
    Draft, Entry, Event, Finish, PromptContext, StopReason, ToolCall, Turn, TurnId, TurnState,
};
use wharfd_workspace::End;

use super::Ending;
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
    /// How the session stands, read before the first request.
    briefing: Option<PromptContext>,
    /// The MCP servers whose tools the model has beside Wharf's, once they are needed.
    servers: Option<Vec<Arc<Server>>>,
    /// True once one of their tools has been called, which may have changed the list of tools.
    has_called_server: bool,
    /// Which model to ask: 0 is the session's own, and the rest are its fallbacks.
    model: usize,
    /// How models have failed since the last reply.
    failures: Vec<String>,
}

impl Driver {
    pub fn new(
        host: Arc<Host>,
        session: Arc<Session>,
        id: TurnId,
        cancel: CancellationToken,
    ) -> Self {
        let models = host.config.models.get(session.header.model.as_deref());
        let window = models.map_or(0, |models| models[0].context_window);
        let conversation = host.recent.take(&session).unwrap_or_else(|| Conversation::new(window));
        Self {
            host,
            session,
            id,
            cancel,
            conversation,
            briefing: None,
            servers: None,
            has_called_server: false,
            model: 0,
            failures: Vec::new(),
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
            match self.conversation.next_action(self.id) {
                _ if matches!(turn.state, TurnState::NeedsApproval(_)) => return Ok(()),
                NextAction::End(Finish::Complete) => self.end(StopReason::EndTurn, None).await?,
                NextAction::End(Finish::MaxTokens) => self.end(StopReason::MaxTokens, None).await?,
                NextAction::End(Finish::Refusal) => self.end(StopReason::Refusal, None).await?,
                NextAction::End(Finish::Stopped) => {
                    let why = "The model's reply broke off. Prompt again to go on.";
                    self.end(StopReason::Error, Some(why.into())).await?;
                }
                _ if turn.crashes >= MOST_CRASHES => {
                    let why = format!(
                        "The host crashed {MOST_CRASHES} times in this turn. Prompt again to go on."
                    );
                    self.end(StopReason::Interrupted, Some(why)).await?;
                }
                _ if stopping => return self.record(Event::TurnPaused).await,
                // The decision came after the log was read.
                NextAction::Call(_, CallState::AwaitingApproval(_)) if self.is_behind() => {}
                NextAction::Call(call, state) => {
                    self.call_tool(call.clone(), state.clone()).await?
                }
                NextAction::AskModel if turn.steps >= limits.steps.get() => {
                    self.end(StopReason::MaxSteps, None).await?
                }
                NextAction::AskModel
                    if limits.turn_tokens.is_some_and(|most| turn.usage.total() >= most.get()) =>
                {
                    self.end(StopReason::MaxTokens, None).await?;
                }
                NextAction::AskModel if self.has_called_server => self.connect_servers().await?,
                NextAction::AskModel => self.ask_model().await?,
            }
        }
    }

    fn turn(&self) -> Option<Turn> {
        self.session.summary().open_turn().filter(|turn| turn.id == self.id).cloned()
    }

    async fn connect_servers(&mut self) -> Result<()> {
        let (servers, failures) = tokio::select! {
            connected = self.host.tool_servers(&self.session, self.servers.as_deref()) => connected?,
            () = self.cancel.cancelled() => return Ok(()),
            () = self.host.stopping.cancelled() => return Ok(()),
        };
        (self.servers, self.has_called_server) = (Some(servers), false);
        if !failures.is_empty() && self.turn().is_some_and(|turn| turn.steps == 0) {
            tracing::warn!(?failures, "a turn lacks tools");
            self.record(Event::Notice { text: format!("[{}]", failures.join("\n")), through: 0 })
                .await?;
        }
        Ok(())
    }

    fn server_tools(&self) -> impl Iterator<Item = (&Arc<Server>, &McpTool)> {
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
            .is_some_and(|span| *span.end() > self.conversation.last_seq())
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
                if *span.end() <= conversation.last_seq() {
                    continue;
                }
                log.seek(*span.start().max(&(conversation.last_seq() + 1)))?;
                for entry in log.entries() {
                    match entry? {
                        entry if entry.seq > *span.end() => break,
                        entry => conversation.apply(entry),
                    }
                }
                conversation.skip_to(*span.end());
            }
            Ok(conversation)
        });
        self.conversation = read.await?;
        Ok(())
    }

    async fn record(&mut self, event: Event) -> Result<()> {
        let seq = self.host.record(&self.session, Draft::of_turn(self.id, event.clone())).await?;
        // With nothing in between, the entry need not be read back.
        if seq == self.conversation.last_seq() + 1 {
            let (at, turn_id) = (wharfd_store::now(), Some(self.id));
            self.conversation.apply(Entry { seq, at, turn_id, by: None, event });
        }
        Ok(())
    }

    async fn end(&self, stop_reason: StopReason, error: Option<String>) -> Result<()> {
        // What the model said on the way is no answer, but it is the best account of a turn cut short.
        let is_last_word = |text: &String| stop_reason == StopReason::EndTurn || !text.is_empty();
        let final_text =
            self.conversation.reply_texts(self.id).find(is_last_word).unwrap_or_default();
        let ending = Ending { stop_reason, error, final_text, seen: self.conversation.last_seq() };
        super::end(&self.host, &self.session, self.id, &self.cancel, ending).await
    }

    async fn call_tool(&mut self, call: ToolCall, state: CallState) -> Result<()> {
        let (started, outcome) = match state {
            CallState::Started(started) => {
                let arguments = call.parse_arguments().unwrap_or_default();
                let wait = arguments.get("wait_seconds").and_then(|wait| wait.as_f64());
                match recover(&self.context(&call, true), &self.session, started, wait).await {
                    Ok(Some(output)) => (Some(started), outcome(&Ok(output))),
                    Err(error) if crate::error::is_handed_over(&error) => return Ok(()),
                    _ => (Some(started), state.outcome().clone()),
                }
            }
            CallState::Denied => (None, state.outcome().clone()),
            _ => {
                let before = self.conversation.last_seq();
                self.note(0, &call.name);
                let result = self.dispatch(&call, matches!(state, CallState::Allowed)).await;
                let is_servers = self.server_tools().any(|(_, tool)| *tool.spec.name == call.name);
                self.has_called_server |= is_servers && result.is_ok();
                // A call that had an effect, or asked to have one, has logged that itself.
                self.catch_up().await?;
                if self.conversation.call_advanced_after(before) {
                    return Ok(());
                }
                // It has not begun, as when it waited for a lock, so the next host makes it.
                let is_unavailable = result.as_ref().is_err_and(|it| it.code == Code::Unavailable);
                if is_unavailable && self.host.is_stopping() {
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
}
