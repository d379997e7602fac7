//! A configured model.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wharfd_store::Reply;

use crate::Secret;
use crate::wire::Quirk;

#[derive(Debug)]
pub struct Model {
    /// The name of its table in the config.
    pub name: String,
    pub provider: Provider,
    pub base_url: Url,
    /// The provider's name for it.
    pub id: String,
    pub api_key: Option<Secret>,
    /// In tokens.
    pub context_window: u64,
    pub max_output_tokens: Option<u64>,
    /// How long the provider may stay silent.
    pub timeout: Duration,
    pub retries: u32,
    /// Top-level fields to add to every request.
    pub extra_body: Map<String, Value>,
    /// Headers to add to every request, in place of any that Wharf would send by the same name.
    pub headers: HeaderMap,
    /// What the server's errors have shown of it since the host started.
    pub quirks: Mutex<BTreeSet<Quirk>>,
}

impl Model {
    /// Whether it can read the native parts of `reply`.
    pub(crate) fn wrote(&self, reply: &Reply) -> bool {
        reply.provider == self.provider.name() && reply.model == self.id
    }

    /// What must not appear in an error: its key, and the headers that may hold one.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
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

/// A wire format, which many services other than its maker speak.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    Openai,
    OpenaiResponses,
    Anthropic,
}

impl Provider {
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

    /// What the names of the provider's usual environment variables start with.
    pub fn variable_prefix(self) -> &'static str {
        match self {
            Self::Openai | Self::OpenaiResponses => "OPENAI",
            Self::Anthropic => "ANTHROPIC",
        }
    }
}
