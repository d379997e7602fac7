//! Sending a request to a model: streaming, time-outs, retries and the fallback.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use sse_stream::SseStream;
use wharfd_store::{Finish, Part, Reply};

use crate::request::Message;
use crate::wire::{self, Flow};
use crate::{Failure, Model, ModelError, Request, Secret, redact};

const CONNECT_TIME: Duration = Duration::from_secs(15);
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
    /// Without and with TLS. Made on first use: loading certificates would slow every start.
    http: [OnceLock<reqwest::Client>; 2],
}

/// A builder with Wharf's settings. For plain HTTP no certificates are loaded or needed.
pub fn http_client(tls: bool) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .connect_timeout(CONNECT_TIME)
        .user_agent(concat!("wharf/", env!("CARGO_PKG_VERSION")))
        // A redirect would carry the key in `x-api-key` to wherever it points.
        .redirect(reqwest::redirect::Policy::none());
    if tls { builder } else { builder.tls_certs_only([]) }
}

impl Client {
    /// Asks each of `models` in turn until one gives a whole reply. `report` hears how it goes.
    pub async fn complete(
        &self,
        models: &[Arc<Model>],
        request: &Request<'_>,
        report: &(dyn Fn(News) + Sync),
    ) -> Result<Reply, ModelError> {
        let mut failures = Vec::new();
        for model in models {
            match self.with_retries(model, request, report).await {
                Err(error) if error.failure != Failure::ContextFull => {
                    tracing::warn!(model = model.id, %error, "a model has failed");
                    failures.push(format!("{}: {error}", model.id));
                }
                settled => {
                    let fell_back = (!failures.is_empty()).then(|| failures.join("; then "));
                    return settled.map(|reply| Reply { fell_back, ..reply });
                }
            }
        }
        Err(ModelError::permanent(failures.join("; then ")))
    }

    /// Sends one small request, with no retry.
    pub async fn check(&self, model: &Model) -> Result<(), ModelError> {
        let messages = vec![Message::User("Reply with the word ok.".into())];
        let request = Request { system: "This is a connection test.", tools: &[], messages };
        self.attempt(model, &request, &drop)
            .await
            .map(drop)
            .map_err(|error| without_key(error, model))
    }

    async fn with_retries(
        &self,
        model: &Model,
        request: &Request<'_>,
        report: &(dyn Fn(News) + Sync),
    ) -> Result<Reply, ModelError> {
        let (mut retries, mut without_images) = (0, None);
        loop {
            let sent = without_images.as_ref().unwrap_or(request);
            let asks_for_reasoning = !model.has_no_reasoning.load(Ordering::Relaxed);
            let attempt = tokio::time::timeout(
                model.timeout * WHOLE_REPLY,
                self.attempt(model, sent, report),
            );
            let mut error = match attempt.await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(error)) => without_key(error, model),
                Err(_) => ModelError::passing("the provider's reply does not end"),
            };
            if asks_for_reasoning
                && error.message.to_lowercase().contains("encrypted content is not supported")
            {
                model.has_no_reasoning.store(true, Ordering::Relaxed);
                continue;
            }
            // An image that the model cannot take would otherwise fail every later turn too.
            if sent.has_images() && error.message.to_lowercase().contains("image") {
                without_images = Some(request.without_images());
                continue;
            }

            let Failure::Passing { retry_after } = error.failure else { return Err(error) };
            let back_off = (FIRST_BACK_OFF * 2u32.pow(retries.min(16))).min(LONGEST_BACK_OFF);
            let wait = retry_after.unwrap_or_else(|| back_off.mul_f64(1.0 - fastrand::f64() / 4.0));
            if wait > LONGEST_RETRY_AFTER {
                error.message += &format!(" (it asks for a wait of {} s)", wait.as_secs());
                return Err(error);
            }
            if retries == model.retries {
                return Err(error);
            }
            retries += 1;
            tracing::warn!(model = model.id, %error, retries, "retrying a model request");
            report(News::Delay(format!("retry {retries} of {} after: {error}", model.retries)));
            tokio::time::sleep(wait).await;
        }
    }

    async fn attempt(
        &self,
        model: &Model,
        request: &Request<'_>,
        report: &(dyn Fn(News) + Sync),
    ) -> Result<Reply, ModelError> {
        report(News::Attempt);
        let silent = |_| silence(model.timeout);
        let (sending, mut decoder) = wire::prepare(self.http(model)?, model, request);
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
        Ok(tidy(decoder.reply()?, model))
    }

    fn http(&self, model: &Model) -> Result<&reqwest::Client, ModelError> {
        let tls = model.base_url.scheme() == "https";
        let slot = &self.http[usize::from(tls)];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let client = http_client(tls).build().map_err(|error| unreachable(model, error))?;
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
fn without_key(error: ModelError, model: &Model) -> ModelError {
    ModelError { message: redact(error.message, model.api_key.iter().map(Secret::expose)), ..error }
}

fn silence(timeout: Duration) -> ModelError {
    ModelError::passing(format!("the provider sent nothing for {} s", timeout.as_secs()))
}

fn tidy(mut reply: Reply, model: &Model) -> Reply {
    reply.provider = model.provider.name().into();
    reply.model.clone_from(&model.id);
    let whole = reply.finish == Finish::Complete;
    reply.parts.retain(|part| match part {
        Part::Text { text, .. } => !text.trim().is_empty(),
        Part::Reasoning { .. } => true,
        // The calls of a reply that was cut short may be half written.
        Part::ToolCall(_) => whole,
    });
    reply
}

async fn refusal(mut response: reqwest::Response) -> ModelError {
    let (status, retry_after) = (response.status(), retry_after(response.headers()));
    let mut body = Vec::new();
    while body.len() < LONGEST_ERROR
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    let mut error =
        ModelError::reported(Some(status.as_u16()), &String::from_utf8_lossy(&body), retry_after);
    error.message += match status.as_u16() {
        200..=299 => " (a stream was asked for, and this is not one)",
        401 | 403 => " (check the model's API key)",
        300..=399 | 404 | 405 => " (check the model's name, provider and base_url)",
        _ => "",
    };
    error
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
