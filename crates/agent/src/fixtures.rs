//! Models, replies and tool results for the unit tests.

use std::time::Duration;

use serde_json::{Map, Value};
use wharfd_config::{Model, Provider};
use wharfd_protocol::{Image, Part, Reply, ToolCall, ToolOutcome};

pub fn model(provider: Provider) -> Model {
    Model {
        name: "default".into(),
        provider,
        base_url: "http://model.invalid/v1".parse().unwrap(),
        id: "m".into(),
        api_key: None,
        context_window: 100_000,
        max_output_tokens: None,
        timeout: Duration::from_secs(1),
        retries: 0,
        extra_body: Map::new(),
        price: None,
        headers: Default::default(),
    }
}

/// A complete reply that `model(provider)` wrote.
pub fn reply(provider: Provider, parts: impl Into<Vec<Part>>) -> Reply {
    let (provider, model) = (provider.name().into(), model(provider).id);
    Reply { provider, model, parts: parts.into(), ..Reply::default() }
}

pub fn said(text: &str) -> Part {
    Part::text(text.into())
}

pub fn call(id: &str, name: &str, arguments: &str) -> Part {
    let (id, name, arguments) = (id.into(), name.into(), arguments.into());
    Part::ToolCall(ToolCall { id, name, arguments, native: Map::new() })
}

pub fn reasoning(native: Value) -> Part {
    Part::Reasoning { native: object(native) }
}

pub fn outcome(text: &str) -> ToolOutcome {
    ToolOutcome { text: text.into(), ..ToolOutcome::default() }
}

pub fn outcome_with_image(text: &str) -> ToolOutcome {
    let image = Image { mime_type: "image/png".into(), base64: "AAAA".into() };
    ToolOutcome { image: Some(image), ..outcome(text) }
}

pub fn object(value: Value) -> Map<String, Value> {
    serde_json::from_value(value).unwrap()
}
