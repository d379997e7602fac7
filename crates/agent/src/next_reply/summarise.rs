//! Asking the model for the summary that a compaction needs.

use wharfd_config::Model;
use wharfd_protocol::{Finish, Usage};

use crate::conversation::{Compaction, Summary, SummaryKind, Transcript, shorten, tokens_to_bytes};
use crate::providers::{
    ErrorKind, Message, ModelClient, ModelError, ModelProgress, OnProgress, Request,
};

const INSTRUCTIONS: &str = "You summarise the earlier part of a coding agent's conversation, so \
    that the agent can go on without it. Keep: what the user asked for and every constraint they \
    gave; what was done, with file paths; what was learned and decided; what failed; and what \
    remains. Say which requests were cancelled. Fold in any earlier summary. Be exact and \
    brief. Reply with the summary alone.";

/// A refused transcript that is longer than this is tried once more at a quarter of its size.
const LARGE_BYTES: usize = 12_000;

/// Asks `model` to summarise the transcript of `plan`. If the provider refuses, asks again with
/// less: a shorter text, or only the part that the provider has accepted before. If every attempt
/// is refused, the result is an excerpt of the transcript.
pub(super) async fn summarise(
    plan: &Compaction<'_>,
    client: &ModelClient,
    model: &Model,
    on_progress: OnProgress<'_>,
) -> Result<Summary, ModelError> {
    on_progress(ModelProgress::Waiting("compacting the conversation".into()));
    // The summary is not a part of the turn's reply, so it is not shown as live text.
    let on_progress = |progress| {
        if !matches!(progress, ModelProgress::Text(_)) {
            on_progress(progress)
        }
    };
    let Transcript { text: mut transcript, accepted_bytes } = plan.transcript();
    let mut budget = transcript.len().min(tokens_to_bytes(plan.window()) * 3 / 4);
    let (mut is_partial, mut is_quartered) = (false, false);
    let (text, kind, usage) = loop {
        let shown = shorten(&transcript, budget);
        let prompt = format!("Summarise this conversation:\n\n{shown}");
        let messages = vec![Message::text(prompt)];
        let request = Request { system: INSTRUCTIONS.into(), tools: &[], messages };
        let error = match client.complete(model, &request, model.retries, &on_progress).await {
            Ok(reply) if reply.finish == Finish::Refusal => {
                ModelError::new(ErrorKind::Refused, "the provider declined to summarise")
            }
            // If the model writes nothing, the text that it was shown serves as the summary.
            Ok(reply) if reply.text().is_empty() => {
                break (shown, SummaryKind::Written, reply.usage);
            }
            Ok(reply) => break (reply.text(), SummaryKind::Written, reply.usage),
            Err(error) if error.kind == ErrorKind::EmptyReply => {
                break (shown, SummaryKind::Written, Usage::default());
            }
            Err(error) if error.kind == ErrorKind::Refused => error,
            Err(error) => return Err(error),
        };
        if error.cause.is_size() && budget > 1000 {
            budget /= 2;
        } else if (1..transcript.len()).contains(&accepted_bytes) {
            transcript.truncate(accepted_bytes);
            (budget, is_partial) = (budget.min(accepted_bytes), true);
        } else if budget > LARGE_BYTES && !is_quartered {
            (budget, is_quartered) = (budget / 4, true);
        } else {
            break (transcript, SummaryKind::Excerpt, Usage::default());
        }
    };
    Ok(Summary { usage, ..plan.with_summary(&text, kind, is_partial) })
}
