//! Getting a model's next reply, even if the provider refuses the conversation as it stands.
//!
//! Start at [`ReplyRequest::run`]. It compacts the conversation if the context is nearly full
//! (`summarise.rs`), and otherwise sends it. An error that the conversation causes would repeat in
//! every later turn, so `recovery.rs` then sends smaller requests, in the order that `remedies.rs`
//! gives. Transient failures are retried one layer down, in `providers/retry.rs`.

mod recovery;
mod remedies;
mod summarise;

use std::borrow::Cow;

use wharfd_config::Model;
use wharfd_protocol::{Event, Reply, TurnId};

use self::summarise::summarise;
use crate::conversation::{Conversation, Keep, RequestPrefix, Summary, SummaryKind};
use crate::providers::{ModelClient, ModelError, OnProgress, ToolSpec, truncation_warning};

/// A request for one model's next reply in a turn.
pub struct ReplyRequest<'a> {
    pub client: &'a ModelClient,
    pub model: &'a Model,
    pub conversation: &'a Conversation,
    pub turn: TurnId,
    pub prefix: RequestPrefix<'a>,
    pub on_progress: OnProgress<'a>,
}

/// The entries that the caller must log, in this order. At least one is set.
pub struct ReplyEntries {
    pub compacted: Option<Event>,
    pub reply: Option<Reply>,
}

impl ReplyRequest<'_> {
    /// Gets the next reply or, if the context is nearly full, a compaction that makes room for it.
    pub async fn run(&self) -> Result<ReplyEntries, ModelError> {
        // Leave out whatever this model has refused before.
        let conversation = self.conversation.as_seen_by(self.model);
        let refused_tools = self.conversation.refused_tools(self.model, self.turn);
        let tools = without_tools(self.prefix.tools, &refused_tools);
        let prefix = RequestPrefix { tools: &tools, ..self.prefix };
        ReplyRequest { conversation: &conversation, prefix, ..*self }.compact_or_ask().await
    }

    async fn compact_or_ask(&self) -> Result<ReplyEntries, ModelError> {
        if let Some(summary) = self.compact_if_full().await? {
            return Ok(ReplyEntries { compacted: Some(summary.into()), reply: None });
        }
        let first = self.ask().await;
        if let Some(refusal) = self.as_refusal(&first).await
            && let Some(entries) = self.recover(&refusal).await?
        {
            return Ok(entries);
        }
        first.map(|reply| ReplyEntries { compacted: None, reply: Some(reply) })
    }

    async fn compact_if_full(&self) -> Result<Option<Summary>, ModelError> {
        let window = self.model.context_window;
        let for_reply = self.model.max_output_tokens.unwrap_or(0).clamp(window / 5, window / 2);
        let is_full = self.conversation.tokens(self.prefix) > window - for_reply;
        let plan = (is_full && !self.conversation.is_just_compacted())
            .then(|| self.conversation.compaction(self.turn, window, Keep::Recent));
        let Some(plan) = plan.flatten() else {
            return Ok(None);
        };
        let summary = summarise(&plan, self.client, self.model, self.on_progress).await?;
        // An excerpt loses more than a summary. Only recovery logs one, after the provider has
        // refused the whole conversation and accepted the excerpt.
        Ok(Some(summary).filter(|it| it.kind == SummaryKind::Written))
    }

    async fn ask(&self) -> Result<Reply, ModelError> {
        let Self { client, model, conversation, .. } = *self;
        let request = conversation.request(self.prefix);
        let mut reply = client.complete(model, &request, model.retries, self.on_progress).await?;
        let earlier = conversation.last_step(self.turn);
        reply.warnings.extend(truncation_warning(&request, &reply, earlier));
        Ok(self.prepare_for_log(reply, conversation))
    }

    /// `sent` is the conversation that `reply` answers, which recovery may have reduced.
    fn prepare_for_log(&self, mut reply: Reply, sent: &Conversation) -> Reply {
        self.conversation.fill_in_calls(&mut reply);
        Reply { prompt_context: sent.context_if_changed(self.prefix.context), ..reply }
    }
}

fn without_tools<'a>(tools: &'a [ToolSpec], names: &[String]) -> Cow<'a, [ToolSpec]> {
    if names.is_empty() {
        return tools.into();
    }
    tools.iter().filter(|tool| !names.iter().any(|name| **name == *tool.name)).cloned().collect()
}
