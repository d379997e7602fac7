//! Credentials, stored as one file each.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::unless_missing;
use crate::credentials::{Credential, Credentials};
use crate::error::Result;

pub(crate) struct CredentialFiles(PathBuf);

impl CredentialFiles {
    pub fn open(home: &Path) -> Self {
        Self(home.join("credentials"))
    }

    fn path(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}

impl Credentials for CredentialFiles {
    fn add(&self, credential: &Credential) -> Result<()> {
        fs::create_dir_all(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        writeln!(file, "{}", serde_json::json!(credential))?;
        file.as_file().sync_all()?;
        file.persist(self.path(&credential.id)).map_err(io::Error::from)?;
        Ok(File::open(&self.0)?.sync_all()?)
    }

    fn get(&self, id: &str) -> Result<Option<Credential>> {
        Ok(unless_missing(fs::read(self.path(id)))?
            .and_then(|json| serde_json::from_slice(&json).ok()))
    }

    fn all(&self) -> Result<Vec<Credential>> {
        let mut all = Vec::new();
        for file in unless_missing(fs::read_dir(&self.0))?.into_iter().flatten() {
            if let Some(id) = file?.file_name().to_string_lossy().strip_suffix(".json") {
                all.extend(self.get(id)?);
            }
        }
        all.sort_by_key(|credential| credential.created_at);
        Ok(all)
    }

    fn remove(&self, id: &str) -> Result<bool> {
        let removed = fs::remove_file(self.path(id)).and_then(|()| File::open(&self.0)?.sync_all());
        Ok(unless_missing(removed)?.is_some())
    }
}
