//! Sending a request to a model: streaming, time-outs and retries.

use std::collections::BTreeSet;
use std::sync::{OnceLock, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use sse_stream::SseStream;
use wharfd_store::{Finish, Part, Reply};

use crate::error::{Failure, Objection};
use crate::http::{http_client, is_loopback};
use crate::request::Request;
use crate::wire::{self, Flow, Quirk};
use crate::{Model, ModelError, redact};

/// A model that has nothing to say will not find something in four minutes of retries.
const EMPTY_RETRIES: u32 = 2;
/// A whole reply may take this many times as long as a silence, since pings alone can go on for ever.
const WHOLE_REPLY: u32 = 12;
const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// A provider that asks for a longer wait has failed, as far as a turn is concerned.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(900);
/// Framing makes a stream some fifty times the size of its text.
const LONGEST_STREAM: usize = 64 << 20;
const LONGEST_ERROR: usize = 64 << 10;

pub enum News {
    /// A request is being sent. Text that came before it is void.
    Attempt,
    Text(String),
    /// What is being waited for.
    Delay(String),
}

#[derive(Default)]
pub struct Client {
    /// By whether they use TLS, and whether they bypass proxies. Each is made on first use, because
    /// loading certificates would slow every start.
    http: [[OnceLock<reqwest::Client>; 2]; 2],
    /// What each server's errors have shown about it since the host started, by the model's name, id
    /// and URL.
    quirks: std::sync::Mutex<
        std::collections::BTreeMap<(String, String, reqwest::Url), BTreeSet<Quirk>>,
    >,
}

impl Client {
    /// Asks until the model gives a whole reply, with at most `most` retries. `report` hears how it goes.
    pub(crate) async fn complete(
        &self,
        model: &Model,
        request: &Request<'_>,
        most: u32,
        report: &(dyn Fn(News) + Sync),
    ) -> Result<Reply, ModelError> {
        let key = || (model.name.clone(), model.id.clone(), model.base_url.clone());
        let known_quirks = || self.quirks.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut retries, mut empty_replies) = (0, 0);
        loop {
            let quirks = known_quirks().get(&key()).cloned().unwrap_or_default();
            let attempt = tokio::time::timeout(
                model.timeout * WHOLE_REPLY,
                self.attempt(model, request, &quirks, report),
            );
            let mut error = match attempt.await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(error)) => without_secrets(error, model),
                Err(_) => ModelError::passing("the provider's reply does not end"),
            };
            let shown = Quirk::shown_by(model.provider, &error.message);
            if let Some(quirk) = shown.filter(|quirk| !quirks.contains(quirk)) {
                known_quirks().entry(key()).or_default().insert(quirk);
                continue;
            }
            // A server that takes no images may say so with any status, such as 404 or 500.
            let names_image = matches!(error.objection, Objection::Image | Objection::ImageCount);
            if names_image && request.has_images() {
                error.failure = Failure::Refused;
            }

            let retry_after = match error.failure {
                Failure::Passing { retry_after } => retry_after,
                Failure::Empty if empty_replies < EMPTY_RETRIES => {
                    empty_replies += 1;
                    None
                }
                _ => return Err(error),
            };
            let back_off = (FIRST_BACK_OFF * 2u32.pow(retries.min(16))).min(LONGEST_BACK_OFF);
            let wait = retry_after.unwrap_or_else(|| back_off.mul_f64(1.0 - fastrand::f64() / 4.0));
            if wait > LONGEST_RETRY_AFTER {
                error.message += &format!(" (it asks for a wait of {} s)", wait.as_secs());
                return Err(error);
            }
            if retries == most {
                return Err(error);
            }
            retries += 1;
            tracing::warn!(model = model.id, %error, retries, "retrying a model request");
            report(News::Delay(format!("retry {retries} of {most} after: {error}")));
            tokio::time::sleep(wait).await;
        }
    }

    async fn attempt(
        &self,
        model: &Model,
        request: &Request<'_>,
        quirks: &BTreeSet<Quirk>,
        report: &(dyn Fn(News) + Sync),
    ) -> Result<Reply, ModelError> {
        report(News::Attempt);
        let silent = |_| silence(model.timeout);
        let (sending, mut decoder) = wire::prepare(self.http(model)?, model, request, quirks);
        let sent = tokio::time::timeout(model.timeout, sending.send()).await.map_err(silent)?;
        let response = sent.map_err(|error| unreachable(model, error))?;
        let is_json = |value: &HeaderValue| value.as_bytes().starts_with(b"application/json");
        if !response.status().is_success()
            || response.headers().get(CONTENT_TYPE).is_some_and(is_json)
        {
            return Err(tokio::time::timeout(model.timeout, refusal(response))
                .await
                .map_err(silent)?);
        }

        let mut events = SseStream::from_bytes_stream(chunks(response, model.timeout));
        while let Some(event) = events.next().await {
            let Some(data) =
                event.map_err(stream_error)?.data.filter(|data| !data.trim().is_empty())
            else {
                continue;
            };
            match decoder.event(data.trim())? {
                Flow::Said(text) if !text.is_empty() => report(News::Text(text)),
                Flow::Done => break,
                _ => {}
            }
        }
        tidy(decoder.reply()?, model, request)
    }

    fn http(&self, model: &Model) -> Result<&reqwest::Client, ModelError> {
        let tls = model.base_url.scheme() == "https";
        let slot = &self.http[usize::from(tls)][usize::from(is_loopback(&model.base_url))];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let client =
            http_client(&model.base_url).build().map_err(|error| unreachable(model, error))?;
        Ok(slot.get_or_init(|| client))
    }
}

/// Any byte shows that the provider is alive, also a comment that makes no event.
fn chunks(
    response: reqwest::Response,
    timeout: Duration,
) -> BoxStream<'static, Result<Bytes, ModelError>> {
    let chunks =
        futures::stream::try_unfold((response, 0), move |(mut response, total)| async move {
            let chunk = tokio::time::timeout(timeout, response.chunk()).await;
            let chunk = chunk.map_err(|_| silence(timeout))?;
            match chunk.map_err(|_| ModelError::passing("the provider's stream was cut"))? {
                Some(_) if total > LONGEST_STREAM => {
                    Err(ModelError::permanent("the provider's stream does not end"))
                }
                Some(chunk) => {
                    let total = total + chunk.len();
                    Ok(Some((chunk, (response, total))))
                }
                None => Ok(None),
            }
        });
    chunks.boxed()
}

/// Some providers quote a key that they refuse.
fn without_secrets(error: ModelError, model: &Model) -> ModelError {
    ModelError { message: redact(error.message, model.secrets()), ..error }
}

fn silence(timeout: Duration) -> ModelError {
    ModelError::passing(format!("the provider sent nothing for {} s", timeout.as_secs()))
}

fn tidy(mut reply: Reply, model: &Model, request: &Request) -> Result<Reply, ModelError> {
    reply.provider = model.provider.name().into();
    reply.model.clone_from(&model.id);
    let whole = reply.finish == Finish::Complete;
    reply.parts.retain(|part| match part {
        Part::Text { text, .. } => !text.trim().is_empty(),
        Part::Reasoning { .. } => true,
        // The calls of a reply that was cut short may be half written.
        Part::ToolCall(_) => whole,
    });
    // Reasoning that led to nothing may lack its signature, and providers refuse it back.
    let said = reply.parts.iter().rposition(|part| !matches!(part, Part::Reasoning { .. }));
    reply.parts.truncate(said.map_or(0, |last| last + 1));
    if whole && reply.parts.is_empty() {
        return Err(ModelError::new(Failure::Empty, "the model's reply was empty"));
    }
    reply.request_hash = wire::is_bound(&reply).then(|| request.hash());
    Ok(reply)
}

async fn refusal(mut response: reqwest::Response) -> ModelError {
    let (status, retry_after) = (response.status(), retry_after(response.headers()));
    let mut body = Vec::new();
    while body.len() < LONGEST_ERROR
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    ModelError::reported(Some(status.as_u16()), &String::from_utf8_lossy(&body), retry_after)
}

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

/// Names the server but not the whole URL, which may hold a key.
fn unreachable(model: &Model, error: reqwest::Error) -> ModelError {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    let message =
        format!("cannot reach {}: {cause}", model.base_url.origin().ascii_serialization());
    if error.is_builder() { ModelError::permanent(message) } else { ModelError::passing(message) }
}

fn stream_error(error: sse_stream::Error) -> ModelError {
    let unreadable = |cause: &dyn std::fmt::Display| {
        ModelError::passing(format!("the provider's stream is unreadable: {cause}"))
    };
    match error {
        sse_stream::Error::Body(cause) => {
            cause.downcast().map_or_else(|other| unreadable(&other), |ours| *ours)
        }
        other => unreadable(&other),
    }
}
