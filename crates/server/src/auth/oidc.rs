//! OpenID Connect: accepts a provider's access tokens, and signs browsers in through it.
//!
//! `provider` fetches the provider's endpoints and keys, `jwt` verifies a token with those keys, and
//! `claims` turns the token's claims into a principal's name and role. `sign_in` is the browser's flow.

mod claims;
mod jwt;
mod provider;
mod sign_in;

use std::fmt::Display;

use anyhow::Context;
use serde::Serialize;
use tokio::time::Instant;
use wharfd_config::{Config, OidcTable, Secret};
use wharfd_protocol::{Code, Error, Result};
use wharfd_store::Credential;

use self::claims::{ClaimMapping, Claims};
use self::jwt::Jwt;
use self::provider::Provider;
pub(super) use self::sign_in::sign_in_refused;

pub(super) const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

pub(crate) struct Oidc {
    table: OidcTable,
    /// The host's public URL, without a trailing slash.
    public_url: String,
    /// An access token must be for one of these.
    audiences: Vec<String>,
    client_secret: Option<Secret>,
    mapping: ClaimMapping,
    provider: Provider,
}

/// Protected resource metadata, as in RFC 9728.
#[derive(Serialize)]
pub(super) struct Metadata {
    resource: String,
    resource_name: &'static str,
    authorization_servers: [String; 1],
    bearer_methods_supported: [&'static str; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scopes_supported: Vec<String>,
}

impl Oidc {
    /// Returns `None` if the config has no `[oidc]` table. It does not contact the provider, so the host
    /// can start while the provider is down.
    pub fn from_config(config: &Config) -> anyhow::Result<Option<Self>> {
        config.oidc.as_ref().map(|table| Self::new(config, table)).transpose().context("[oidc]")
    }

    fn new(config: &Config, table: &OidcTable) -> anyhow::Result<Self> {
        let public_url =
            config.public_url.as_ref().context("it needs public_url, above the first table")?;
        let public_url = public_url.as_str().trim_end_matches('/').to_owned();
        let provider = Provider::new(&table.issuer)?;
        let mapping = ClaimMapping::new(table, &config.roles)?;
        let secret = table.client_secret_env.as_ref().map(std::env::var).transpose();
        let secret = secret.context("the variable that client_secret_env names is not set")?;
        let audiences = match &table.audience[..] {
            [] => ["/mcp", "", "/"].map(|path| format!("{public_url}{path}")).into(),
            configured => configured.to_vec(),
        };
        let client_secret = secret.as_deref().map(Secret::new);
        Ok(Self { table: table.clone(), public_url, audiences, client_secret, mapping, provider })
    }

    pub(super) fn public_url(&self) -> &str {
        &self.public_url
    }

    /// `resource` is a path under the public URL.
    pub(super) fn metadata(&self, resource: &str) -> Metadata {
        Metadata {
            resource: format!("{}{resource}", self.public_url),
            resource_name: "Wharf",
            authorization_servers: [self.table.issuer.clone()],
            bearer_methods_supported: ["header"],
            scopes_supported: self.table.scopes.clone(),
        }
    }

    pub(super) async fn verify_access_token(&self, token: &str) -> Result<Credential> {
        let claims = self.verify(token, &self.access_token_issuers()).await?;
        claims.check_access_token_audience(&self.audiences)?;
        let expires_at = claims.expires_at(jwt::CLOCK_SKEW_SECONDS);
        let credential = Credential { expires_at, ..self.mapping.credential(&[claims])? };
        // `verify` compares whole seconds. Without this check, a client whose stream has just ended
        // because its token expired could reconnect with the same token.
        if credential.has_expired() { Err(refused("it has expired")) } else { Ok(credential) }
    }

    fn access_token_issuers(&self) -> Vec<&str> {
        [self.table.issuer.as_str()]
            .into_iter()
            .chain(self.table.access_token_issuer.as_deref())
            .collect()
    }

    /// Checks a token's signature, issuer and period of validity. The caller checks its audience.
    async fn verify(&self, token: &str, issuers: &[&str]) -> Result<Claims> {
        let arrived_at = Instant::now();
        let jwt = Jwt::parse(token)?;
        if let Some(claims) = jwt.verify(&self.provider.published().await?.keys, issuers)? {
            return Ok(claims);
        }
        // The provider may have added a key since the last fetch.
        jwt.verify(&self.provider.fetched_since(arrived_at).await?.keys, issuers)?
            .ok_or_else(|| refused("no key of the provider's has signed it"))
    }
}

fn refused(reason: impl Display) -> Error {
    Code::Unauthorized.because(format!("The token is refused: {reason}."))
}

#[cfg(test)]
mod tests;
