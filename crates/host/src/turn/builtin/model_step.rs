//! The step of a turn that asks the model for its next reply. The agent crate retries a request that
//! fails. If the model still fails, this moves on to the next fallback model, and after the last one ends
//! the turn. If a rate limit has named its end, the turn pauses until then instead.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use wharfd_agent::{ModelError, ModelProgress, ReplyEntries, ReplyRequest, RequestPrefix};
use wharfd_config::Model;
use wharfd_protocol::{Event, Finish, Part, PromptContext, Reply, Result, StopReason};

use super::BuiltinTurn;
use crate::session::State;
use crate::turn::ending::Ending;
use crate::turn::{RunningTurn, direct_calls, prompt_context};

impl BuiltinTurn<'_> {
    pub(super) async fn ask_model(&mut self) -> Result<()> {
        let RunningTurn { services, session, cancel, .. } = self.turn;
        if let Some((text, through)) = direct_calls::notice(session).await? {
            self.record(Event::Notice { text, through }).await?;
            self.catch_up().await?;
        }
        let models = services.config.models.get(session.header.model.as_deref())?;
        // A turn that has fallen back stays with that model, also after a restart.
        let logged = self.turn.state().and_then(|turn| turn.fallback);
        let is_logged = |model: &Arc<Model>| Some(&*model.name) == logged.as_deref();
        self.model = self.model.max(models.iter().position(is_logged).unwrap_or(0));
        let model = &models[self.model];
        let subfolders = prompt_context::subfolders_worked_in(session).await?;
        let context = match self.context.take() {
            Some((context, covered)) if covered == subfolders => context,
            _ => {
                let earlier = self.conversation.prompt_context();
                prompt_context::read(session, &models[0], &subfolders, earlier).await
            }
        };

        let saw = self.conversation.last_seq();
        let answer = tokio::select! {
            answer = self.request_reply(model, &context) => Some(answer),
            () = cancel.cancelled() => None,
            // Nothing of the request is logged, so the next host sends it again.
            () = services.tasks.stopping() => return Ok(()),
        };
        match answer {
            Some(Ok(entries)) => self.log_reply(model, saw, entries).await?,
            Some(Err(error)) => {
                tracing::warn!(model = model.id, %error, "a model has failed");
                self.failures.push(format!("{}: {error}", model.id));
                let limit = error.pause().map(|pause| (wharfd_store::now() + pause, error.message));
                self.rate_limit = self.rate_limit.take().into_iter().chain(limit).min();
                if self.model + 1 < models.len() {
                    self.model += 1;
                } else if let Some((until, error)) = self.rate_limit.take() {
                    (self.model, self.failures) = (0, Vec::new());
                    self.record(Event::RateLimited { until, error }).await?;
                } else {
                    self.log_unfinished_reply(model, saw, &context).await?;
                    self.end(StopReason::Error, Some(self.failures.join("; then "))).await?;
                }
            }
            None => self.log_unfinished_reply(model, saw, &context).await?,
        }
        self.context = Some((context, subfolders));
        Ok(())
    }

    /// Waits for the end of a rate limit, or for anything else that the turn must act on. It returns
    /// every minute, because a timer does not run while the machine sleeps.
    pub(super) async fn pause(&self, until: Timestamp) {
        let RunningTurn { services, session, cancel, .. } = self.turn;
        let left = until.duration_since(wharfd_store::now()).try_into().unwrap_or(Duration::ZERO);
        let is_steered =
            |it: &State| it.summary.open_turn().is_none_or(|it| it.paused_until.is_none());
        tokio::select! {
            () = tokio::time::sleep(left.min(Duration::from_secs(60))) => {}
            () = session.state.wait_until(is_steered) => {}
            () = cancel.cancelled() => {}
            () = services.tasks.stopping() => {}
        }
    }

    async fn request_reply(
        &self,
        model: &Model,
        context: &PromptContext,
    ) -> std::result::Result<ReplyEntries, ModelError> {
        let RunningTurn { services, session, id, .. } = self.turn;
        let on_progress = |progress| match progress {
            ModelProgress::AttemptStarted => session.state.restart_reply(),
            ModelProgress::Text(text) => session.state.extend_reply(&text),
            ModelProgress::Waiting(doing) => self.report_activity(self.steps() + 1, &doing),
        };
        let of_servers = self.server_tools().map(|(_, tool)| &tool.spec);
        let tools: Vec<_> = services.table.for_model().iter().chain(of_servers).cloned().collect();
        let instructions = session.header.system.as_deref();
        let request = ReplyRequest {
            client: self.client,
            model,
            conversation: &self.conversation,
            turn: id,
            prefix: RequestPrefix { context, instructions, tools: &tools },
            on_progress: &on_progress,
        };
        request.run().await
    }

    /// `saw` is the number of the last entry that the request included.
    async fn log_reply(&mut self, model: &Model, saw: u64, entries: ReplyEntries) -> Result<()> {
        let is_compacted = entries.compacted.is_some();
        if let Some(compacted) = entries.compacted {
            self.record(compacted).await?;
        }
        let Some(mut reply) = entries.reply else { return Ok(()) };
        self.rate_limit = None;
        if !self.failures.is_empty() {
            reply.fell_back = Some(std::mem::take(&mut self.failures).join("; then "));
            reply.fallback = Some(model.name.as_str().into());
        }
        // Every loss of content gets its warning. Any other, such as that the server truncates prompts,
        // is given once in a turn.
        if reply.gave_up.is_none() && !is_compacted {
            let given = self.turn.state().map(|turn| turn.warnings).unwrap_or_default();
            reply.warnings.retain(|warning| !given.contains(warning));
        }
        // A replica must log the reply before it takes a checkpoint, to find out whether it still has the turn.
        let ends_turn = self.turn.session.replication.is_only_host()
            && reply.finish == Finish::Complete
            && reply.tool_calls().next().is_none()
            && self
                .turn
                .state()
                .is_some_and(|it| it.until_check.is_none() && !self.is_cancelled(&it));
        if !ends_turn {
            return self.record(Event::Reply { saw, reply }).await;
        }
        let (stop_reason, final_text, reply) =
            (StopReason::EndTurn, reply.text(), Some(reply.into()));
        Box::pin(self.turn.end(Ending { stop_reason, error: None, final_text, seen: saw, reply }))
            .await
    }

    /// Logs the text that had streamed when the request ended early. A reply with no text is logged only
    /// if the next request would otherwise not have this one as its prefix.
    async fn log_unfinished_reply(
        &mut self,
        model: &Model,
        saw: u64,
        context: &PromptContext,
    ) -> Result<()> {
        let text = self.turn.session.state.now().partial_reply.text.clone();
        let parts = Vec::from_iter((!text.trim().is_empty()).then(|| Part::text(text)));
        let was_steered = self.turn.state().is_some_and(|turn| turn.last_steer > saw);
        // After an error the new context is not kept, because it may be what the provider refused.
        let has_new_context = self.turn.cancel.is_cancelled()
            && self.conversation.prompt_context().is_some_and(|earlier| earlier != context);
        if parts.is_empty() && !was_steered && !has_new_context {
            return Ok(());
        }
        let reply = Reply {
            provider: model.provider.name().into(),
            model: model.id.clone(),
            parts,
            finish: Finish::Stopped,
            prompt_context: self.conversation.context_if_changed(context),
            ..Reply::default()
        };
        self.record(Event::Reply { saw, reply }).await?;
        self.catch_up().await
    }
}
