//! The models that turns can use, from `[models.NAME]` tables and the environment.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;
use wharfd_protocol::Code;

use crate::choice::setting;
use crate::environment::Environment;
use crate::error::ConfigError;
use crate::model::{Model, Price, Provider, is_openai};
use crate::secret::Secret;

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
    extra_body: Option<Map<String, Value>>,
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
    price: Option<Price>,
}

/// Each model is followed by its fallbacks, in the order in which to try them.
#[derive(Debug)]
pub struct Models {
    named: BTreeMap<String, Vec<Arc<Model>>>,
    default: Option<Vec<Arc<Model>>>,
}

type Tables = BTreeMap<String, ModelTable>;

impl Models {
    pub(crate) fn resolve(
        tables: &Tables,
        default_model: Option<&str>,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let mut named = BTreeMap::new();
        for (name, table) in tables {
            named.insert(name.clone(), with_fallbacks(name, table, tables, environment)?);
        }
        let (name, table) = default_table(tables, default_model, environment)?;
        if table.model.is_none() {
            return Ok(Self { named, default: None });
        }
        let default = with_fallbacks(name.unwrap_or("default"), &table, tables, environment)?;
        // A session that names the default model also gets the variables' overrides.
        named.extend(name.map(|name| (name.to_owned(), default.clone())));
        Ok(Self { named, default: Some(default) })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.named.keys().map(String::as_str)
    }

    /// The named model, or else the default one, followed by its fallbacks. The slice is never empty.
    pub fn get(&self, name: Option<&str>) -> wharfd_protocol::Result<&[Arc<Model>]> {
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

/// Builds a model and the chain of its fallbacks. The chain ends before a model would repeat.
fn with_fallbacks(
    name: &str,
    table: &ModelTable,
    tables: &Tables,
    environment: &Environment,
) -> Result<Vec<Arc<Model>>, ConfigError> {
    let (mut models, mut seen) = (vec![table.build(name, environment)?], vec![name]);
    let mut next = &table.fallback;
    while let Some(name) = next.as_deref().filter(|name| !seen.contains(name)) {
        let table = tables.get(name).ok_or_else(|| no_such_table("a model's fallback", name))?;
        models.push(table.build(name, environment)?);
        seen.push(name);
        next = &table.fallback;
    }
    Ok(models)
}

/// The default model's table with the variables applied, and its name if it is one of the file's.
/// If the table's `model` is not set, there is no default model.
fn default_table<'a>(
    tables: &'a Tables,
    default_model: Option<&str>,
    environment: &Environment,
) -> Result<(Option<&'a str>, ModelTable), ConfigError> {
    let in_file = match default_model {
        Some(name) => {
            Some(tables.get_key_value(name).ok_or_else(|| no_such_table("default_model", name))?)
        }
        None => tables
            .get_key_value("default")
            .or(tables.first_key_value().filter(|_| tables.len() == 1)),
    };
    // `WHARF_MODEL` is the name of a table if there is such a table, and otherwise a model's id.
    let chosen = environment.trimmed("WHARF_MODEL");
    let by_name = chosen.as_ref().and_then(|name| tables.get_key_value(name));
    let (name, mut table) = by_name
        .or(in_file)
        .map_or_else(Default::default, |(name, table)| (Some(name.as_str()), table.clone()));
    table.model = chosen.filter(|_| by_name.is_none()).or(table.model).or(name.map(str::to_owned));
    Ok((name, table.with_variables(environment)?))
}

fn no_such_table(key: &str, name: &str) -> ConfigError {
    ConfigError(format!("{key} is {name:?}, but there is no [models.{name}] table"))
}

impl ModelTable {
    /// Applies the `WHARF_*` variables, which override the file for the default model only.
    fn with_variables(mut self, environment: &Environment) -> Result<Self, ConfigError> {
        let variable = |name| environment.trimmed(name);
        if let Some(name) = variable("WHARF_PROVIDER") {
            self.provider = Some(
                setting(&name).map_err(|error| ConfigError(format!("WHARF_PROVIDER: {error}")))?,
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
        self.model = self.model.take().or_else(|| self.vendor_variable("MODEL", environment));
        if let Some(key) = variable("WHARF_API_KEY") {
            self.api_key = Some(Secret::new(&key));
        }
        if base_url.is_some() {
            // The key is looked up first, because the vendor's key variable is ignored once
            // `base_url` is set. That rule is only for a URL from the file.
            self.api_key = self.key("default", environment)?;
            self.base_url = base_url;
        }
        Ok(self)
    }

    fn provider(&self) -> Provider {
        self.provider.unwrap_or(Provider::Openai)
    }

    /// The vendor's conventional variable, such as `OPENAI_API_KEY` for the suffix `API_KEY`.
    fn vendor_variable(&self, suffix: &str, environment: &Environment) -> Option<String> {
        environment.trimmed(&format!("{}_{suffix}", self.provider().variable_prefix()))
    }

    fn key(&self, name: &str, environment: &Environment) -> Result<Option<Secret>, ConfigError> {
        let text = match (&self.api_key, &self.api_key_env) {
            (Some(key), _) => return Ok(Some(key.clone())),
            // The error leaves out the name, because people put the key itself there by mistake.
            (None, Some(variable_name)) => {
                Some(environment.trimmed(variable_name).ok_or_else(|| {
                    ConfigError(format!(
                        "model {name:?}: the variable that api_key_env names is not set"
                    ))
                })?)
            }
            // The vendor's key is never sent to a `base_url` from the file, which may be another server.
            (None, None) => {
                self.vendor_variable("API_KEY", environment).filter(|_| self.base_url.is_none())
            }
        };
        Ok(text.as_deref().map(Secret::new))
    }

    fn build(&self, name: &str, environment: &Environment) -> Result<Arc<Model>, ConfigError> {
        let provider = self.provider();
        let base_url =
            self.base_url.clone().or_else(|| self.vendor_variable("BASE_URL", environment));
        let base_url = Url::parse(base_url.as_deref().unwrap_or(provider.default_base_url())).ok();
        let base_url = base_url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            ConfigError(format!(
                "model {name:?}: base_url (or WHARF_BASE_URL) must be a URL such as http://localhost:8080/v1"
            ))
        })?;
        if self.price.is_some_and(|price| !price.is_valid()) {
            return Err(ConfigError(format!("model {name:?}: a price is a number from 0 upwards")));
        }
        // OpenAI's current models accept tools only through the Responses API. A table with an
        // `extra_body` stays on chat completions, because its fields may be written for that API.
        let may_choose_api = self.provider.is_none() && self.extra_body.is_none();
        let prefers_responses =
            is_openai(&base_url) && !base_url.path().contains("/chat/completions");
        Ok(Arc::new(Model {
            name: name.to_owned(),
            provider: if may_choose_api && prefers_responses {
                Provider::OpenaiResponses
            } else {
                provider
            },
            base_url,
            id: self.model.clone().unwrap_or_else(|| name.to_owned()),
            api_key: self.key(name, environment)?,
            context_window: self.context_window.map_or(128_000, NonZeroU64::get),
            max_output_tokens: self.max_output_tokens.map(NonZeroU64::get),
            timeout: Duration::from_secs(self.timeout_seconds.map_or(300, NonZeroU32::get).into()),
            retries: self.retries.unwrap_or(9),
            extra_body: self.extra_body.clone().unwrap_or_default(),
            headers: self.headers(name)?,
            price: self.price,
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

#[cfg(test)]
mod tests;
