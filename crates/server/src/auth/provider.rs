//! What an OpenID provider publishes, its endpoints and keys, fetched when needed and kept a while.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::Jwk;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;
use url::Url;
use wharfd_host::{Code, Result};

/// How long a key that the provider has withdrawn may still be taken.
const KEYS_TIME: Duration = Duration::from_secs(300);
/// Forged tokens can make the host ask the provider no more often than this.
const FETCH_PAUSE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Provider {
    issuer: String,
    pub http: reqwest::Client,
    known: parking_lot::Mutex<Option<Arc<Published>>>,
    /// When the last fetch began.
    fetching: tokio::sync::Mutex<Option<Instant>>,
}

pub(super) struct Published {
    pub endpoints: Endpoints,
    pub keys: Vec<(Option<String>, DecodingKey)>,
    fetched: Instant,
}

#[derive(Deserialize)]
pub(super) struct Endpoints {
    issuer: String,
    jwks_uri: Url,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Option<Url>,
    pub userinfo_endpoint: Option<Url>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl Endpoints {
    /// Whether the token endpoint takes a client's secret in the form, and not by HTTP Basic.
    pub fn wants_secret_in_form(&self) -> bool {
        let methods = self.token_endpoint_auth_methods_supported.as_deref().unwrap_or_default();
        let has = |name| methods.iter().any(|method| method == name);
        has("client_secret_post") && !has("client_secret_basic")
    }
}

impl Provider {
    /// It is not asked until it is needed, so the host starts while it is down.
    pub fn new(issuer: &str) -> anyhow::Result<Self> {
        let url = Url::parse(issuer).context("issuer is not a URL")?;
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let is_https = url.scheme() == "https";
        ensure!(is_https || is_local, "issuer must be an https URL");
        Ok(Self {
            issuer: issuer.into(),
            http: wharfd_agent::http_client(&url).timeout(PATIENCE).build()?,
            known: Default::default(),
            fetching: Default::default(),
        })
    }

    /// While the provider is down, its last keys serve.
    pub async fn published(&self) -> Result<Arc<Published>> {
        let known = self.known.lock().clone();
        let was_just_asked = || {
            self.fetching
                .try_lock()
                .map_or(true, |last| last.is_some_and(|last| last.elapsed() < PATIENCE * 3))
        };
        match known {
            Some(known) if known.fetched.elapsed() < KEYS_TIME || was_just_asked() => Ok(known),
            stale => self.fetch_since(Instant::now()).await.or_else(|error| stale.ok_or(error)),
        }
    }

    /// All who wait share one fetch.
    pub async fn fetch_since(&self, time: Instant) -> Result<Arc<Published>> {
        let mut last = self.fetching.lock().await;
        if last.is_none_or(|last| last < time) {
            tokio::time::sleep_until(last.map_or(time, |last| last + FETCH_PAUSE)).await;
            *last = Some(Instant::now());
            let published =
                self.fetch().await.inspect_err(|error| tracing::warn!(%error, "no keys"))?;
            *self.known.lock() = Some(Arc::new(published));
        }
        self.known.lock().clone().ok_or_else(|| down("it has given no keys"))
    }

    async fn fetch(&self) -> Result<Published> {
        let issuer = &self.issuer;
        let discovery =
            format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let endpoints: Endpoints = read(self.http.get(discovery)).await?;
        if endpoints.issuer != *issuer {
            return Err(down(format!(
                "it calls itself {:?}, and the config has {issuer:?}",
                endpoints.issuer
            )));
        }
        let set: Value = read(self.http.get(endpoints.jwks_uri.clone())).await?;
        // One key of a kind that is not known must not spoil the rest.
        let keys = set["keys"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|key| key["use"] != "enc")
            .filter_map(|key| {
                let key = Jwk::deserialize(key).ok()?;
                Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?))
            });
        Ok(Published { keys: keys.collect(), endpoints, fetched: Instant::now() })
    }

    pub async fn user_info(&self, endpoint: Url, access_token: &str) -> Result<Value> {
        read(self.http.get(endpoint).bearer_auth(access_token)).await
    }
}

async fn read<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Result<T> {
    let response = request.send().await.and_then(|it| it.error_for_status()).map_err(down)?;
    response.json().await.map_err(down)
}

pub(super) fn down(why: impl std::fmt::Display) -> wharfd_host::Error {
    Code::Unavailable.because(format!("The OIDC provider cannot be used: {why}."))
}
