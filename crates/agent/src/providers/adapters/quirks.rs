//! Requirements on which servers of the same API contradict each other.
//!
//! A quirk is learned from the first error that reveals it, and remembered until the host stops.
//! Adapting to a quirk removes nothing from the conversation.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use reqwest::Url;
use wharfd_config::{Model, Provider};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::providers) enum Quirk {
    RejectsStreamOptions,
    /// The server accepts the output limit only as `max_completion_tokens`.
    RejectsMaxTokens,
    /// The server requires `reasoning_content` even in other models' replies, as DeepSeek does.
    NeedsReasoningContent,
    /// The server requires a signature even on other models' calls, as Gemini does.
    NeedsThoughtSignature,
    RejectsEncryptedReasoning,
}

pub(in crate::providers) type Quirks = BTreeSet<Quirk>;

/// The quirks learned so far, for each configured model. Most models have none.
#[derive(Default)]
pub(in crate::providers) struct KnownQuirks(Mutex<Vec<(ModelKey, Quirk)>>);

/// The name alone does not identify a model, because environment variables can point the default
/// model at another server while its table still serves as a fallback.
struct ModelKey {
    name: String,
    provider: Provider,
    base_url: Url,
    id: String,
}

impl KnownQuirks {
    pub fn of(&self, model: &Model) -> Quirks {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.iter().filter(|(key, _)| key.matches(model)).map(|(_, quirk)| *quirk).collect()
    }

    pub fn add(&self, model: &Model, quirk: Quirk) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.iter().any(|(key, other)| *other == quirk && key.matches(model)) {
            known.push((ModelKey::of(model), quirk));
        }
    }
}

impl ModelKey {
    fn of(model: &Model) -> Self {
        Self {
            name: model.name.clone(),
            provider: model.provider,
            base_url: model.base_url.clone(),
            id: model.id.clone(),
        }
    }

    fn matches(&self, model: &Model) -> bool {
        (&self.name, self.provider, &self.base_url, &self.id)
            == (&model.name, model.provider, &model.base_url, &model.id)
    }
}
