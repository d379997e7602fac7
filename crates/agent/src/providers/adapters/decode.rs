//! Helpers that adapters share for decoding a stream.

use serde_json::{Map, Value};

use super::errors::provider_error;
use crate::providers::error::ModelError;

/// Parses the data of one event. Fails if the event reports an error.
pub(super) fn parse_event(data: &str) -> Result<Value, ModelError> {
    let event: Value = serde_json::from_str(data).map_err(|error| {
        ModelError::transient(format!("the provider's stream is not JSON: {error}"))
    })?;
    if !event["error"].is_null() || event["type"] == "error" {
        return Err(provider_error(None, data, None));
    }
    Ok(event)
}

pub(super) fn ended_early() -> ModelError {
    ModelError::transient("the provider's stream ended before the reply did")
}

/// Adds a streamed piece to a text field.
pub(super) fn append(object: &mut Map<String, Value>, field: &str, piece: &str) {
    match object.get_mut(field) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => _ = object.insert(field.into(), piece.into()),
    }
}
