//! A configured model, and the provider API through which it is reached.

use std::time::Duration;

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;
use wharfd_protocol::{Reply, Usage};

use crate::secret::Secret;

#[derive(Debug, Clone)]
pub struct Model {
    /// The name of the model's table in the config.
    pub name: String,
    pub provider: Provider,
    pub base_url: Url,
    /// The provider's name for the model.
    pub id: String,
    pub api_key: Option<Secret>,
    /// In tokens.
    pub context_window: u64,
    pub max_output_tokens: Option<u64>,
    /// How long the provider may go without sending anything.
    pub timeout: Duration,
    pub retries: u32,
    /// Top-level fields to add to every request.
    pub extra_body: Map<String, Value>,
    /// Headers to add to every request. Each replaces Wharf's own header of the same name.
    pub headers: HeaderMap,
    pub price: Option<Price>,
}

/// What a million tokens cost.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    /// The default is the price of other input.
    cached_input: Option<f64>,
    output: f64,
}

impl Price {
    pub(crate) fn is_valid(self) -> bool {
        let mut parts = [self.input, self.output].into_iter().chain(self.cached_input);
        parts.all(|it| it.is_finite() && it >= 0.0)
    }

    pub fn of(self, usage: Usage) -> f64 {
        let parts = [
            (usage.input_tokens.saturating_sub(usage.cached_input_tokens), self.input),
            (usage.cached_input_tokens, self.cached_input.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
    }
}

impl Model {
    /// The model and its provider, for people.
    pub fn describe(&self) -> String {
        format!("{} ({})", self.id, self.provider.name())
    }

    /// Whether this model wrote `reply`, and so can read its provider-specific parts.
    pub fn wrote(&self, reply: &Reply) -> bool {
        reply.provider == self.provider.name() && reply.model == self.id
    }

    /// The values to redact from errors: the API key, and the headers that may hold a credential.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let is_flag = |name: &str| name.ends_with("-beta") || name.ends_with("-version");
        let headers = self.headers.iter().filter(move |(name, _)| !is_flag(name.as_str()));
        let values = headers.filter_map(|(_, value)| value.to_str().ok());
        // The last word is the credential in a value such as "Bearer KEY".
        let values = values.flat_map(|value| [value, value.rsplit(' ').next().unwrap_or(value)]);
        self.api_key.iter().map(Secret::expose).chain(values)
    }
}

/// Whether `url` is OpenAI's own, and not that of a server that imitates its API.
pub fn is_openai(url: &Url) -> bool {
    url.host_str().is_some_and(|host| format!(".{host}").ends_with(".api.openai.com"))
}

/// A provider API. Many services other than the original vendor implement each one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    Openai,
    OpenaiResponses,
    Anthropic,
}

impl Provider {
    pub const ALL: [Self; 3] = [Self::Openai, Self::OpenaiResponses, Self::Anthropic];

    pub fn name(self) -> &'static str {
        match self {
            Self::Openai => "openai",
            Self::OpenaiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
        }
    }

    pub fn default_base_url(self) -> &'static str {
        match self {
            Self::Openai | Self::OpenaiResponses => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com",
        }
    }

    /// The prefix of the vendor's conventional environment variables, as in `OPENAI_API_KEY`.
    pub fn variable_prefix(self) -> &'static str {
        match self {
            Self::Openai | Self::OpenaiResponses => "OPENAI",
            Self::Anthropic => "ANTHROPIC",
        }
    }
}
