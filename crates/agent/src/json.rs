//! Reading JSON leniently: a value that is missing or has the wrong type is treated as empty.
//!
//! Providers, outside agents and MCP servers often depart from their specifications, and one odd
//! field must not make a whole message unreadable.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Reads an object into a struct whose fields use the functions in [`field`]. Anything other than
/// an object gives the default, including a list, which serde would read by position.
pub(crate) fn parse_object<T: DeserializeOwned + Default>(value: Value) -> T {
    if value.is_object() { T::deserialize(value).unwrap_or_default() } else { T::default() }
}

/// Functions for `#[serde(deserialize_with)]` that give the default instead of a type error.
pub(crate) mod field {
    use super::*;

    /// For a string, number, boolean or map, or an `Option` of one.
    pub(crate) fn value<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
        input: D,
    ) -> Result<T, D::Error> {
        Ok(T::deserialize(Value::deserialize(input)?).unwrap_or_default())
    }

    /// For a struct.
    pub(crate) fn object<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
        input: D,
    ) -> Result<T, D::Error> {
        Value::deserialize(input).map(parse_object)
    }

    /// For a list of structs. A malformed element does not affect the others.
    pub(crate) fn objects<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
        input: D,
    ) -> Result<Vec<T>, D::Error> {
        Ok(match Value::deserialize(input)? {
            Value::Array(list) => list.into_iter().map(parse_object).collect(),
            _ => Vec::new(),
        })
    }
}
