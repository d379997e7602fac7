//! Tokens, sign-in links and cookies. Only the hash of each is kept, as its id.
//!
//! Each is a record of its own and none is cached, so `wharf token` needs no host, and what it does
//! holds for the next request.

use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Result;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Credential {
    pub id: String,
    pub kind: CredentialKind,
    /// The principal that it stands for.
    pub name: String,
    pub role: String,
    pub roots: Vec<PathBuf>,
    /// In place of what the role says.
    pub approve: Option<bool>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// The token that it was made with, and ends with.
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
    /// A token that does not expire, with all that its role gives and no id yet.
    pub fn new(name: &str, role: &str) -> Self {
        Self {
            id: String::new(),
            kind: CredentialKind::Token,
            name: name.into(),
            role: role.into(),
            roots: Vec::new(),
            approve: None,
            created_at: crate::now(),
            expires_at: None,
            parent: None,
        }
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|time| time <= Timestamp::now())
    }
}

/// 256 random bits, as one word.
pub fn random_secret() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// Secrets are random, so a quick hash is as safe as a slow one.
pub fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

pub trait Credentials: Send + Sync {
    fn add(&self, credential: &Credential) -> Result<()>;

    fn get(&self, id: &str) -> Result<Option<Credential>>;

    /// Oldest first.
    fn all(&self) -> Result<Vec<Credential>>;

    /// True for only one of those who remove it at once.
    fn remove(&self, id: &str) -> Result<bool>;
}
