//! Who a request is from: the owner's token, a stored token, a browser's cookie, or a JWT.

mod oidc;
mod provider;
mod throttle;

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use subtle::ConstantTimeEq;
use wharfd_agent::Secret;
use wharfd_host::{Code, Error, Host, Principal, Result};
use wharfd_store::{Credential, CredentialKind, Credentials, digest, random_secret};

pub(crate) use self::oidc::Oidc;
pub(crate) use self::throttle::Throttle;

const LINK_TIME: SignedDuration = SignedDuration::from_mins(5);
pub(crate) const COOKIE_TIME: SignedDuration = SignedDuration::from_hours(30 * 24);
/// Of one principal's links and cookies, the oldest make room.
const MOST_SIGN_INS: usize = 50;
/// No event tells of what `wharf token` does in another process, so an open request looks this often.
const RECHECK: Duration = Duration::from_millis(500);

pub(crate) struct Auth {
    pub host: Arc<Host>,
    pub oidc: Option<Oidc>,
    pub throttle: Arc<Throttle>,
    token: Secret,
    owner: Identity,
}

#[derive(Clone)]
pub(crate) struct Identity {
    pub principal: Principal,
    /// One from a JWT is stored nowhere, and has no id.
    pub credential: Arc<Credential>,
}

impl Auth {
    pub fn new(host: Arc<Host>, token: Secret) -> anyhow::Result<Self> {
        let oidc = Oidc::if_configured(&host.config, &host.config.roles)?;
        let principal = Principal::owner();
        let credential = Credential {
            id: digest(token.expose()),
            ..Credential::new(principal.name(), &principal.role().name)
        };
        Ok(Self {
            host,
            oidc,
            throttle: Arc::default(),
            token,
            owner: Identity { principal, credential: credential.into() },
        })
    }

    pub async fn by_token(&self, token: &str) -> Result<Identity> {
        if token.as_bytes().ct_eq(self.token.expose().as_bytes()).into() {
            return Ok(self.owner.clone());
        }
        match &self.oidc {
            // Boxed, or every request would carry room for fetching the provider's keys.
            Some(oidc) if token.contains('.') => self.identity(Box::pin(oidc.access(token)).await?),
            _ => self.identity(
                self.find(digest(token), CredentialKind::Token).await?.ok_or_else(no_token)?,
            ),
        }
    }

    /// Browsers send a cookie to every port of a host, and on other sites' behalf. So it is only
    /// half of the secret. The other half is the key, which only the dashboard's origin can read.
    pub async fn by_cookie(&self, cookie: &str, key: &str) -> Result<Identity> {
        let found = self.find(digest(&format!("{cookie}.{key}")), CredentialKind::Cookie).await?;
        self.identity(
            found
                .ok_or_else(|| Code::Unauthorized.because("You are signed out. Sign in again."))?,
        )
    }

    /// A code that signs a browser in once, as whoever has this credential and for no longer.
    pub async fn make_link(&self, from: &Credential) -> Result<String> {
        let (code, parent) = (
            random_secret(),
            from.parent.clone().or(Some(from.id.clone()).filter(|id| !id.is_empty())),
        );
        self.add(Credential {
            id: digest(&code),
            kind: CredentialKind::Link,
            created_at: Timestamp::now(),
            parent,
            ..from.clone()
        })
        .await?;
        Ok(code)
    }

    /// Trades a link's code for a cookie and its key.
    pub async fn redeem(&self, code: &str) -> Result<(String, String)> {
        let spent =
            || Code::Unauthorized.because("This link has been used or has expired. Sign in again.");
        let link = self.find(digest(code), CredentialKind::Link).await?.ok_or_else(spent)?;
        if !self.remove(&link).await? || link.created_at + LINK_TIME < Timestamp::now() {
            return Err(spent());
        }
        let (cookie, key, latest) =
            (random_secret(), random_secret(), Timestamp::now() + COOKIE_TIME);
        let expires_at = Some(link.expires_at.unwrap_or(latest).min(latest));
        self.add(Credential {
            id: digest(&format!("{cookie}.{key}")),
            kind: CredentialKind::Cookie,
            expires_at,
            ..link
        })
        .await?;
        Ok((cookie, key))
    }

    pub async fn remove(&self, credential: &Credential) -> Result<bool> {
        let id = credential.id.clone();
        self.stored(move |credentials| credentials.remove(&id)).await
    }

    /// Returns once the credential has expired or been revoked.
    pub async fn lapse(self: Arc<Self>, credential: Arc<Credential>) {
        if credential.id == self.owner.credential.id {
            return std::future::pending().await;
        }
        while !credential.has_expired() {
            tokio::time::sleep(RECHECK).await;
            if !credential.id.is_empty()
                && matches!(self.find(credential.id.clone(), credential.kind).await, Ok(None))
            {
                return;
            }
        }
    }

    fn identity(&self, credential: Credential) -> Result<Identity> {
        Ok(Identity { principal: self.host.principal(&credential)?, credential: credential.into() })
    }

    async fn find(&self, id: String, kind: CredentialKind) -> Result<Option<Credential>> {
        let owner = self.owner.credential.clone();
        self.stored(move |credentials| {
            let found =
                credentials.get(&id)?.filter(|found| found.kind == kind && !found.has_expired());
            match found.as_ref().and_then(|found| found.parent.as_ref()) {
                Some(parent) if *parent != owner.id && credentials.get(parent)?.is_none() => {
                    Ok(None)
                }
                _ => Ok(found),
            }
        })
        .await
    }

    async fn add(&self, new: Credential) -> Result<()> {
        self.stored(move |credentials| {
            let mut kept = 0;
            for old in
                credentials.all()?.iter().rev().filter(|old| old.kind != CredentialKind::Token)
            {
                kept += usize::from(old.name == new.name);
                if old.has_expired() || (old.name == new.name && kept >= MOST_SIGN_INS) {
                    credentials.remove(&old.id)?;
                }
            }
            credentials.add(&new)
        })
        .await
    }

    async fn stored<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Credentials) -> wharfd_store::Result<T> + Send + 'static,
    ) -> Result<T> {
        let host = self.host.clone();
        Ok(tokio::task::spawn_blocking(move || work(&*host.credentials))
            .await
            .map_err(wharfd_host::Error::bug)??)
    }
}

pub(crate) fn no_token() -> Error {
    Code::Unauthorized.because(
        "The token is missing, wrong, expired or revoked. Send \"Authorization: Bearer TOKEN\", with one from \
         `wharf token create`, the host's WHARF_TOKEN, or the file named token in its WHARF_HOME.",
    )
}
