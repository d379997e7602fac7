//! Keeping keys and tokens out of logs and messages.

use std::fmt;

use serde::Deserialize;

/// Text that cannot be printed by accident.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(text.to_owned())
    }

    pub fn expose(&self) -> &str {
        self.0.trim()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

/// Shorter values are not redacted, because they are placeholders or ordinary words.
pub const SHORTEST_SECRET: usize = 8;

/// Replaces each of these secrets in `text` with `[key]`.
pub fn redact<'a>(text: String, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let secrets = secrets.into_iter().filter(|secret| secret.len() >= SHORTEST_SECRET);
    secrets.fold(text, |text, secret| text.replace(secret, "[key]"))
}
