//! The error for a setting that cannot be used.

/// A message for the person who wrote the settings. It names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);
