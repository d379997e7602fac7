//! The models that turns can use, from `[models.NAME]` tables and the environment.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use url::Url;
use wharfd_agent::{HeaderMap, HeaderName, HeaderValue, Model, Provider, Secret, is_openai};

use super::{Config, ConfigError};
use crate::{Code, Object};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelTable {
    provider: Option<Provider>,
    model: Option<String>,
    base_url: Option<String>,
    api_key: Option<Secret>,
    api_key_env: Option<String>,
    context_window: Option<NonZeroU64>,
    max_output_tokens: Option<NonZeroU64>,
    timeout_seconds: Option<NonZeroU32>,
    retries: Option<u32>,
    fallback: Option<String>,
    extra_body: Option<Object>,
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
}

/// Each model comes with its fallbacks, in the order to try them.
pub struct Models {
    named: BTreeMap<String, Vec<Arc<Model>>>,
    default: Option<Vec<Arc<Model>>>,
}

impl Models {
    pub fn resolve(config: &Config) -> Result<Self, ConfigError> {
        let tables = &config.models;
        let unknown = |key: &str, name: &str| {
            ConfigError(format!("{key} is {name:?}, but there is no [models.{name}] table"))
        };
        let chain = |name: &str, table: &ModelTable| {
            let (mut models, mut seen) = (vec![table.build(name)?], vec![name]);
            let mut next = &table.fallback;
            while let Some(name) = next.as_deref().filter(|name| !seen.contains(name)) {
                let table = tables.get(name).ok_or_else(|| unknown("a model's fallback", name))?;
                models.push(table.build(name)?);
                seen.push(name);
                next = &table.fallback;
            }
            Ok(models)
        };
        let named = tables.iter().map(|(name, table)| Ok((name.clone(), chain(name, table)?)));
        let mut named = named.collect::<Result<BTreeMap<_, _>, _>>()?;

        let in_file = match &config.default_model {
            Some(name) => {
                Some(tables.get_key_value(name).ok_or_else(|| unknown("default_model", name))?)
            }
            None => tables
                .get_key_value("default")
                .or(tables.first_key_value().filter(|_| tables.len() == 1)),
        };
        let chosen = variable("WHARF_MODEL");
        let by_name = chosen.as_ref().and_then(|name| tables.get_key_value(name));
        let (name, mut table) = by_name
            .or(in_file)
            .map_or_else(Default::default, |(name, table)| (Some(name.clone()), table.clone()));
        table.model = chosen.filter(|_| by_name.is_none()).or(table.model).or(name.clone());
        table.take_environment()?;
        let default =
            table.model.is_some().then(|| chain(name.as_deref().unwrap_or("default"), &table));
        let default = default.transpose()?;
        named.extend(name.zip(default.clone()));
        Ok(Self { named, default })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.named.keys().map(String::as_str)
    }

    pub fn get(&self, name: Option<&str>) -> crate::Result<&[Arc<Model>]> {
        let found = name.map_or(self.default.as_ref(), |name| self.named.get(name));
        found.map(Vec::as_slice).ok_or_else(|| {
            Code::ModelNotConfigured.because(match name {
                Some(name) => {
                    format!("The host's config has no [models.{name}] table. Add it and restart.")
                }
                None if self.named.is_empty() => "The host has no model. Set WHARF_MODEL and \
                    WHARF_API_KEY (and WHARF_PROVIDER or WHARF_BASE_URL unless it is OpenAI's), or \
                    add a [models.NAME] table to config.toml, then restart the host. The workspace \
                    tools work without one."
                    .into(),
                None => format!(
                    "The host has no default model. Set default_model in config.toml, or pass \
                     session_new one of: {}.",
                    self.names().collect::<Vec<_>>().join(", ")
                ),
            })
        })
    }
}

impl ModelTable {
    /// The environment beats the file, for the default model.
    fn take_environment(&mut self) -> Result<(), ConfigError> {
        if let Some(name) = variable("WHARF_PROVIDER") {
            self.provider = Some(
                super::setting(&name)
                    .map_err(|error| ConfigError(format!("WHARF_PROVIDER: {error}")))?,
            );
        }
        let base_url = variable("WHARF_BASE_URL");
        let only_anthropic = variable("ANTHROPIC_API_KEY").is_some()
            && variable("OPENAI_API_KEY").is_none()
            && variable("WHARF_API_KEY").is_none();
        if self.provider.is_none()
            && self.base_url.is_none()
            && base_url.is_none()
            && only_anthropic
        {
            self.provider = Some(Provider::Anthropic);
        }
        self.model = self.model.take().or_else(|| self.usual("MODEL"));
        if let Some(key) = variable("WHARF_API_KEY") {
            self.api_key = Some(Secret::new(&key));
        }
        if base_url.is_some() {
            self.api_key = self.key("default")?;
            self.base_url = base_url;
        }
        Ok(())
    }

    fn provider(&self) -> Provider {
        self.provider.unwrap_or(Provider::Openai)
    }

    fn usual(&self, suffix: &str) -> Option<String> {
        variable(&format!("{}_{suffix}", self.provider().variable_prefix()))
    }

    fn key(&self, name: &str) -> Result<Option<Secret>, ConfigError> {
        let text = match (&self.api_key, &self.api_key_env) {
            (Some(key), _) => return Ok(Some(key.clone())),
            // The value is not shown, because people put the key itself here by mistake.
            (None, Some(variable_name)) => Some(variable(variable_name).ok_or_else(|| {
                ConfigError(format!(
                    "model {name:?}: the variable that api_key_env names is not set"
                ))
            })?),
            // A provider's own key is not sent to another server that the file names.
            (None, None) => self.usual("API_KEY").filter(|_| self.base_url.is_none()),
        };
        Ok(text.as_deref().map(Secret::new))
    }

    fn build(&self, name: &str) -> Result<Arc<Model>, ConfigError> {
        let provider = self.provider();
        let base_url = self.base_url.clone().or_else(|| self.usual("BASE_URL"));
        let base_url = Url::parse(base_url.as_deref().unwrap_or(provider.default_base_url())).ok();
        let base_url = base_url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            ConfigError(format!(
                "model {name:?}: base_url (or WHARF_BASE_URL) must be a URL such as http://localhost:8080/v1"
            ))
        })?;
        // OpenAI's current models take tools only over Responses. An `extra_body` may have been
        // written for chat completions, so it keeps that format.
        let is_unset = self.provider.is_none() && self.extra_body.is_none();
        let prefers_responses =
            is_openai(&base_url) && !base_url.path().contains("/chat/completions");
        Ok(Arc::new(Model {
            name: name.to_owned(),
            provider: if is_unset && prefers_responses {
                Provider::OpenaiResponses
            } else {
                provider
            },
            base_url,
            id: self.model.clone().unwrap_or_else(|| name.to_owned()),
            api_key: self.key(name)?,
            context_window: self.context_window.map_or(128_000, NonZeroU64::get),
            max_output_tokens: self.max_output_tokens.map(NonZeroU64::get),
            timeout: Duration::from_secs(self.timeout_seconds.map_or(300, NonZeroU32::get).into()),
            retries: self.retries.unwrap_or(9),
            extra_body: self.extra_body.clone().unwrap_or_default(),
            headers: self.headers(name)?,
            quirks: Default::default(),
        }))
    }

    fn headers(&self, model: &str) -> Result<HeaderMap, ConfigError> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let invalid = |part| {
                ConfigError(format!(
                    "model {model:?}: the {part} of the header {name:?} is not valid"
                ))
            };
            let mut value: HeaderValue = value.expose().parse().map_err(|_| invalid("value"))?;
            value.set_sensitive(true);
            headers.insert(name.parse::<HeaderName>().map_err(|_| invalid("name"))?, value);
        }
        Ok(headers)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
