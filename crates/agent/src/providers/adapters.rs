//! One adapter for each provider API. An adapter writes the request and decodes the reply's stream.
//!
//! To add a provider API, add a variant to [`Provider`], write a file here that implements
//! [`Adapter`] and [`Decoder`], and add one arm to [`for_provider`]. Retries, timeouts, error classification and
//! recovery from refusals then work for it. `encode.rs` and `decode.rs` have helpers for adapters.

mod anthropic;
mod decode;
mod encode;
mod errors;
mod openai_chat;
mod openai_responses;
mod quirks;

use reqwest::{RequestBuilder, Url};
use serde_json::Value;
use wharfd_config::{Model, Provider};
use wharfd_protocol::{Part, Reply};

pub(super) use self::errors::provider_error;
pub(super) use self::quirks::{KnownQuirks, Quirk, Quirks};
use super::error::ModelError;
use super::request::Request;

pub(super) fn for_provider(provider: Provider) -> &'static dyn Adapter {
    match provider {
        Provider::Openai => &openai_chat::OpenaiChat,
        Provider::OpenaiResponses => &openai_responses::OpenaiResponses,
        Provider::Anthropic => &anthropic::Anthropic,
    }
}

pub(super) trait Adapter: Sync {
    /// The path to post to. `base` is the path of the model's `base_url`, with no trailing slash.
    /// Users often include a part of the endpoint in it.
    fn path(&self, base: &str) -> String;

    /// Adds the key, and any other header that the API requires.
    fn add_headers(&self, post: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match key {
            Some(key) => post.bearer_auth(key),
            None => post,
        }
    }

    /// The JSON body. Top-level fields that are null or empty lists are removed afterwards.
    fn body(&self, model: &Model, request: &Request, quirks: &Quirks) -> Value;

    fn decoder(&self) -> Box<dyn Decoder>;

    /// The phrases in an error that reveal a quirk, in lower case and without quotation marks.
    fn quirk_phrases(&self) -> &'static [(&'static str, Quirk)] {
        &[]
    }
}

/// Builds one reply from the events of its stream.
pub(super) trait Decoder: Send {
    /// Takes the `data` of the next server-sent event.
    fn event(&mut self, data: &str) -> Result<Decoded, ModelError>;

    /// The reply. Fails if the stream ended before the provider marked the reply as finished.
    fn reply(self: Box<Self>) -> Result<Reply, ModelError>;
}

/// What one event of a stream meant.
pub(super) enum Decoded {
    /// The event has nothing to show, and more will follow.
    Continue,
    /// The next piece of the reply's text, which may be empty.
    Text(String),
    /// The event was the last.
    Done,
}

pub(super) fn http_request(
    http: &reqwest::Client,
    model: &Model,
    request: &Request,
    quirks: &Quirks,
) -> RequestBuilder {
    let post = http.post(endpoint(model)).json(&request_body(model, request, quirks));
    let key = model.api_key.as_ref().map(|key| key.expose());
    for_provider(model.provider).add_headers(post, key).headers(model.headers.clone())
}

fn endpoint(model: &Model) -> Url {
    let mut url = model.base_url.clone();
    url.set_path(&for_provider(model.provider).path(model.base_url.path().trim_end_matches('/')));
    url
}

/// The adapter's body, with the model's `extra_body` added.
pub(super) fn request_body(model: &Model, request: &Request, quirks: &Quirks) -> Value {
    let mut body = for_provider(model.provider).body(model, request, quirks);
    if let Some(body) = body.as_object_mut() {
        // Some providers refuse an empty tool list.
        body.retain(|_, value| {
            !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty())
        });
        body.extend(model.extra_body.clone());
        // They also refuse these settings in a request with no tools, such as one for a summary.
        if !body.contains_key("tools") {
            body.retain(|field, _| !["tool_choice", "parallel_tool_calls"].contains(&&**field));
        }
    }
    body
}

/// The quirk that the error message of a server reveals, if any.
pub(super) fn quirk_in_error(provider: Provider, error: &str) -> Option<Quirk> {
    let error = error.to_lowercase().replace(['\'', '"', '`'], "");
    let phrases = for_provider(provider).quirk_phrases();
    phrases.iter().find(|(phrase, _)| error.contains(phrase)).map(|(_, quirk)| *quirk)
}

/// Whether `reply` has Anthropic's signed reasoning, received directly or through a gateway.
pub(super) fn has_signed_reasoning(reply: &Reply) -> bool {
    reply.parts.iter().any(|part| match part {
        Part::Reasoning { native } => {
            anthropic::is_signed(native) || openai_chat::is_signed(native)
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests;
