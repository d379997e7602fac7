//! OpenID Connect: who a provider's token stands for, and its part in signing a browser in.

use anyhow::{Context, anyhow};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::time::Instant;
use url::Url;
use wharfd_agent::Secret;
use wharfd_host::config::{OidcTable, Roles};
use wharfd_host::{Code, Config, Principal, Result};
use wharfd_store::Credential;

use super::provider::{Provider, Published, down};

const CLOCK_SKEW_SECONDS: u64 = 5;
const SIGN_IN_TIME: SignedDuration = SignedDuration::from_hours(12);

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
            audiences: table.audience.clone().map_or_else(usual, |audience| vec![audience]),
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

    pub fn signs_in(&self) -> bool {
        self.table.client_id.is_some()
    }

    /// What an access token stands for.
    pub async fn access(&self, token: &str) -> Result<Credential> {
        let claims = self.verify(token, &self.audiences).await?;
        let expires_at = claims["exp"].as_f64().and_then(|time| {
            Timestamp::from_second((time + CLOCK_SKEW_SECONDS as f64) as i64).ok()
        });
        let credential = Credential { expires_at, ..self.credential(&claims)? };
        // The check above counts whole seconds, and so would let an ended stream straight back in.
        if credential.has_expired() { Err(refused("it has expired")) } else { Ok(credential) }
    }

    /// Where to send a browser to sign in. `state` is the nonce too.
    pub async fn sign_in_url(&self, state: &str, verifier: &str) -> Result<Url> {
        let mut url = self
            .provider
            .published()
            .await?
            .endpoints
            .authorization_endpoint
            .clone()
            .ok_or_else(|| down("it has no authorization endpoint"))?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", self.client_id()?),
            ("redirect_uri", &self.callback()),
            ("scope", format!("openid profile email {}", self.table.scopes.join(" ")).trim()),
            ("state", state),
            ("nonce", state),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    /// Trades the code that a browser came back with for who it is.
    pub async fn finish_sign_in(
        &self,
        code: &str,
        state: &str,
        verifier: &str,
    ) -> Result<Credential> {
        let (client, url) =
            (self.client_id()?, self.provider.published().await?.endpoints.token_endpoint.clone());
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.callback()),
            ("code_verifier", verifier),
            ("client_id", client),
        ];
        let mut request = self
            .provider
            .http
            .post(url.ok_or_else(|| down("it has no token endpoint"))?)
            .form(&fields);
        if let Some(secret) = &self.client_secret {
            let encoded = |text: &str| {
                String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()))
            };
            request = request.basic_auth(encoded(client), Some(encoded(secret.expose())));
        }
        let answer: Value = request.send().await.map_err(down)?.json().await.map_err(down)?;
        let token = answer["id_token"].as_str().ok_or_else(|| {
            Code::Unauthorized
                .because(format!("The provider refused the sign-in: {}.", answer["error"]))
        })?;
        let claims = self.verify(token, &[client.into()]).await?;
        if claims["nonce"] != state {
            return Err(refused("it is for another sign-in"));
        }
        Ok(Credential {
            expires_at: Some(Timestamp::now() + SIGN_IN_TIME),
            ..self.credential(&claims)?
        })
    }

    fn client_id(&self) -> Result<&str> {
        self.table.client_id.as_deref().ok_or_else(|| {
            Code::NotFound.because("Signing in needs client_id under [oidc] in the host's config.")
        })
    }

    fn callback(&self) -> String {
        format!("{}/auth/callback", self.base)
    }

    fn credential(&self, claims: &Value) -> Result<Credential> {
        let OidcTable { name_claim, roles_claim, roles, default_role, .. } = &self.table;
        let (name_claim, roles_claim) =
            (name_claim.as_deref().unwrap_or("sub"), roles_claim.as_deref().unwrap_or("roles"));
        let name = claim(claims, name_claim)
            .as_str()
            .ok_or_else(|| refused(format!("it has no claim {name_claim:?}")))?;
        Principal::check_name(name).map_err(refused)?;
        if name_claim == "email" && claims["email_verified"] == false {
            return Err(refused("its email is not verified"));
        }
        let values = match claim(claims, roles_claim) {
            Value::Array(values) => values.iter().filter_map(Value::as_str).collect(),
            value => value.as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>(),
        };
        let names = values.into_iter().filter_map(|value| {
            if roles.is_empty() { Some(value) } else { roles.get(value).map(String::as_str) }
        });
        let role = names
            .filter_map(|name| self.roles.get(name).ok())
            .min_by_key(|role| std::cmp::Reverse(role.rank));
        let role = role.map(|role| &role.name).or(default_role.as_ref());
        let role = role.ok_or_else(|| {
            Code::Forbidden.because(format!(
                "{name} has no role on this host: the claim {roles_claim:?} names none. Ask an admin."
            ))
        })?;
        Ok(Credential::new(name, role))
    }

    async fn verify(&self, token: &str, audiences: &[String]) -> Result<Value> {
        let (arrived, header) = (
            Instant::now(),
            jsonwebtoken::decode_header(token).map_err(|_| refused("it is not a signed JWT"))?,
        );
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(refused("it is not signed with a key of the provider's"));
        }
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(&[&self.table.issuer]);
        rules.set_audience(audiences);
        rules.set_required_spec_claims(&["iss", "aud", "exp"]);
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
                        Err(ErrorKind::InvalidAudience) => {
                            format!("its audience is not {}", audiences[0])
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

/// A claim by its whole name, which may be a URL, or by a path with dots.
fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |inner, part| &inner[part]))
}

fn refused(why: impl std::fmt::Display) -> wharfd_host::Error {
    Code::Unauthorized.because(format!("The token is refused: {why}."))
}
