//! The store, as async code uses it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use wharfd_config::{ConfigError, Home};
use wharfd_protocol::{Result, SessionId};
use wharfd_store::{Error as StoreError, Opened, Secrets, Store};

use crate::tasks::blocking;

#[derive(Clone)]
pub(crate) struct Storage {
    store: Arc<dyn Store>,
    folders: Arc<Mutex<Folders>>,
}

/// The folders that this host's sessions work in. Every command needs them, so they are kept in memory.
#[derive(Default)]
struct Folders {
    /// `None` if they must be read from the store.
    known: Option<Arc<BTreeSet<PathBuf>>>,
    /// Counts the changes, so that a read from before one of them is not kept.
    version: u64,
}

impl Storage {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, folders: Arc::default() }
    }

    /// Runs `work` on a thread that may block, because every call to a store does.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Store) -> wharfd_store::Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        blocking(move || Ok(work(&*store)?)).await
    }

    /// For code that may block.
    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    pub async fn folders(&self) -> Result<Arc<BTreeSet<PathBuf>>> {
        let version = match &*self.folders.lock() {
            Folders { known: Some(known), .. } => return Ok(known.clone()),
            Folders { version, .. } => *version,
        };
        let read = Arc::new(BTreeSet::from_iter(self.run(|store| store.folders()).await?));
        let mut folders = self.folders.lock();
        if folders.version == version {
            folders.known = Some(read.clone());
        }
        Ok(read)
    }

    /// Call this for every session that is loaded, because it may be new or imported.
    pub(super) fn note_folder(&self, folder: &Path) {
        let Folders { known, version } = &mut *self.folders.lock();
        *version += 1;
        if let Some(known) = known.as_mut().filter(|known| !known.contains(folder)) {
            Arc::make_mut(known).insert(folder.into());
        }
    }

    /// Call this after a session on a folder has been deleted.
    pub(super) fn forget_folders(&self) {
        let Folders { known, version } = &mut *self.folders.lock();
        (*known, *version) = (None, *version + 1);
    }

    pub async fn secrets(&self, id: &SessionId) -> Result<Secrets> {
        let id = id.clone();
        self.run(move |store| store.secrets(&id)).await
    }
}

/// Opens the Postgres database at `url`, or else the home's files, whose lock the caller must hold.
pub fn open_store(home: &Home, url: Option<&str>) -> std::result::Result<Opened, ConfigError> {
    wharfd_store::open(home.path(), url).map_err(|error| {
        let cannot_connect =
            matches!(error, StoreError::InvalidUrl(_) | StoreError::Unavailable(_));
        ConfigError(match url {
            Some(_) if cannot_connect => format!(
                "cannot use Postgres: {error}. Check the store's URL; its sslmode, sslrootcert, \
                 sslcert and sslkey set up TLS"
            ),
            Some(_) => format!("cannot use Postgres: {error}"),
            None => format!("cannot open the sessions in {}: {error}", home.path().display()),
        })
    })
}
