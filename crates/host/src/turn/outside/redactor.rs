//! Removing the credentials that an outside agent was given from everything that it reports.

use serde_json::Value;
use wharfd_config::{PeerTable, SHORTEST_SECRET, redact};
use wharfd_protocol::tools::ServerAddress;

/// A word in a file counts as a key if it has this many letters and digits in a row.
const KEY_RUN: usize = 16;

#[derive(Default)]
pub(super) struct Redactor {
    /// Sorted longest first, because one secret may contain another.
    secrets: Vec<String>,
    /// The end of the streamed text, held back while it may be the start of a secret.
    held: String,
}

impl Redactor {
    pub async fn new(table: &PeerTable, servers: impl Iterator<Item = ServerAddress>) -> Self {
        let servers: Vec<_> = servers.map(PeerTable::from).collect();
        let mut secrets: Vec<_> =
            servers.iter().chain([table]).flat_map(PeerTable::secrets).map(str::to_owned).collect();
        for file in table.files.values() {
            let content = tokio::fs::read(file).await.unwrap_or_default();
            secrets.extend(keys_in(&String::from_utf8_lossy(&content)).map(str::to_owned));
        }
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { secrets, held: String::new() }
    }

    pub fn text(&self, text: String) -> String {
        redact(text, self.secrets.iter().map(String::as_str))
    }

    pub fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.value(field)),
            _ => {}
        }
    }

    /// Takes the next piece of a text, and returns as much as is safe to show.
    pub fn piece(&mut self, piece: &str) -> String {
        let text = std::mem::take(&mut self.held) + piece;
        let mut text = self.text(text);
        let longest = self.secrets.first().map_or(0, String::len);
        let opens_secret = |at: &usize| {
            text.get(*at..).is_some_and(|end| self.secrets.iter().any(|it| it.starts_with(end)))
        };
        if let Some(at) = (text.len().saturating_sub(longest)..text.len()).find(opens_secret) {
            self.held = text.split_off(at);
        }
        text
    }

    /// What `piece` has held back. Call this once the text is complete.
    pub fn rest(&mut self) -> String {
        std::mem::take(&mut self.held)
    }
}

/// The words in a file that look like keys. An agent's files also hold settings, which must stay readable.
fn keys_in(file: &str) -> impl Iterator<Item = &str> {
    let is_random = |run: &str| run.len() >= KEY_RUN && run.contains(|c: char| c.is_ascii_digit());
    file.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.+/".contains(c))
        .filter(move |word| word.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random))
}

#[cfg(test)]
mod tests;
