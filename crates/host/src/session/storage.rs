//! The store, as async code uses it.

use std::sync::Arc;

use wharfd_config::{ConfigError, Home};
use wharfd_protocol::{Result, SessionId};
use wharfd_store::{Opened, Secrets, Store};

use crate::tasks::blocking;

#[derive(Clone)]
pub(crate) struct Storage(Arc<dyn Store>);

impl Storage {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self(store)
    }

    /// Runs `work` on a thread that may block, because every call to a store does.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Store) -> wharfd_store::Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.0.clone();
        blocking(move || Ok(work(&*store)?)).await
    }

    /// For code that may block.
    pub fn store(&self) -> &dyn Store {
        &*self.0
    }

    pub async fn secrets(&self, id: &SessionId) -> Result<Secrets> {
        let id = id.clone();
        self.run(move |store| store.secrets(&id)).await
    }
}

/// Opens the Postgres database at `url`, or else the home's files, whose lock the caller must hold.
pub fn open_store(home: &Home, url: Option<&str>) -> std::result::Result<Opened, ConfigError> {
    wharfd_store::open(home.path(), url).map_err(|error| {
        ConfigError(match url {
            Some(_) => format!(
                "cannot use Postgres: {error}. Check the store's URL; its sslmode, sslrootcert, \
                 sslcert and sslkey set up TLS"
            ),
            None => format!("cannot open the sessions in {}: {error}", home.path().display()),
        })
    })
}
