//! OpenID Connect: checking a provider's tokens.

mod claims;
mod sign_in;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};
use serde_json::{Value, json};
use tokio::time::Instant;
use wharfd_agent::Secret;
use wharfd_host::config::{OidcTable, Roles};
use wharfd_host::{Code, Config, Result};
use wharfd_store::Credential;

use super::provider::{Provider, Published};

const CLOCK_SKEW_SECONDS: u64 = 5;

pub(crate) struct Oidc {
    roles: Roles,
    table: OidcTable,
    /// The host's public URL, without a last slash.
    pub base: String,
    audiences: Vec<String>,
    client_secret: Option<Secret>,
    provider: Provider,
}

impl Oidc {
    pub fn if_configured(config: &Config, roles: &Roles) -> anyhow::Result<Option<Self>> {
        config
            .oidc
            .clone()
            .map(|table| Self::new(config, roles, table))
            .transpose()
            .context("[oidc]")
    }

    fn new(config: &Config, roles: &Roles, table: OidcTable) -> anyhow::Result<Self> {
        let base =
            config.public_url.as_ref().context("it needs public_url, above the first table")?;
        let base = base.as_str().trim_end_matches('/').to_owned();
        let provider = Provider::new(&table.issuer)?;
        for role in table.roles.values().chain(&table.default_role) {
            roles.get(role).map_err(|why| anyhow!(why))?;
        }
        let secret = table.client_secret_env.as_ref().map(std::env::var).transpose();
        let secret = secret.context("the variable that client_secret_env names is not set")?;
        let usual = || ["/mcp", "", "/"].map(|path| format!("{base}{path}")).into();
        Ok(Self {
            roles: roles.clone(),
            audiences: if table.audience.is_empty() { usual() } else { table.audience.clone() },
            base,
            table,
            client_secret: secret.as_deref().map(Secret::new),
            provider,
        })
    }

    /// The protected resource's metadata, of RFC 9728.
    pub fn metadata(&self, path: &str) -> Value {
        let mut metadata = json!({
            "resource": format!("{}{path}", self.base),
            "resource_name": "Wharf",
            "authorization_servers": [self.table.issuer],
            "bearer_methods_supported": ["header"],
        });
        if !self.table.scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.table.scopes);
        }
        metadata
    }

    /// What an access token stands for.
    pub async fn access(&self, token: &str) -> Result<Credential> {
        let claims = self.verify(token, &self.access_issuers()).await?;
        // Cognito's access tokens have no audience, and name the client that they were issued to.
        let is_cognito = claims["aud"].is_null() && claims["token_use"] == "access";
        check_audience(&claims[if is_cognito { "client_id" } else { "aud" }], &self.audiences)?;
        let expires_at = claims["exp"].as_f64().and_then(|time| {
            Timestamp::from_second((time + CLOCK_SKEW_SECONDS as f64) as i64).ok()
        });
        let credential = Credential { expires_at, ..self.credential(&[claims])? };
        // The check above counts whole seconds, and so would let an ended stream straight back in.
        if credential.has_expired() { Err(refused("it has expired")) } else { Ok(credential) }
    }

    fn access_issuers(&self) -> Vec<&String> {
        [&self.table.issuer].into_iter().chain(&self.table.access_token_issuer).collect()
    }

    /// The claims of a token whose signature, issuer and time are right. The caller checks its audience.
    async fn verify(&self, token: &str, issuers: &[&String]) -> Result<Value> {
        let (arrived, header) = (
            Instant::now(),
            jsonwebtoken::decode_header(token).map_err(|_| refused("it is not a signed JWT"))?,
        );
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(refused("it is not signed with a key of the provider's"));
        }
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(issuers);
        rules.set_required_spec_claims(&["iss", "exp"]);
        rules.validate_aud = false;
        (rules.validate_nbf, rules.leeway) = (true, CLOCK_SKEW_SECONDS);
        let check = |published: &Published| {
            let keys =
                published.keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
            keys.map(|(_, key)| jsonwebtoken::decode::<Value>(token, key, &rules)).find_map(
                |decoded| {
                    let fault = match decoded.map_err(|error| error.into_kind()) {
                        Ok(token) => return Some(Ok(token.claims)),
                        Err(ErrorKind::ExpiredSignature) => "it has expired".into(),
                        Err(ErrorKind::ImmatureSignature) => "it is not valid yet".into(),
                        Err(ErrorKind::InvalidIssuer) => {
                            format!("its issuer is not {}", self.table.issuer)
                        }
                        Err(ErrorKind::MissingRequiredClaim(name)) => {
                            format!("it has no claim {name:?}")
                        }
                        Err(_) => return None,
                    };
                    Some(Err(refused(fault)))
                },
            )
        };
        if let Some(checked) = check(&*self.provider.published().await?) {
            return checked;
        }
        // The provider may have a new key.
        check(&*self.provider.fetch_since(arrived).await?)
            .unwrap_or_else(|| Err(refused("no key of the provider's has signed it")))
    }
}

/// `claim` is one audience or a list of them.
fn check_audience(claim: &Value, accepted: &[String]) -> Result<()> {
    let given = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
    match claim {
        _ if accepted.iter().any(|audience| given.iter().any(|it| it == audience)) => Ok(()),
        Value::Null => Err(refused("it has no claim \"aud\"")),
        _ => Err(refused(format!("its audience is not {}, but {claim}", accepted[0]))),
    }
}

fn refused(why: impl std::fmt::Display) -> wharfd_host::Error {
    Code::Unauthorized.because(format!("The token is refused: {why}."))
}
