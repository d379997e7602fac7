//! A configured model.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Secret;

#[derive(Debug)]
pub struct Model {
    pub provider: Provider,
    pub base_url: reqwest::Url,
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
    /// Set once it has refused to be asked for its reasoning.
    pub has_no_reasoning: AtomicBool,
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
