//! One attempt at a model request: the HTTP exchange, with its timeouts and size limits.

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use wharfd_config::Model;
use wharfd_protocol::Reply;

use super::adapters::{self, KnownQuirks, Quirks};
use super::error::ModelError;
use super::request::Request;
use super::signed_reasoning;
use super::stream::{ModelProgress, OnProgress, read_reply};
use crate::http::{http_client, is_loopback};

/// This is large because event framing makes a stream about fifty times the size of its text.
const MAX_STREAM_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

/// Sends requests to models. It keeps the connection pools, and what it has learned of each server.
#[derive(Default)]
pub struct ModelClient {
    /// Indexed by whether the client uses TLS, and then by whether it bypasses proxies. Each is
    /// built on first use, because loading certificates would slow every start of the host.
    http: [[OnceLock<reqwest::Client>; 2]; 2],
    pub(super) quirks: KnownQuirks,
}

impl ModelClient {
    /// Sends `request` once. `retry.rs` decides what follows a failure.
    pub(super) async fn attempt(
        &self,
        model: &Model,
        request: &Request<'_>,
        quirks: &Quirks,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        on_progress(ModelProgress::AttemptStarted);
        let timed_out = |_| idle_timeout_error(model.timeout);
        let post = adapters::http_request(self.http(model)?, model, request, quirks);
        let sent = tokio::time::timeout(model.timeout, post.send()).await.map_err(timed_out)?;
        let response = sent.map_err(|error| connection_error(model, error))?;
        let is_json = |value: &HeaderValue| value.as_bytes().starts_with(b"application/json");
        if !response.status().is_success()
            || response.headers().get(CONTENT_TYPE).is_some_and(is_json)
        {
            let error = tokio::time::timeout(model.timeout, read_error(response)).await;
            return Err(error.map_err(timed_out)?);
        }
        let mut reply = read_reply(model, chunks(response, model.timeout), on_progress).await?;
        if let Some(price) = model.price {
            reply.usage.add_cost(price.of(reply.usage));
        }
        signed_reasoning::record_request(&mut reply, request);
        Ok(reply)
    }

    fn http(&self, model: &Model) -> Result<&reqwest::Client, ModelError> {
        let tls = model.base_url.scheme() == "https";
        let slot = &self.http[usize::from(tls)][usize::from(is_loopback(&model.base_url))];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let client =
            http_client(&model.base_url).build().map_err(|error| connection_error(model, error))?;
        Ok(slot.get_or_init(|| client))
    }
}

/// The response body. The idle timeout applies to bytes and not to events, because a provider may
/// show that it is alive with SSE comments, which produce no event.
fn chunks(
    response: reqwest::Response,
    timeout: Duration,
) -> BoxStream<'static, Result<Bytes, ModelError>> {
    let chunks =
        futures::stream::try_unfold((response, 0), move |(mut response, total)| async move {
            let chunk = tokio::time::timeout(timeout, response.chunk()).await;
            let chunk = chunk.map_err(|_| idle_timeout_error(timeout))?;
            match chunk.map_err(|_| {
                ModelError::transient("the connection broke during the provider's reply")
            })? {
                Some(_) if total > MAX_STREAM_BYTES => Err(ModelError::permanent(format!(
                    "the provider's stream does not end: it is over {} MiB",
                    MAX_STREAM_BYTES >> 20
                ))),
                Some(chunk) => {
                    let total = total + chunk.len();
                    Ok(Some((chunk, (response, total))))
                }
                None => Ok(None),
            }
        });
    chunks.boxed()
}

fn idle_timeout_error(timeout: Duration) -> ModelError {
    ModelError::transient(format!("the provider sent nothing for {} s", timeout.as_secs()))
}

async fn read_error(mut response: reqwest::Response) -> ModelError {
    let (status, retry_after) = (response.status(), retry_after(response.headers()));
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    adapters::provider_error(Some(status.as_u16()), &String::from_utf8_lossy(&body), retry_after)
}

/// The wait that the response asks for, in milliseconds, in seconds or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let seconds =
        header("retry-after-ms").and_then(|text| Some(text.parse::<f64>().ok()? / 1000.0));
    let seconds = seconds.or_else(|| {
        let text = header(RETRY_AFTER.as_str())?;
        text.parse().ok().or_else(|| {
            let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
            Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64())
        })
    })?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// The message names the server but not the whole URL, which may contain a key.
fn connection_error(model: &Model, error: reqwest::Error) -> ModelError {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    let message =
        format!("cannot reach {}: {cause}", model.base_url.origin().ascii_serialization());
    if error.is_builder() { ModelError::permanent(message) } else { ModelError::transient(message) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(headers: &[(&'static str, &str)]) -> Option<Duration> {
        let parsed = headers.iter().map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap()));
        retry_after(&parsed.collect())
    }

    #[test]
    fn a_requested_wait_is_read_in_seconds_or_milliseconds() {
        for (headers, millis) in [
            (&[("retry-after", "2")][..], Some(2000)),
            (&[("retry-after", "1.5")], Some(1500)),
            (&[("retry-after", "2"), ("retry-after-ms", "250")], Some(250)),
            (&[("retry-after", "2"), ("retry-after-ms", "soon")], Some(2000)),
            (&[("retry-after", "-1")], None),
            (&[("retry-after", "NaN")], None),
            (&[("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT")], None),
            (&[], None),
        ] {
            assert_eq!(wait(headers), millis.map(Duration::from_millis), "{headers:?}");
        }
    }

    #[test]
    fn a_date_gives_the_time_until_then() {
        let then = jiff::Timestamp::now() + Duration::from_secs(600);
        let date = then.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        let seconds = wait(&[("retry-after", &date)]).unwrap().as_secs();
        assert!((540..=600).contains(&seconds), "{seconds}");
    }
}
