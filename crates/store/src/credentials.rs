//! Tokens, sign-in links and cookies. Only the hash of each is kept, as its id.
//!
//! Each is a record of its own and none is cached, so `wharf token` needs no host, and what it does
//! holds for the next request.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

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

pub struct Credentials(PathBuf);

impl Credentials {
    pub fn open(home: &Path) -> Self {
        Self(home.join("credentials"))
    }

    pub fn add(&self, credential: &Credential) -> Result<()> {
        fs::create_dir_all(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        writeln!(file, "{}", serde_json::json!(credential))?;
        file.as_file().sync_all()?;
        file.persist(self.path(&credential.id)).map_err(io::Error::from)?;
        Ok(File::open(&self.0)?.sync_all()?)
    }

    pub fn get(&self, id: &str) -> Result<Option<Credential>> {
        Ok(unless_missing(fs::read(self.path(id)))?
            .and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<Credential>> {
        let mut all = Vec::new();
        for file in unless_missing(fs::read_dir(&self.0))?.into_iter().flatten() {
            if let Some(id) = file?.file_name().to_string_lossy().strip_suffix(".json") {
                all.extend(self.get(id)?);
            }
        }
        all.sort_by_key(|credential| credential.created_at);
        Ok(all)
    }

    /// True for only one of those who remove it at once.
    pub fn remove(&self, id: &str) -> Result<bool> {
        let removed = fs::remove_file(self.path(id)).and_then(|()| File::open(&self.0)?.sync_all());
        Ok(unless_missing(removed)?.is_some())
    }

    fn path(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
