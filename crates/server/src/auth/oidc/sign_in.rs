//! The authorization code flow with PKCE, by which a browser signs in.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};
use wharfd_protocol::{Code, Error, Result};
use wharfd_store::Credential;

use super::claims::Claims;
use super::provider::{Discovery, read_json, request_failed, unavailable};
use super::{Oidc, refused};

const SIGN_IN_LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// The token endpoint's response, whether it succeeded or failed.
#[derive(Deserialize)]
struct TokenResponse {
    id_token: Option<String>,
    access_token: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

impl Oidc {
    pub fn offers_sign_in(&self) -> bool {
        self.table.client_id.is_some()
    }

    /// The provider's page at which a browser signs in. `state` also serves as the nonce.
    pub async fn sign_in_url(&self, state: &str, verifier: &str) -> Result<Url> {
        let url = self.provider.published().await?.discovery.authorization_endpoint.clone();
        let mut url = url.ok_or_else(|| unavailable("it has no authorization endpoint"))?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", self.client_id()?),
            ("redirect_uri", &self.redirect_uri()),
            ("scope", format!("openid profile email {}", self.table.scopes.join(" ")).trim()),
            ("state", state),
            ("nonce", state),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    /// Exchanges the authorization code that a browser came back with for the person's name and role.
    pub async fn finish_sign_in(
        &self,
        code: &str,
        state: &str,
        verifier: &str,
    ) -> Result<Credential> {
        let discovery = &self.provider.published().await?.discovery;
        let response = self.request_tokens(discovery, code, verifier).await?;
        let Some(id_token) = response.id_token.filter(|token| !token.is_empty()) else {
            let error = response.error.filter(|error| !error.is_empty());
            let error = error.as_deref().unwrap_or("it gave no ID token");
            return Err(sign_in_refused(error, &response.error_description.unwrap_or_default()));
        };
        let claims = self.verify(&id_token, &[&self.table.issuer]).await?;
        claims.check_audience(&[self.client_id()?.into()])?;
        if claims.text("nonce") != Some(state) {
            return Err(refused("it is for another sign-in"));
        }
        let access_token = response.access_token.unwrap_or_default();
        let sets = self.complete_claims(claims, &access_token, discovery).await;
        let expires_at = Some(Timestamp::now() + SIGN_IN_LIFETIME);
        Ok(Credential { expires_at, ..self.mapping.credential(&sets)? })
    }

    /// Returns the ID token's claims, and those of other sources if it lacks the name or the roles.
    async fn complete_claims(
        &self,
        id_token: Claims,
        access_token: &str,
        discovery: &Discovery,
    ) -> Vec<Claims> {
        let mut sets = vec![id_token];
        // Keycloak puts roles only in the access token. That token came in the same response as the ID
        // token, so it is this person's whatever its audience. It may be opaque, which is no error.
        if !self.mapping.is_complete(&sets) {
            sets.extend(self.verify(access_token, &self.access_token_issuers()).await.ok());
        }
        // Okta and others give some claims only at their UserInfo endpoint.
        if !self.mapping.is_complete(&sets)
            && let Some(url) = discovery.userinfo_endpoint.clone()
        {
            match read_json::<Claims>(self.provider.http.get(url).bearer_auth(access_token)).await {
                Ok(claims) if claims.get("sub") == sets[0].get("sub") => sets.push(claims),
                Ok(_) => tracing::warn!("the UserInfo endpoint described another subject"),
                Err(error) => {
                    tracing::info!(%error, "cannot read claims from the UserInfo endpoint")
                }
            }
        }
        sets
    }

    /// The client identifies itself in only one way, because Okta refuses a request that has both an
    /// `Authorization` header and a `client_id` field.
    async fn request_tokens(
        &self,
        discovery: &Discovery,
        code: &str,
        verifier: &str,
    ) -> Result<TokenResponse> {
        let url = discovery.token_endpoint.clone();
        let url = url.ok_or_else(|| unavailable("it has no token endpoint"))?;
        let (client_id, redirect_uri) = (self.client_id()?, self.redirect_uri());
        let mut request = self.provider.http.post(url);
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &redirect_uri),
            ("code_verifier", verifier),
        ];
        match self.client_secret.as_ref().map(|secret| secret.expose()) {
            None => form.push(("client_id", client_id)),
            Some(secret) if discovery.wants_secret_in_form() => {
                form.extend([("client_id", client_id), ("client_secret", secret)])
            }
            Some(secret) => {
                // RFC 6749 has both values form-encoded before HTTP Basic encodes them.
                let [user, password] = [client_id, secret].map(|text| {
                    String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()))
                });
                request = request.basic_auth(user, Some(password));
            }
        }
        let response = request.form(&form).send().await.map_err(request_failed)?;
        response.json().await.map_err(request_failed)
    }

    fn client_id(&self) -> Result<&str> {
        self.table.client_id.as_deref().ok_or_else(|| {
            Code::NotFound.because("Signing in needs client_id under [oidc] in the host's config.")
        })
    }

    fn redirect_uri(&self) -> String {
        format!("{}/auth/callback", self.public_url)
    }
}

/// Reports the `error` and `error_description` of an OAuth response.
pub(in crate::auth) fn sign_in_refused(error: &str, description: &str) -> Error {
    let message = format!("The provider refused the sign-in: {error}. {description:.500}");
    Code::Unauthorized.because(message.trim_end())
}
