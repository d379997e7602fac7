//! Helpers that adapters share for writing a request.

use std::borrow::Cow;

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use wharfd_protocol::ToolCall;

use crate::names::{CALL_ID_LENGTH, MAX_NAME_LENGTH, sanitize};

/// Moves long lists into `object`. Naming them inside `json!` would copy them.
pub(super) fn with_lists<const N: usize>(mut object: Value, lists: [(&str, Value); N]) -> Value {
    lists.into_iter().for_each(|(name, list)| object[name] = list);
    object
}

/// The id to send for a past call. `is_own` says whether the model being asked made the call.
/// Another model's id is replaced by a hash, in the only form that every provider accepts.
pub(super) fn call_id(call: &ToolCall, is_own: bool) -> Cow<'_, str> {
    if is_own {
        return call.id.as_str().into();
    }
    hex::encode(Sha256::digest(&call.id))[..CALL_ID_LENGTH].to_owned().into()
}

/// Providers validate the tool names in past calls, and a model may have made up an invalid name.
pub(super) fn valid_name(call: &ToolCall) -> String {
    let mut name = sanitize(&call.name, "-");
    name.truncate(MAX_NAME_LENGTH);
    name
}

/// Providers parse the arguments of past calls, so malformed arguments are sent as an empty object.
pub(super) fn valid_arguments(call: &ToolCall) -> &str {
    if serde_json::from_str::<Map<_, _>>(&call.arguments).is_ok() { &call.arguments } else { "{}" }
}

pub(super) fn add_fields(object: &mut Value, fields: &Map<String, Value>) {
    if let Some(object) = object.as_object_mut() {
        object.extend(fields.clone());
    }
}
