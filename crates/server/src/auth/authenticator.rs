//! Checks the credential that a request presents, and finds its principal.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use subtle::ConstantTimeEq;
use url::Url;
use wharfd_config::Secret;
use wharfd_host::{Host, Principal};
use wharfd_protocol::{Code, Error, Result};
use wharfd_store::{Credential, digest};

use super::headers::Presented;
use super::oidc::Oidc;
use super::stored::StoredCredentials;
use super::throttle::Throttle;

/// An open request polls the store this often, because `wharf token revoke` runs in another process
/// and sends no notification.
const REVOCATION_POLL: Duration = Duration::from_millis(500);

pub(crate) struct Authenticator {
    host: Arc<Host>,
    owner_token: Secret,
    owner: Identity,
    pub(super) stored: StoredCredentials,
    pub(super) oidc: Option<Oidc>,
    pub(super) throttle: Arc<Throttle>,
}

#[derive(Clone)]
pub(super) struct Identity {
    pub principal: Principal,
    /// A credential that comes from a JWT is not stored, and its id is empty.
    pub credential: Arc<Credential>,
}

impl Authenticator {
    /// Fails if the `[oidc]` table is invalid.
    pub fn new(host: Arc<Host>, owner_token: Secret) -> anyhow::Result<Self> {
        let principal = Principal::owner();
        let credential = Credential {
            id: digest(owner_token.expose()),
            ..Credential::new(principal.name(), &principal.role().name)
        };
        Ok(Self {
            oidc: Oidc::from_config(&host.config)?,
            stored: StoredCredentials::new(host.credentials.clone(), credential.id.clone()),
            throttle: Arc::default(),
            owner: Identity { principal, credential: credential.into() },
            owner_token,
            host,
        })
    }

    pub fn throttle(&self) -> Arc<Throttle> {
        self.throttle.clone()
    }

    pub(super) fn public_url(&self) -> Option<&Url> {
        self.host.config.public_url.as_ref()
    }

    pub(super) async fn identify(&self, headers: &HeaderMap) -> Result<Identity> {
        let credential = match Presented::from_headers(headers).ok_or_else(invalid_token)? {
            Presented::Bearer(token) if self.is_owner_token(token) => {
                return Ok(self.owner.clone());
            }
            Presented::Bearer(token) => match &self.oidc {
                // Only a JWT has dots. Its future is boxed, so that every other request's stays small.
                Some(oidc) if token.contains('.') => {
                    Box::pin(oidc.verify_access_token(token)).await?
                }
                _ => self.stored.find_token(token).await?.ok_or_else(invalid_token)?,
            },
            Presented::Browser { cookie, key } => {
                let signed_out =
                    || Code::Unauthorized.because("You are signed out. Sign in again.");
                self.stored.find_cookie(cookie, key).await?.ok_or_else(signed_out)?
            }
        };
        Ok(Identity {
            principal: self.host.policy.principal(&credential)?,
            credential: credential.into(),
        })
    }

    /// Returns once the credential has expired or been revoked. A store outage does not count as either.
    pub(super) async fn wait_until_invalid(self: Arc<Self>, credential: Arc<Credential>) {
        if credential.id == self.owner.credential.id {
            return std::future::pending().await;
        }
        let is_stored = !credential.id.is_empty();
        while !credential.has_expired() {
            tokio::time::sleep(REVOCATION_POLL).await;
            if is_stored && matches!(self.stored.is_valid(&credential).await, Ok(false)) {
                return;
            }
        }
    }

    fn is_owner_token(&self, token: &str) -> bool {
        token.as_bytes().ct_eq(self.owner_token.expose().as_bytes()).into()
    }
}

pub(super) fn invalid_token() -> Error {
    Code::Unauthorized.because(
        "The token is missing, wrong, expired or revoked. Send \"Authorization: Bearer TOKEN\", with \
         one from `wharf token create`, the host's WHARF_TOKEN, or the file named token in its \
         WHARF_HOME.",
    )
}
