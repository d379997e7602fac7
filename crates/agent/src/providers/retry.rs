//! Retrying a model request that failed for a transient reason, with exponential back-off.

use std::time::Duration;

use wharfd_config::{Model, redact};
use wharfd_protocol::Reply;

use super::adapters;
use super::client::ModelClient;
use super::error::{Cause, ErrorKind, MAX_RETRY_AFTER, ModelError};
use super::request::Request;
use super::stream::{ModelProgress, OnProgress};

/// An empty reply gets few retries, because four minutes of back-off would not change the answer.
const MAX_EMPTY_RETRIES: u32 = 2;
/// The time limit of a whole attempt, as a multiple of the model's idle timeout. The idle timeout
/// alone is not enough, because a provider can send pings forever.
const ATTEMPT_TIMEOUT_FACTOR: u32 = 12;
const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const MAX_BACK_OFF: Duration = Duration::from_secs(60);

impl ModelClient {
    /// Sends `request` until the model gives a complete reply, with at most `max_retries` retries.
    /// An attempt whose error reveals a new quirk of the server is repeated at once, and does not
    /// count as a retry.
    pub(crate) async fn complete(
        &self,
        model: &Model,
        request: &Request<'_>,
        max_retries: u32,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let mut retries = Retries::new(max_retries);
        loop {
            let quirks = self.quirks.of(model);
            let attempt = tokio::time::timeout(
                model.timeout * ATTEMPT_TIMEOUT_FACTOR,
                self.attempt(model, request, &quirks, on_progress),
            );
            let mut error = match attempt.await {
                Ok(Ok(reply)) => return Ok(reply),
                // Some providers quote a key that they refuse.
                Ok(Err(error)) => {
                    ModelError { message: redact(error.message, model.secrets()), ..error }
                }
                Err(_) => ModelError::transient("the provider took too long to finish its reply"),
            };
            let revealed = adapters::quirk_in_error(model.provider, &error.message);
            if let Some(quirk) = revealed.filter(|quirk| !quirks.contains(quirk)) {
                self.quirks.add(model, quirk);
                continue;
            }
            // A server that takes no images may say so with any status, such as 404 or 500.
            if matches!(error.cause, Cause::Image | Cause::TooManyImages) && request.has_images() {
                error.kind = ErrorKind::Refused;
            }

            let Some(wait) = retries.next_wait(&mut error) else { return Err(error) };
            let count = retries.count;
            tracing::warn!(model = model.id, %error, retries = count, "retrying a model request");
            let status = format!(
                "retry {count} of {max_retries} in {} s, after: {error}",
                wait.as_secs_f64().ceil()
            );
            on_progress(ModelProgress::Waiting(status));
            tokio::time::sleep(wait).await;
        }
    }
}

/// Counts the retries of one request.
struct Retries {
    max: u32,
    count: u32,
    empty_replies: u32,
}

impl Retries {
    fn new(max: u32) -> Self {
        Self { max, count: 0, empty_replies: 0 }
    }

    /// How long to wait before retrying after `error`, or `None` to give up. If the reason for
    /// giving up is that the provider asked for too long a wait, that is added to the message.
    fn next_wait(&mut self, error: &mut ModelError) -> Option<Duration> {
        let retry_after = match error.kind {
            ErrorKind::Transient { retry_after } => retry_after,
            ErrorKind::EmptyReply if self.empty_replies < MAX_EMPTY_RETRIES => {
                self.empty_replies += 1;
                None
            }
            _ => return None,
        };
        let back_off = (FIRST_BACK_OFF * 2u32.pow(self.count.min(16))).min(MAX_BACK_OFF);
        let wait = retry_after.unwrap_or_else(|| back_off.mul_f64(1.0 - fastrand::f64() / 4.0));
        if wait > MAX_RETRY_AFTER {
            error.message += &format!(" (it asks for a wait of {} s)", wait.as_secs());
            return None;
        }
        if self.count == self.max {
            return None;
        }
        self.count += 1;
        Some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waits before each retry of a request that always fails with `kind`.
    fn waits(max_retries: u32, kind: ErrorKind) -> Vec<Duration> {
        let mut retries = Retries::new(max_retries);
        std::iter::from_fn(|| retries.next_wait(&mut ModelError::new(kind, ""))).collect()
    }

    fn retry_after(seconds: u64) -> ErrorKind {
        ErrorKind::Transient { retry_after: Some(Duration::from_secs(seconds)) }
    }

    #[test]
    fn the_wait_doubles_up_to_a_minute_and_jitter_takes_off_at_most_a_quarter() {
        fastrand::seed(1);
        let waits = waits(100, ErrorKind::Transient { retry_after: None });
        let limits = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0].into_iter().chain([60.0; 93]);
        assert_eq!(waits.len(), 100);
        for (wait, limit) in waits.iter().zip(limits) {
            assert!((limit * 0.75..=limit).contains(&wait.as_secs_f64()), "{wait:?} for {limit}");
        }
        assert_ne!(waits[98], waits[99]);
    }

    #[test]
    fn the_number_of_retries_depends_on_the_error() {
        for (kind, max_retries, expected) in [
            (retry_after(1), 0, 0),
            (retry_after(1), 5, 5),
            (ErrorKind::EmptyReply, 5, 2),
            (ErrorKind::EmptyReply, 1, 1),
            (ErrorKind::Refused, 5, 0),
            (ErrorKind::Permanent, 5, 0),
        ] {
            assert_eq!(waits(max_retries, kind).len(), expected, "{kind:?}");
        }
    }

    #[test]
    fn the_providers_wait_is_used_exactly_unless_it_is_too_long() {
        for seconds in [0, 900] {
            assert_eq!(waits(2, retry_after(seconds)), [Duration::from_secs(seconds); 2]);
        }
        let mut error = ModelError::new(retry_after(901), "Slow down");
        assert_eq!(Retries::new(2).next_wait(&mut error), None);
        assert_eq!(error.message, "Slow down (it asks for a wait of 901 s)");
    }
}
