//! Fetches and caches what an OpenID provider publishes: its endpoints and its signing keys.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;
use tracing::Instrument;
use url::Url;
use wharfd_protocol::{Code, Error, Result};

/// How long the keys are cached, and so how long a key that the provider has withdrawn still works.
const CACHE_LIFETIME: Duration = Duration::from_secs(300);
/// After an attempt to refresh the cache, requests use the stale keys for this long without waiting.
const REFRESH_BACKOFF: Duration = Duration::from_secs(30);
/// A token with an unknown key causes a fetch, so this limits the load that forged tokens can cause.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Provider {
    issuer: String,
    pub http: reqwest::Client,
    cache: Arc<Mutex<Cache>>,
}

#[derive(Default)]
struct Cache {
    published: Option<Arc<Published>>,
    latest_fetch: Option<Fetch>,
}

/// A fetch runs in its own task, and every request that needs it waits for the same outcome.
#[derive(Clone)]
struct Fetch {
    /// `None` while it waits for the fetch before it.
    began_at: Option<Instant>,
    outcome: Shared<BoxFuture<'static, Result<Arc<Published>>>>,
}

pub(super) struct Published {
    pub discovery: Discovery,
    pub keys: Vec<SigningKey>,
    fetched_at: Instant,
}

pub(super) struct SigningKey {
    pub id: Option<String>,
    pub key: DecodingKey,
}

/// The provider's `/.well-known/openid-configuration`.
#[derive(Deserialize)]
pub(super) struct Discovery {
    issuer: String,
    jwks_uri: Url,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Option<Url>,
    pub userinfo_endpoint: Option<Url>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

/// Each key is parsed separately, so that one of an unknown type does not invalidate the others.
#[derive(Deserialize)]
struct KeySet {
    #[serde(default)]
    keys: Vec<Value>,
}

impl Provider {
    pub fn new(issuer: &str) -> anyhow::Result<Self> {
        let url = Url::parse(issuer).context("issuer is not a URL")?;
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        ensure!(url.scheme() == "https" || is_local, "issuer must be an https URL");
        let http = wharfd_agent::http_client(&url).timeout(REQUEST_TIMEOUT).build()?;
        Ok(Self { issuer: issuer.into(), http, cache: Arc::default() })
    }

    /// Returns the cached copy, after refreshing it if it is stale. While the provider is down, the
    /// stale copy is used.
    pub async fn published(&self) -> Result<Arc<Published>> {
        let now = Instant::now();
        let (cached, is_backing_off) = {
            let cache = self.cache.lock();
            let is_recent =
                |fetch: &Fetch| fetch.began_at.is_none_or(|at| now < at + REFRESH_BACKOFF);
            (cache.published.clone(), cache.latest_fetch.as_ref().is_some_and(is_recent))
        };
        match cached {
            Some(cached) if now < cached.fetched_at + CACHE_LIFETIME || is_backing_off => {
                Ok(cached)
            }
            stale => self.fetched_since(now).await.or_else(|error| stale.ok_or(error)),
        }
    }

    /// Returns the outcome of a fetch that began no earlier than `time`, and starts one if needed.
    pub async fn fetched_since(&self, time: Instant) -> Result<Arc<Published>> {
        let outcome = {
            let latest = &mut self.cache.lock().latest_fetch;
            let fetch = match latest.take() {
                Some(fetch) if fetch.began_at.is_none_or(|began_at| began_at >= time) => fetch,
                previous => self.start_fetch(previous),
            };
            latest.insert(fetch).outcome.clone()
        };
        outcome.await
    }

    fn start_fetch(&self, previous: Option<Fetch>) -> Fetch {
        let provider = self.clone();
        let task = async move {
            if let Some(Fetch { began_at: Some(began_at), outcome }) = previous {
                let _ = outcome.await;
                tokio::time::sleep_until(began_at + MIN_FETCH_INTERVAL).await;
            }
            // The latest fetch is this one, because none is replaced before it has begun.
            if let Some(this) = &mut provider.cache.lock().latest_fetch {
                this.began_at = Some(Instant::now());
            }
            let published = provider.fetch().await.map(Arc::new).inspect_err(|error| {
                tracing::warn!(%error, detail = error.detail.as_deref(), "cannot fetch the OIDC keys");
            })?;
            provider.cache.lock().published = Some(published.clone());
            Ok(published)
        };
        let outcome =
            tokio::spawn(task.in_current_span()).map(|joined| joined.map_err(Error::bug)?);
        Fetch { began_at: None, outcome: outcome.boxed().shared() }
    }

    async fn fetch(&self) -> Result<Published> {
        let issuer = &self.issuer;
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let discovery: Discovery = read_json(self.http.get(url)).await?;
        if discovery.issuer != *issuer {
            let actual = &discovery.issuer;
            return Err(unavailable(format!(
                "it calls itself {actual:?}, and the config has {issuer:?}"
            )));
        }
        let key_set: KeySet = read_json(self.http.get(discovery.jwks_uri.clone())).await?;
        Ok(Published { keys: key_set.signing_keys(), discovery, fetched_at: Instant::now() })
    }
}

impl Discovery {
    /// Whether the token endpoint takes the client's secret in the form, and not by HTTP Basic.
    pub fn wants_secret_in_form(&self) -> bool {
        let methods = self.token_endpoint_auth_methods_supported.as_deref().unwrap_or_default();
        let supports = |name| methods.iter().any(|method| method == name);
        supports("client_secret_post") && !supports("client_secret_basic")
    }
}

impl KeySet {
    fn signing_keys(&self) -> Vec<SigningKey> {
        let keys = self.keys.iter().filter_map(|key| Jwk::deserialize(key).ok());
        keys.filter(|jwk| jwk.common.public_key_use != Some(PublicKeyUse::Encryption))
            .filter_map(|jwk| {
                Some(SigningKey { key: DecodingKey::from_jwk(&jwk).ok()?, id: jwk.common.key_id })
            })
            .collect()
    }
}

pub(super) async fn read_json<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Result<T> {
    let response = request.send().await.and_then(reqwest::Response::error_for_status);
    response.map_err(request_failed)?.json().await.map_err(request_failed)
}

/// reqwest's message leaves out the cause, such as a DNS or TLS failure, so the log gets the whole error.
pub(super) fn request_failed(error: reqwest::Error) -> Error {
    unavailable(&error).with_detail(format!("{error:?}"))
}

pub(super) fn unavailable(reason: impl Display) -> Error {
    Code::Unavailable.because(format!("The OIDC provider cannot be used: {reason}."))
}

#[cfg(test)]
mod tests;
