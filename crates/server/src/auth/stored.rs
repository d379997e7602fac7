//! The rules for credentials in the store: tokens, one-time sign-in links and browsers' cookies.
//!
//! A link is made with a token or by an OIDC sign-in, and is then exchanged for a cookie. Both have the
//! rights of the credential that they came from, and are valid only as long as it is.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use wharfd_protocol::{Code, Error, Result};
use wharfd_store::{Credential, CredentialKind, Credentials, digest, random_secret};

const LINK_LIFETIME: SignedDuration = SignedDuration::from_mins(5);
pub(super) const COOKIE_LIFETIME: SignedDuration = SignedDuration::from_hours(30 * 24);
/// The most links and cookies that one principal may have. The oldest is removed to make room.
const MAX_SIGN_INS: usize = 50;

pub(super) struct StoredCredentials {
    store: Arc<dyn Credentials>,
    /// The id of the owner's token. That token is not in the store, but it can be a link's parent.
    owner_id: Arc<str>,
}

/// The two halves of a signed-in browser's secret.
pub(super) struct BrowserSecret {
    pub cookie: String,
    pub key: String,
}

impl StoredCredentials {
    pub fn new(store: Arc<dyn Credentials>, owner_id: String) -> Self {
        Self { store, owner_id: owner_id.into() }
    }

    pub async fn find_token(&self, token: &str) -> Result<Option<Credential>> {
        self.find(digest(token), CredentialKind::Token).await
    }

    pub async fn find_cookie(&self, cookie: &str, key: &str) -> Result<Option<Credential>> {
        self.find(cookie_id(cookie, key), CredentialKind::Cookie).await
    }

    pub async fn is_valid(&self, credential: &Credential) -> Result<bool> {
        Ok(self.find(credential.id.clone(), credential.kind).await?.is_some())
    }

    /// Returns a code that signs one browser in as the principal of `source`.
    pub async fn create_link(&self, source: &Credential) -> Result<String> {
        let code = random_secret();
        // A credential from the OIDC provider has no id, so its link has no parent.
        let source_id = Some(source.id.clone()).filter(|id| !id.is_empty());
        let link = Credential {
            id: digest(&code),
            kind: CredentialKind::Link,
            created_at: Timestamp::now(),
            parent: source.parent.clone().or(source_id),
            ..source.clone()
        };
        self.add_sign_in(link).await?;
        Ok(code)
    }

    /// Uses up a link. If several requests redeem it at once, only the one that removes it succeeds.
    pub async fn redeem_link(&self, code: &str) -> Result<BrowserSecret> {
        let used =
            || Code::Unauthorized.because("This link has been used or has expired. Sign in again.");
        let link = self.find(digest(code), CredentialKind::Link).await?.ok_or_else(used)?;
        if !self.remove(&link).await? || link.created_at + LINK_LIFETIME < Timestamp::now() {
            return Err(used());
        }
        let secret = BrowserSecret { cookie: random_secret(), key: random_secret() };
        let latest = Timestamp::now() + COOKIE_LIFETIME;
        let cookie = Credential {
            id: cookie_id(&secret.cookie, &secret.key),
            kind: CredentialKind::Cookie,
            expires_at: Some(link.expires_at.unwrap_or(latest).min(latest)),
            ..link
        };
        self.add_sign_in(cookie).await?;
        Ok(secret)
    }

    /// Returns whether the credential existed.
    pub async fn remove(&self, credential: &Credential) -> Result<bool> {
        let id = credential.id.clone();
        self.with_store(move |store| store.remove(&id)).await
    }

    /// Returns the credential if it has this kind, has not expired, and its parent still exists.
    async fn find(&self, id: String, kind: CredentialKind) -> Result<Option<Credential>> {
        let owner_id = self.owner_id.clone();
        self.with_store(move |store| {
            let found = store.get(&id)?.filter(|found| found.kind == kind && !found.has_expired());
            match found.as_ref().and_then(|found| found.parent.as_deref()) {
                Some(parent) if parent != &*owner_id && store.get(parent)?.is_none() => Ok(None),
                _ => Ok(found),
            }
        })
        .await
    }

    /// Adds a link or a cookie. It also removes everyone's expired ones, and the principal's oldest if
    /// there would be too many.
    async fn add_sign_in(&self, new: Credential) -> Result<()> {
        self.with_store(move |store| {
            let newest_first = store.all()?.into_iter().rev();
            let mut count = 0;
            for old in newest_first.filter(|old| old.kind != CredentialKind::Token) {
                let is_same_principal = old.name == new.name;
                count += usize::from(is_same_principal);
                if old.has_expired() || (is_same_principal && count >= MAX_SIGN_INS) {
                    store.remove(&old.id)?;
                }
            }
            store.add(&new)
        })
        .await
    }

    /// The store's methods block, so they run on a thread of their own.
    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Credentials) -> wharfd_store::Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        Ok(tokio::task::spawn_blocking(move || work(&*store)).await.map_err(Error::bug)??)
    }
}

fn cookie_id(cookie: &str, key: &str) -> String {
    digest(&format!("{cookie}.{key}"))
}

#[cfg(test)]
mod tests;
