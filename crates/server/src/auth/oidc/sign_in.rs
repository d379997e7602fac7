//! The authorization code flow with PKCE, by which a browser signs in.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;
use wharfd_host::{Code, Error, Result};
use wharfd_store::Credential;

use super::{Oidc, check_audience, refused};
use crate::auth::provider::{Endpoints, down};

const SIGN_IN_TIME: SignedDuration = SignedDuration::from_hours(12);

impl Oidc {
    pub fn signs_in(&self) -> bool {
        self.table.client_id.is_some()
    }

    /// Where to send a browser to sign in. `state` is the nonce too.
    pub async fn sign_in_url(&self, state: &str, verifier: &str) -> Result<Url> {
        let url = self.provider.published().await?.endpoints.authorization_endpoint.clone();
        let mut url = url.ok_or_else(|| down("it has no authorization endpoint"))?;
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
        let endpoints = &self.provider.published().await?.endpoints;
        let tokens = self.exchange(endpoints, code, verifier).await?;
        let field = |name: &str| tokens[name].as_str().unwrap_or_default();
        if field("id_token").is_empty() {
            return Err(Self::sign_in_refused(field("error"), field("error_description")));
        }
        let identity = self.verify(field("id_token"), &[&self.table.issuer]).await?;
        check_audience(&identity["aud"], &[self.client_id()?.into()])?;
        if identity["nonce"] != state {
            return Err(refused("it is for another sign-in"));
        }

        let mut sets = vec![identity];
        // Keycloak has roles only in the access token. That came in the same answer as the ID token,
        // so it is this person's whatever its audience. It may also be opaque, which is no fault.
        if self.lacks_a_claim(&sets) {
            sets.extend(self.verify(field("access_token"), &self.access_issuers()).await.ok());
        }
        // Okta and others leave claims out of the ID token that their UserInfo endpoint has.
        if let Some(url) = endpoints.userinfo_endpoint.clone().filter(|_| self.lacks_a_claim(&sets))
        {
            match self.provider.user_info(url, field("access_token")).await {
                Ok(claims) if claims["sub"] == sets[0]["sub"] => sets.push(claims),
                Ok(_) => tracing::warn!("the UserInfo endpoint described another subject"),
                Err(error) => tracing::info!(%error, "no claims from the UserInfo endpoint"),
            }
        }
        let expires_at = Some(Timestamp::now() + SIGN_IN_TIME);
        Ok(Credential { expires_at, ..self.credential(&sets)? })
    }

    /// The error for the `error` and `error_description` of an OAuth response.
    pub fn sign_in_refused(error: &str, description: &str) -> Error {
        let error = if error.is_empty() { "it gave no ID token" } else { error };
        let message = format!("The provider refused the sign-in: {error}. {description:.500}");
        Code::Unauthorized.because(message.trim_end().to_owned())
    }

    /// The token endpoint's answer. The client identifies itself in one way only, because Okta
    /// refuses a request that has both an `Authorization` header and `client_id`.
    async fn exchange(&self, endpoints: &Endpoints, code: &str, verifier: &str) -> Result<Value> {
        let url =
            endpoints.token_endpoint.clone().ok_or_else(|| down("it has no token endpoint"))?;
        let (client, callback) = (self.client_id()?, self.callback());
        let mut request = self.provider.http.post(url);
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &callback),
            ("code_verifier", verifier),
        ];
        match self.client_secret.as_ref().map(|secret| secret.expose()) {
            None => fields.push(("client_id", client)),
            Some(secret) if endpoints.wants_secret_in_form() => {
                fields.extend([("client_id", client), ("client_secret", secret)])
            }
            Some(secret) => {
                let encoded = |text: &str| {
                    String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()))
                };
                request = request.basic_auth(encoded(client), Some(encoded(secret)));
            }
        }
        request.form(&fields).send().await.map_err(down)?.json().await.map_err(down)
    }

    fn client_id(&self) -> Result<&str> {
        self.table.client_id.as_deref().ok_or_else(|| {
            Code::NotFound.because("Signing in needs client_id under [oidc] in the host's config.")
        })
    }

    fn callback(&self) -> String {
        format!("{}/auth/callback", self.base)
    }
}
