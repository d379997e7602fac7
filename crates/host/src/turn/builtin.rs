//! The loop of the built-in agent: read the log, do the one thing that it calls for, and log that.
//! Resuming after a crash is therefore the same code as running.

mod model_step;
mod tool_step;

use jiff::Timestamp;
use wharfd_agent::{CallState, Conversation, McpTool, ModelClient, NextAction};
use wharfd_protocol::{Entry, Event, Finish, PromptContext, Result, StopReason};
use wharfd_store::{Turn, TurnState};

use super::ending::Ending;
use super::mcp_servers::Server;
use super::{MAX_CRASHES, RunningTurn};

/// The model is warned once a call has failed in the same way this often.
const REPEATS_BEFORE_NOTICE: usize = 3;
const MAX_REPEATS: usize = 5;

pub(super) struct BuiltinTurn<'a> {
    turn: RunningTurn<'a>,
    client: &'a ModelClient,
    conversation: Conversation,
    /// The facts for the system prompt, and the subfolders that they cover. They are read before the first
    /// request, and again when the agent has worked in another subfolder.
    context: Option<(PromptContext, Vec<String>)>,
    /// The MCP servers whose tools the model is offered besides Wharf's. `None` until they are connected.
    servers: Option<Vec<Server>>,
    /// Set by a call of a server's tool, which may have changed that server's list of tools.
    must_list_tools: bool,
    /// Which model to ask: 0 is the session's own, and the rest are its fallbacks.
    model: usize,
    /// How models have failed since the last reply.
    failures: Vec<String>,
    /// Of those failures, the rate limit that ends first, and its end.
    rate_limit: Option<(Timestamp, String)>,
}

impl<'a> BuiltinTurn<'a> {
    pub fn new(turn: RunningTurn<'a>, client: &'a ModelClient) -> Self {
        let RunningTurn { services, session, .. } = turn;
        let models = services.config.models.get(session.header.model.as_deref());
        let window = models.map_or(0, |models| models[0].context_window);
        let cached = services.sessions.conversations.take(session);
        Self {
            turn,
            client,
            conversation: cached.unwrap_or_else(|| Conversation::new(window)),
            context: None,
            servers: None,
            must_list_tools: false,
            model: 0,
            failures: Vec::new(),
            rate_limit: None,
        }
    }

    /// Returns when the turn has ended, waits for approval, or is paused for the next host.
    pub async fn run(mut self, is_resumed: bool) -> Result<()> {
        if is_resumed {
            self.record_resumption().await?;
        }
        self.run_steps().await?;
        self.turn.services.sessions.conversations.keep(self.turn.session, self.conversation);
        Ok(())
    }

    async fn record_resumption(&self) -> Result<()> {
        // Whatever has changed since a tool began is attributed to that tool.
        if self.turn.state().is_some_and(|turn| turn.tool.is_some()) {
            self.turn.session.checkpoints().attribute_changes_to(self.turn.id).await;
        }
        self.turn.record_resumption().await
    }

    async fn run_steps(&mut self) -> Result<()> {
        let RunningTurn { services, session, id, .. } = self.turn;
        let limits = &services.config.limits;
        loop {
            self.catch_up().await?;
            let Some(turn) = self.turn.state() else { return Ok(()) };
            let stopping = services.tasks.is_stopping();
            if self.is_cancelled(&turn) {
                self.turn.end_programs().await;
                self.end(StopReason::Cancelled, None).await?;
                continue;
            }
            if self.servers.is_none() && !stopping {
                self.connect_servers().await?;
                continue;
            }
            match self.conversation.next_action(id) {
                _ if matches!(turn.state, TurnState::NeedsApproval(_)) => return Ok(()),
                NextAction::End(Finish::Complete) => self.end(StopReason::EndTurn, None).await?,
                NextAction::End(Finish::MaxTokens) => self.end(StopReason::MaxTokens, None).await?,
                NextAction::End(Finish::Refusal) => self.end(StopReason::Refusal, None).await?,
                NextAction::End(Finish::Stopped) => {
                    let why = "The model's reply broke off. Prompt again to go on.";
                    self.end(StopReason::Error, Some(why.into())).await?;
                }
                _ if turn.crashes >= MAX_CRASHES => {
                    let why = format!(
                        "The host crashed {MAX_CRASHES} times in this turn. Prompt again to go on."
                    );
                    self.end(StopReason::Interrupted, Some(why)).await?;
                }
                _ if stopping => return self.record(Event::TurnPaused).await,
                // The decision was logged after the conversation was read, so read it again.
                NextAction::Call(_, CallState::AwaitingApproval(_)) if self.is_behind() => {}
                NextAction::Call(call, state) => {
                    self.call_tool(call.clone(), state.clone()).await?
                }
                NextAction::AskModel if turn.steps >= limits.steps.get() => {
                    self.end(StopReason::MaxSteps, None).await?
                }
                NextAction::AskModel
                    if limits.turn_tokens.is_some_and(|max| turn.usage.total() >= max.get()) =>
                {
                    self.end(StopReason::MaxTokens, None).await?;
                }
                NextAction::AskModel
                    if let Some((cost, max)) = turn.usage.cost.zip(session.header.max_cost)
                        && cost >= max =>
                {
                    let why = format!("The turn has cost {cost}, and max_cost is {max}.");
                    self.end(StopReason::MaxCost, Some(why)).await?;
                }
                NextAction::AskModel
                    if let Some(until) =
                        turn.paused_until.filter(|it| *it > wharfd_store::now()) =>
                {
                    self.pause(until).await
                }
                NextAction::AskModel
                    if let Some((call, count @ REPEATS_BEFORE_NOTICE..)) =
                        self.conversation.repeated_failure() =>
                {
                    self.discourage_repeats(call.name.clone(), count).await?
                }
                NextAction::AskModel if self.must_list_tools => self.connect_servers().await?,
                NextAction::AskModel => self.ask_model().await?,
            }
        }
    }

    async fn discourage_repeats(&mut self, tool: String, count: usize) -> Result<()> {
        let what = format!("The same call of {tool} has failed {count} times with the same error");
        if count >= MAX_REPEATS {
            let why = format!("{what}, so the turn was ended. Prompt again with more guidance.");
            return self.end(StopReason::Error, Some(why)).await;
        }
        let text = format!(
            "[Notice: {what}. Read the error and do something else, or stop and say what is in the way. \
             At {MAX_REPEATS} times the turn ends.]"
        );
        self.record(Event::Notice { text, through: 0 }).await
    }

    async fn connect_servers(&mut self) -> Result<()> {
        let (servers, notices) = tokio::select! {
            connected = self.turn.connect_servers(self.servers.as_deref()) => connected?,
            () = self.turn.cancel.cancelled() => return Ok(()),
            () = self.turn.services.tasks.stopping() => return Ok(()),
        };
        (self.servers, self.must_list_tools) = (Some(servers), false);
        if !notices.is_empty() && self.turn.state().is_some_and(|turn| turn.steps == 0) {
            tracing::warn!(failures = ?notices, "a turn lacks tools");
            let text = format!("[{}]", notices.join("\n"));
            self.record(Event::Notice { text, through: 0 }).await?;
        }
        Ok(())
    }

    fn is_cancelled(&self, turn: &Turn) -> bool {
        turn.state == TurnState::Cancelling || self.turn.cancel.is_cancelled()
    }

    /// How many replies the turn has had.
    fn steps(&self) -> u32 {
        self.turn.state().map_or(0, |turn| turn.steps)
    }

    /// Tells those who wait what the turn is doing.
    fn report_activity(&self, step: u32, doing: &str) {
        self.turn.session.state.set_note(format!("step {step}: {doing}"));
    }

    fn server_tools(&self) -> impl Iterator<Item = (&Server, &McpTool)> {
        let servers = self.servers.iter().flatten();
        servers.flat_map(|server| server.tools().iter().map(move |tool| (server, tool)))
    }

    /// Whether the log has entries of the conversation that have not been read.
    fn is_behind(&self) -> bool {
        let summary = self.turn.session.summary();
        summary.context.last().is_some_and(|span| *span.end() > self.conversation.last_seq())
    }

    /// Reads the new entries of the conversation, and no others.
    async fn catch_up(&mut self) -> Result<()> {
        if !self.is_behind() || self.turn.state().is_none() {
            return Ok(());
        }
        let conversation = std::mem::take(&mut self.conversation);
        self.conversation = self.turn.session.read_conversation(conversation).await?;
        Ok(())
    }

    async fn record(&mut self, event: Event) -> Result<()> {
        let seq = self.turn.record(event.clone()).await?;
        // If no other entry came in between, this one need not be read back.
        if seq == self.conversation.last_seq() + 1 {
            let (at, turn_id) = (wharfd_store::now(), Some(self.turn.id));
            self.conversation.apply(Entry { seq, at, turn_id, by: None, event });
        }
        Ok(())
    }

    async fn end(&self, stop_reason: StopReason, error: Option<String>) -> Result<()> {
        // A finished turn's answer is its last reply. For a turn that was cut short, the last reply that
        // has any text is the best account.
        let is_final = |text: &String| stop_reason == StopReason::EndTurn || !text.is_empty();
        let final_text = self.conversation.reply_texts(self.turn.id).find(is_final);
        let (final_text, seen) = (final_text.unwrap_or_default(), self.conversation.last_seq());
        self.turn.end(Ending { stop_reason, error, final_text, seen, reply: None }).await
    }
}
