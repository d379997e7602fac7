//! The step of a turn that asks the model, and its fallbacks if it fails.

use std::sync::Arc;

use wharfd_agent::{ModelError, ModelProgress, ReplyEntries, ReplyRequest, RequestPrefix};
use wharfd_config::Model;
use wharfd_store::{Event, Finish, Part, PromptContext, Reply, StopReason};

use super::Driver;
use crate::Result;
use crate::turn::briefing;

impl Driver {
    pub(super) async fn ask_model(&mut self) -> Result<()> {
        if let Some(notice) = briefing::notice(&self.session).await? {
            self.record(notice).await?;
            self.catch_up().await?;
        }
        let host = self.host.clone();
        let models = host.config.models.get(self.session.header.model.as_deref())?;
        let logged = self.turn().and_then(|turn| turn.fallback);
        let is_logged = |model: &Arc<Model>| Some(&*model.name) == logged.as_deref();
        self.model = self.model.max(models.iter().position(is_logged).unwrap_or(0));
        let model = &models[self.model];
        let briefing = match self.briefing.take() {
            Some(briefing) => briefing,
            None => {
                briefing::read(&host, &self.session, &models[0], self.conversation.prompt_context())
                    .await
            }
        };

        let saw = self.conversation.last_seq();
        let answer = tokio::select! {
            answer = self.consult(model, &briefing) => Some(answer),
            () = self.cancel.cancelled() => None,
            // The request has left no trace, and the next host sends it again.
            () = host.stopping.cancelled() => return Ok(()),
        };
        match answer {
            Some(Ok(answer)) => self.log_answer(model, saw, answer).await?,
            Some(Err(error)) => {
                tracing::warn!(model = model.id, %error, "a model has failed");
                self.failures.push(format!("{}: {error}", model.id));
                if self.model + 1 < models.len() {
                    self.model += 1;
                } else {
                    self.log_unfinished_reply(model, saw, &briefing).await?;
                    self.end(StopReason::Error, Some(self.failures.join("; then "))).await?;
                }
            }
            None => self.log_unfinished_reply(model, saw, &briefing).await?,
        }
        self.briefing = Some(briefing);
        Ok(())
    }

    async fn consult(
        &self,
        model: &Model,
        briefing: &PromptContext,
    ) -> std::result::Result<ReplyEntries, ModelError> {
        let report = |news| match news {
            ModelProgress::AttemptStarted => {
                self.session.state.send_if_modified(|state| {
                    state.speech.text.clear();
                    false
                });
            }
            ModelProgress::Text(text) => self.session.say(&text),
            ModelProgress::Waiting(doing) => self.note(1, &doing),
        };
        let others = self.server_tools().map(|(_, tool)| &tool.spec);
        let tools: Vec<_> = self.host.table.for_turns.iter().chain(others).cloned().collect();
        let instructions = self.session.header.system.as_deref();
        let consultation = ReplyRequest {
            client: &self.host.client,
            model,
            conversation: &self.conversation,
            turn: self.id,
            prefix: RequestPrefix { context: briefing, instructions, tools: &tools },
            on_progress: &report,
        };
        consultation.run().await
    }

    async fn log_answer(&mut self, model: &Model, saw: u64, answer: ReplyEntries) -> Result<()> {
        let is_compacted = answer.compacted.is_some();
        if let Some(compacted) = answer.compacted {
            self.record(compacted).await?;
        }
        let Some(mut reply) = answer.reply else { return Ok(()) };
        if !self.failures.is_empty() {
            reply.fell_back = Some(std::mem::take(&mut self.failures).join("; then "));
            reply.fallback = Some(model.name.as_str().into());
        }
        // Each loss is told, but a server that cuts prompts is reported once in a turn.
        if reply.gave_up.is_none() && !is_compacted {
            let told = self.turn().map(|turn| turn.warnings).unwrap_or_default();
            reply.warnings.retain(|warning| !told.contains(warning));
        }
        self.record(Event::Reply { saw, reply }).await
    }

    /// Keeps the text that had streamed when the turn was stopped. A reply with no text is logged
    /// only where the next request could not otherwise begin with this one.
    async fn log_unfinished_reply(
        &mut self,
        model: &Model,
        saw: u64,
        now: &PromptContext,
    ) -> Result<()> {
        let text = self.session.state.borrow().speech.text.clone();
        let parts = Vec::from_iter((!text.trim().is_empty()).then(|| Part::text(text)));
        let was_steered = self.turn().is_some_and(|turn| turn.last_steer > saw);
        // After an error the update is not kept, because it may be what the provider refused.
        let was_updated = self.cancel.is_cancelled()
            && self.conversation.prompt_context().is_some_and(|had| had != now);
        if parts.is_empty() && !was_steered && !was_updated {
            return Ok(());
        }
        let reply = Reply {
            provider: model.provider.name().into(),
            model: model.id.clone(),
            parts,
            finish: Finish::Stopped,
            briefing: self.conversation.context_if_changed(now),
            ..Reply::default()
        };
        self.record(Event::Reply { saw, reply }).await?;
        self.catch_up().await
    }
}
