//! Tokens, sign-in links and cookies. Only the hash of each secret is stored, and it serves as the id.
//!
//! Each credential is a separate record and none is cached. So `wharf token` needs no running host,
//! and its changes apply to a host's very next request.

use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::Result;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Credential {
    pub id: String,
    pub kind: CredentialKind,
    /// The principal that the credential authenticates.
    pub name: String,
    pub role: String,
    pub roots: Vec<PathBuf>,
    /// Whether the principal may decide approvals. It overrides the role's setting.
    pub approve: Option<bool>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// The id of the token with which this link or cookie was made. It is valid only while that token is.
    pub parent: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CredentialKind {
    Token,
    Link,
    Cookie,
}

impl Credential {
    /// A token that does not expire and has all of its role's rights. The caller fills in the id.
    pub fn new(name: &str, role: &str) -> Self {
        Self {
            id: String::new(),
            kind: CredentialKind::Token,
            name: name.into(),
            role: role.into(),
            roots: Vec::new(),
            approve: None,
            created_at: crate::clock::now(),
            expires_at: None,
            parent: None,
        }
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|time| time <= Timestamp::now())
    }
}

/// 256 random bits, in URL-safe base64.
pub fn random_secret() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// The hash of a secret. Secrets are random, so a fast hash is as safe as a slow password hash.
pub fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

pub trait Credentials: Send + Sync {
    fn add(&self, credential: &Credential) -> Result<()>;

    fn get(&self, id: &str) -> Result<Option<Credential>>;

    /// Oldest first.
    fn all(&self) -> Result<Vec<Credential>>;

    /// Returns whether it existed. If several callers remove it at once, only one of them gets true.
    fn remove(&self, id: &str) -> Result<bool>;
}
