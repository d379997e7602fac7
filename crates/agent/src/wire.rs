//! The providers' wire formats: one adapter each, to write a request and to read its stream.

mod anthropic;
mod chat;
mod quirks;
mod responses;

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use wharfd_store::{Image, Part, Reply, ToolCall};

pub use self::quirks::Quirk;
use crate::names::{LONGEST_NAME, replace_refused};
use crate::request::Request;
use crate::{Model, ModelError, Provider};

/// Gathers one streamed reply.
pub(crate) trait Decoder: Send {
    fn event(&mut self, data: &str) -> Result<Flow, ModelError>;

    /// The reply, if the provider said that it is finished.
    fn reply(self: Box<Self>) -> Result<Reply, ModelError>;
}

pub(crate) enum Flow {
    More,
    /// A piece of the reply's text has come.
    Said(String),
    Done,
}

pub(crate) fn prepare(
    http: &reqwest::Client,
    model: &Model,
    request: &Request,
    quirks: &BTreeSet<Quirk>,
) -> (reqwest::RequestBuilder, Box<dyn Decoder>) {
    let base = model.base_url.path().trim_end_matches('/');
    let (path, mut body, decoder): (_, _, Box<dyn Decoder>) = match model.provider {
        Provider::Openai => (
            format!("{}/chat/completions", base.trim_end_matches("/chat/completions")),
            chat::body(model, request, quirks),
            Box::<chat::Stream>::default(),
        ),
        Provider::OpenaiResponses => (
            format!("{}/responses", base.trim_end_matches("/responses")),
            responses::body(model, request, quirks),
            Box::<responses::Stream>::default(),
        ),
        Provider::Anthropic => (
            format!("{}/v1/messages", base.trim_end_matches("/messages").trim_end_matches("/v1")),
            anthropic::body(model, request),
            Box::<anthropic::Stream>::default(),
        ),
    };
    if let Some(body) = body.as_object_mut() {
        // An empty tool list is an error to some providers.
        body.retain(|_, value| {
            !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty())
        });
        body.extend(model.extra_body.clone());
        // So are these settings without one, as in a request for a summary.
        if !body.contains_key("tools") {
            body.retain(|field, _| !["tool_choice", "parallel_tool_calls"].contains(&&**field));
        }
    }
    let mut url = model.base_url.clone();
    url.set_path(&path);

    let mut sending = http.post(url).json(&body);
    if model.provider == Provider::Anthropic {
        sending = sending.header("anthropic-version", "2023-06-01");
    }
    let sending = match (&model.api_key, model.provider) {
        (Some(key), Provider::Anthropic) => sending.header("x-api-key", key.expose()),
        (Some(key), _) => sending.bearer_auth(key.expose()),
        (None, _) => sending,
    };
    (sending.headers(model.headers.clone()), decoder)
}

/// Whether the reply has reasoning that is valid only after the very request that it answered.
pub(crate) fn is_bound(reply: &Reply) -> bool {
    reply.parts.iter().any(|part| match part {
        Part::Reasoning { native } => anthropic::is_signed(native) || chat::is_signed(native),
        _ => false,
    })
}

/// Moves long lists into an object, where `json!` would copy them.
fn with_lists<const N: usize>(mut object: Value, lists: [(&str, Value); N]) -> Value {
    lists.into_iter().for_each(|(name, list)| object[name] = list);
    object
}

/// One event of a stream, unless it reports an error.
fn parse_event(data: &str) -> Result<Value, ModelError> {
    let event: Value = serde_json::from_str(data).map_err(|error| {
        ModelError::passing(format!("the provider's stream is not JSON: {error}"))
    })?;
    if !event["error"].is_null() || event["type"] == "error" {
        return Err(ModelError::reported(None, data, None));
    }
    Ok(event)
}

fn cut_short() -> ModelError {
    ModelError::passing("the provider's stream ended before the reply did")
}

/// Another provider's id is replaced by nine letters and digits, the one shape that all of them take.
fn call_id(call: &ToolCall, own: bool) -> Cow<'_, str> {
    if own {
        return call.id.as_str().into();
    }
    hex::encode(Sha256::digest(&call.id))[..9].to_owned().into()
}

/// Providers check the names in past calls, and a model may have made up one that they refuse.
fn sound_name(call: &ToolCall) -> String {
    let mut name = replace_refused(&call.name, "-");
    name.truncate(LONGEST_NAME);
    name
}

/// Providers parse the arguments of past calls, so broken ones go back as an empty object.
fn sound_arguments(call: &ToolCall) -> &str {
    if serde_json::from_str::<Map<_, _>>(&call.arguments).is_ok() { &call.arguments } else { "{}" }
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.mime_type, image.base64)
}

fn extend(object: &mut Value, fields: &Map<String, Value>) {
    if let Some(object) = object.as_object_mut() {
        object.extend(fields.clone());
    }
}

/// Adds a streamed piece to a text field.
fn append(object: &mut Map<String, Value>, field: &str, piece: &str) {
    match object.get_mut(field) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => _ = object.insert(field.into(), piece.into()),
    }
}
