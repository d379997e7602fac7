//! Removing the credentials that an outside agent was given from everything that it reports.

use serde_json::Value;
use wharfd_config::{Agent, PeerTable, SHORTEST_SECRET, redact};
use wharfd_protocol::tools::ServerAddress;

/// A word in a file counts as a key if it has this many letters and digits in a row.
const KEY_RUN: usize = 16;
const SHORTEST_TOKEN: usize = 36;
const LONGEST_TOKEN: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Redactor {
    /// Sorted longest first, because one secret may contain another.
    secrets: Vec<String>,
    /// How the tokens of the agent's login begin. Wharf does not read the tokens themselves.
    token_prefixes: &'static [String],
    /// The end of the streamed text, held back while it may be the start of a secret.
    held: String,
}

impl Redactor {
    pub async fn new(agent: &Agent, servers: impl Iterator<Item = ServerAddress>) -> Self {
        let (table, servers) = (&agent.table, Vec::from_iter(servers.map(PeerTable::from)));
        let mut secrets: Vec<_> =
            servers.iter().chain([table]).flat_map(PeerTable::secrets).map(str::to_owned).collect();
        secrets.extend(agent.keys().map(|(_, key)| key.clone()));
        let settings = Value::from(table.settings.clone()).to_string();
        secrets.extend(
            agent.inherited().chain([&settings]).flat_map(|it| keys_in(it)).map(Into::into),
        );
        for file in table.files.values() {
            let content = tokio::fs::read(file).await.unwrap_or_default();
            secrets.extend(keys_in(&String::from_utf8_lossy(&content)).map(str::to_owned));
        }
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let token_prefixes = agent.preset.map_or(&[][..], |preset| &preset.login.token_prefixes);
        Self { secrets, token_prefixes, held: String::new() }
    }

    pub fn text(&self, text: String) -> String {
        let text = redact(text, self.secrets.iter().map(String::as_str));
        if !self.token_prefixes.iter().any(|prefix| text.contains(prefix)) {
            return text;
        }
        let pieces = text.split_inclusive(|c| !is_of_token(c)).flat_map(|piece| {
            let (word, end) = piece.split_at(piece.trim_end_matches(|c| !is_of_token(c)).len());
            let is_token = word.len() >= SHORTEST_TOKEN
                && self.token_prefixes.iter().any(|prefix| word.starts_with(prefix));
            [if is_token { "[key]" } else { word }, end]
        });
        pieces.collect()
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
        let mut text = std::mem::take(&mut self.held) + piece;
        // A token can be judged only once it is complete.
        let last_word = &text[text.trim_end_matches(is_of_token).len()..];
        let may_be_token = last_word.len() < LONGEST_TOKEN
            && self
                .token_prefixes
                .iter()
                .any(|it| last_word.starts_with(it) || it.starts_with(last_word));
        let unfinished =
            text.split_off(text.len() - if may_be_token { last_word.len() } else { 0 });
        let mut text = self.text(text);
        let longest = self.secrets.first().map_or(0, String::len);
        let opens_secret = |at: &usize| {
            text.get(*at..).is_some_and(|end| self.secrets.iter().any(|it| it.starts_with(end)))
        };
        if let Some(at) = (text.len().saturating_sub(longest)..text.len()).find(opens_secret) {
            self.held = text.split_off(at);
        }
        self.held += &unfinished;
        text
    }

    /// What `piece` has held back. Call this once the text is complete.
    pub fn rest(&mut self) -> String {
        let held = std::mem::take(&mut self.held);
        self.text(held)
    }
}

fn is_of_token(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.+/".contains(c)
}

/// The words in a file that look like keys. An agent's files also hold settings, which must stay readable.
fn keys_in(file: &str) -> impl Iterator<Item = &str> {
    let is_random = |run: &str| run.len() >= KEY_RUN && run.contains(|c: char| c.is_ascii_digit());
    file.split(|c| !is_of_token(c))
        .filter(move |word| word.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random))
}

#[cfg(test)]
mod tests;
