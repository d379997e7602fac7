//! Settings whose value is one of a few words, and how the file, flags and variables parse them.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxMode {
    /// Use the sandbox if the kernel supports it.
    Auto,
    /// Refuse to start unless the kernel supports it.
    Required,
    Off,
}

/// Whether MCP clients of revisions before 2026 get a transport session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpMode {
    Stateless,
    Stateful,
}

/// The interfaces that a host serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    All,
    Mcp,
    Rest,
}

/// Parses the value of a flag or a variable, accepting the same words as the file.
pub fn setting<T: DeserializeOwned>(text: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(serde::de::value::StrDeserializer::new(text))
}

/// Parses a value in the file. The error lists the valid words even if the value is not a string,
/// as in `sandbox = false`.
pub(crate) fn choice<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    value: D,
) -> Result<T, D::Error> {
    let value = toml::Value::deserialize(value)?;
    setting(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        .map_err(D::Error::custom)
}

pub(crate) fn optional_choice<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    value: D,
) -> Result<Option<T>, D::Error> {
    choice(value).map(Some)
}
