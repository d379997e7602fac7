//! Recovering from a refused request, by trying one remedy after another.
//!
//! Each attempt starts again from the whole conversation, so the losses do not add up. Only the
//! attempt that the provider accepts is logged.

use std::time::Duration;

use wharfd_protocol::{Event, Finish, GaveUp, Reply};

use super::remedies::{Remedy, Suspects, describe_loss};
use super::summarise::summarise;
use super::{ReplyEntries, ReplyRequest, without_tools};
use crate::conversation::{Keep, RequestPrefix, Summary};
use crate::providers::{Cause, ErrorKind, ModelError, ModelProgress};

/// How long to wait before a refused request is sent again unchanged.
const RESEND_DELAY: Duration = Duration::from_millis(500);
/// The smallest window that a compaction plans for, unless the provider has refused the size.
const MIN_WINDOW: u64 = 16_000;

/// A failure that the content of the conversation may have caused.
pub(super) struct Refusal<'a> {
    cause: Cause,
    message: &'a str,
    /// True if the failure did not look like a refusal, as with a 500, but is treated as one because
    /// it has happened before and the provider answers other requests.
    is_inferred: bool,
}

impl ReplyRequest<'_> {
    /// `None` unless `result` is a failure that the conversation may have caused.
    pub(super) async fn as_refusal<'a>(
        &self,
        result: &'a Result<Reply, ModelError>,
    ) -> Option<Refusal<'a>> {
        let error = match result {
            Err(error) => error,
            Ok(reply) => {
                let message = "the provider declined two requests in a row";
                let refusal = Refusal { cause: Cause::Declined, message, is_inferred: false };
                return self.is_declined_again(reply).then_some(refusal);
            }
        };
        let is_inferred = error.kind != ErrorKind::Refused;
        let is_refusal = !is_inferred
            || (error.may_be_caused_by_content
                && self.conversation.has_failed()
                && self.client.is_up(self.model).await);
        is_refusal.then_some(Refusal { cause: error.cause, message: &error.message, is_inferred })
    }

    /// Tries each remedy until the provider accepts one. `None` if it refuses them all.
    pub(super) async fn recover(
        &self,
        refusal: &Refusal<'_>,
    ) -> Result<Option<ReplyEntries>, ModelError> {
        // Plan for no more than the size of this request, because the real window may be smaller
        // than the config says.
        let min_window = if refusal.cause.is_size() { 0 } else { MIN_WINDOW };
        let window =
            self.conversation.tokens(self.prefix).max(min_window).min(self.model.context_window);
        let plan = |keep| self.conversation.compaction(self.turn, window, keep);

        let suspects =
            Suspects::find(self.conversation, self.model, self.prefix, self.turn, refusal.message);
        for remedy in suspects.remedies(refusal.cause) {
            let status = "the provider refused the request, so trying a reduced one";
            (self.on_progress)(ModelProgress::Waiting(status.into()));
            let (gave_up, summary) = match remedy {
                Remedy::SendAgain => {
                    tokio::time::sleep(RESEND_DELAY).await;
                    (GaveUp::default(), None)
                }
                Remedy::LeaveOut(gave_up) => (gave_up, None),
                Remedy::Compact(keep) => {
                    let Some(plan) = plan(keep) else { continue };
                    let summary =
                        summarise(&plan, self.client, self.model, self.on_progress).await?;
                    (GaveUp::default(), Some(summary))
                }
                Remedy::StartAfresh => {
                    let Some(plan) = plan(Keep::PromptOnly) else { continue };
                    (GaveUp::default(), Some(plan.without_summary()))
                }
            };
            let Some(mut reply) = self.ask_with_remedy(&gave_up, summary.as_ref(), refusal).await?
            else {
                continue;
            };
            if let Some(loss) = describe_loss(&gave_up, summary.as_ref().map(|it| it.kind)) {
                let warning = format!("{loss}, because {}", refusal.message);
                tracing::warn!(
                    model = self.model.id,
                    warning,
                    "the provider accepted a reduced request"
                );
                reply.warnings.push(warning);
            }
            reply.gave_up = Some(Box::new(gave_up)).filter(|it| **it != GaveUp::default());
            let compacted = summary.map(Event::from);
            return Ok(Some(ReplyEntries { compacted, reply: Some(reply) }));
        }
        Ok(None)
    }

    /// Sends the conversation with one remedy applied. `None` if the provider refuses that too.
    async fn ask_with_remedy(
        &self,
        gave_up: &GaveUp,
        summary: Option<&Summary>,
        refusal: &Refusal<'_>,
    ) -> Result<Option<Reply>, ModelError> {
        let mut conversation = self.conversation.clone();
        conversation.leave_out(gave_up, self.model, u64::MAX);
        if let Some(Summary { text, keep_from, .. }) = summary {
            conversation.compact(text.clone(), *keep_from);
        }
        let tools = without_tools(self.prefix.tools, &gave_up.tools);
        let request = conversation.request(RequestPrefix { tools: &tools, ..self.prefix });
        let retries = if refusal.is_inferred { 0 } else { self.model.retries };
        match self.client.complete(self.model, &request, retries, self.on_progress).await {
            Ok(reply) if self.is_declined_again(&reply) => Ok(None),
            Ok(reply) => Ok(Some(self.prepare_for_log(reply, &conversation))),
            Err(error) if error.kind == ErrorKind::Refused => Ok(None),
            Err(error) if error.may_be_caused_by_content && refusal.is_inferred => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether this is the second declined reply in a row. A content filter judges the whole
    /// conversation, so the text that it declined once would get every later prompt declined too.
    fn is_declined_again(&self, reply: &Reply) -> bool {
        reply.finish == Finish::Refusal && self.conversation.was_declined()
    }
}
