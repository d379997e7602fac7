//! Reading a reply from a stream of server-sent events.

use bytes::Bytes;
use futures::{Stream, StreamExt};
use sse_stream::SseStream;
use wharfd_config::Model;
use wharfd_protocol::{Finish, Part, Reply};

use super::adapters::{self, Decoded};
use super::error::{ErrorKind, ModelError};

/// What happens while a reply is awaited, for showing to those who follow the turn.
pub enum ModelProgress {
    /// A request is being sent. Any text from earlier attempts must be discarded.
    AttemptStarted,
    /// The next piece of the reply's text.
    Text(String),
    /// The reply is delayed for this reason, such as a retry or a compaction.
    Waiting(String),
}

pub(crate) type OnProgress<'a> = &'a (dyn Fn(ModelProgress) + Sync);

/// Decodes the response body `chunks` with the adapter for `model`.
pub(super) async fn read_reply(
    model: &Model,
    chunks: impl Stream<Item = Result<Bytes, ModelError>> + Unpin,
    on_progress: OnProgress<'_>,
) -> Result<Reply, ModelError> {
    let mut decoder = adapters::for_provider(model.provider).decoder();
    let mut events = SseStream::from_bytes_stream(chunks);
    while let Some(event) = events.next().await {
        let Some(data) = event.map_err(stream_error)?.data.filter(|data| !data.trim().is_empty())
        else {
            continue;
        };
        match decoder.event(data.trim())? {
            Decoded::Text(text) if !text.is_empty() => on_progress(ModelProgress::Text(text)),
            Decoded::Done => break,
            _ => {}
        }
    }
    let mut reply = decoder.reply()?;
    reply.provider = model.provider.name().into();
    reply.model.clone_from(&model.id);
    without_unusable_parts(reply)
}

/// Removes the parts that must not be run or sent back. Fails if a complete reply has no others.
fn without_unusable_parts(mut reply: Reply) -> Result<Reply, ModelError> {
    let is_complete = reply.finish == Finish::Complete;
    reply.parts.retain(|part| match part {
        Part::Text { text, .. } => !text.trim().is_empty(),
        Part::Reasoning { .. } => true,
        // The calls of a reply that was cut short may be half written.
        Part::ToolCall(_) => is_complete,
    });
    // Reasoning with no text or call after it may lack its signature, and providers refuse it.
    let last_output = reply.parts.iter().rposition(|part| !matches!(part, Part::Reasoning { .. }));
    reply.parts.truncate(last_output.map_or(0, |last| last + 1));
    if is_complete && reply.parts.is_empty() {
        return Err(ModelError::new(ErrorKind::EmptyReply, "the model's reply was empty"));
    }
    Ok(reply)
}

/// The SSE parser wraps the errors of its input, which are already `ModelError`s.
fn stream_error(error: sse_stream::Error) -> ModelError {
    let unreadable = |cause: &dyn std::fmt::Display| {
        ModelError::transient(format!("the provider's stream is unreadable: {cause}"))
    };
    match error {
        sse_stream::Error::Body(cause) => {
            cause.downcast().map_or_else(|other| unreadable(&other), |ours| *ours)
        }
        other => unreadable(&other),
    }
}

#[cfg(test)]
mod tests;
