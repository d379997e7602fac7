//! Choosing and opening the store that the settings name.

use std::path::Path;
use std::sync::Arc;

use crate::credentials::Credentials;
use crate::error::Result;
use crate::files::{CredentialFiles, Files};
use crate::postgres::Postgres;
use crate::store::Store;

pub type Opened = (Arc<dyn Store>, Arc<dyn Credentials>);

/// Opens the Postgres database at `url`, or else the files in `home`. To open the files, the caller
/// must hold the home's lock.
pub fn open(home: &Path, url: Option<&str>) -> Result<Opened> {
    let Some(url) = url else {
        return Ok((Arc::new(Files::open(home)?), open_credentials(home, None)?));
    };
    let store = Arc::new(Postgres::open(home, url)?);
    Ok((store.clone(), store))
}

/// Opens only the credentials. This needs no lock, so `wharf token` works while a host runs.
pub fn open_credentials(home: &Path, url: Option<&str>) -> Result<Arc<dyn Credentials>> {
    Ok(match url {
        Some(url) => Arc::new(Postgres::open(home, url)?),
        None => Arc::new(CredentialFiles::open(home)),
    })
}
