//! `WHARF_HOME`: where each of the host's files is.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use wharfd_store::{Opened, Place, SessionId};
use wharfd_workspace::POD_FOLDER;

use crate::config::{Config, ConfigError};

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// The folder that `WHARF_HOME` names, or the platform's. It is made if it is missing.
    pub fn from_env() -> io::Result<Self> {
        let named = std::env::var_os("WHARF_HOME").filter(|path| !path.is_empty());
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
        let state = state.filter(|path| path.is_absolute());
        let usual = || {
            Some(state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("wharf"))
        };
        let path = named.map(|path| Self::expand(path.as_ref())).or_else(usual);
        Self::at(&path.ok_or_else(|| io::Error::other("there is no home folder: set WHARF_HOME"))?)
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        private_folder(path).and_then(|()| path.canonicalize()).map(Self).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot use {} as WHARF_HOME: {error}", path.display()),
            )
        })
    }

    /// Replaces a leading `~`, which no shell has seen in a config file or a tool's arguments.
    pub fn expand(path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.to_owned(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Keeps other users out of what sessions hold, also in a home that was made by hand.
    pub(crate) fn make_private_folders(&self) -> io::Result<()> {
        ["sessions", "workspaces", "checkpoints", "borrowed", "agents", "caches", "run"]
            .iter()
            .try_for_each(|name| private_folder(&self.join(name)))
    }

    /// The store that the config names. For the home's own files, the caller holds its lock.
    pub fn open_store(&self, config: &Config) -> Result<Opened, ConfigError> {
        let url = config.store_url()?;
        wharfd_store::open(self.path(), url).map_err(|error| {
            ConfigError(match url {
                Some(_) => format!(
                    "cannot use Postgres: {error}. Check the store's URL; its sslmode, sslrootcert, \
                     sslcert and sslkey set up TLS"
                ),
                None => format!("cannot open the sessions in {}: {error}", self.path().display()),
            })
        })
    }

    pub(crate) fn workspace(&self, id: &SessionId, place: &Place) -> PathBuf {
        match place {
            Place::Folder { path } => path.clone(),
            Place::Scratch => self.managed(id),
            Place::Pod { .. } => Path::new(POD_FOLDER).join("workspace"),
            Place::Clone { subfolder, .. } => {
                self.managed(id).components().chain(subfolder.components()).collect()
            }
        }
    }

    pub(crate) fn managed(&self, id: &SessionId) -> PathBuf {
        self.0.join("workspaces").join(id.as_str())
    }

    pub(crate) fn checkpoints(&self, id: &SessionId) -> PathBuf {
        self.0.join("checkpoints").join(id.as_str())
    }

    pub(crate) fn borrowed(&self, id: &SessionId) -> PathBuf {
        self.0.join("borrowed").join(id.as_str())
    }

    pub(crate) fn agent_home(&self, id: &SessionId) -> PathBuf {
        self.0.join("agents").join(id.as_str())
    }

    pub(crate) fn unfinished(&self) -> PathBuf {
        self.0.join("unfinished")
    }

    pub(crate) fn caches(&self, principal: &str) -> PathBuf {
        self.0.join("caches").join(
            url::form_urlencoded::byte_serialize(principal.as_bytes())
                .collect::<String>()
                .replace('.', "%2E"),
        )
    }

    pub(crate) fn run_folder(&self, id: &SessionId) -> PathBuf {
        self.0.join("run").join(id.as_str())
    }
}

fn private_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}
