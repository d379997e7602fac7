//! The contract that both stores keep: a folder of logs, and Postgres.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::Receiver;

use crate::files::{CredentialFiles, Files};
use crate::postgres::Postgres;
use crate::{
    Credentials, Filter, Header, Listed, Log, Reader, Result, Secrets, SessionId, TurnId,
    Unreadable,
};

pub trait Store: Send + Sync {
    /// Tells it from other stores. It is made at random, once.
    fn id(&self) -> Result<String>;

    /// Makes a session, durably, whose log begins with `entries`.
    fn create(
        &self,
        header: &Header,
        secrets: &Secrets,
        entries: Option<&mut Reader>,
    ) -> Result<()>;

    /// Opens a session's log. A process keeps at most one `Log` for each session.
    fn log(&self, id: &SessionId) -> Result<Log>;

    /// False only if the session surely does not exist.
    fn has(&self, id: &SessionId) -> bool;

    fn secrets(&self, id: &SessionId) -> Result<Secrets>;

    fn set_secrets(&self, id: &SessionId, secrets: &Secrets) -> Result<()>;

    fn delete(&self, id: &SessionId) -> Result<()>;

    fn by_name(&self, owner: &str, name: &str) -> Result<Option<SessionId>>;

    /// The session that `caller` means by a name: their own, or else another's as `owner/name`.
    fn called(&self, caller: &str, wanted: &str) -> Result<Option<SessionId>> {
        match (self.by_name(caller, wanted)?, wanted.split_once('/')) {
            (None, Some((owner, name))) => self.by_name(owner, name),
            (own, _) => Ok(own),
        }
    }

    /// The session that `owner` made with this idempotency key.
    fn by_key(&self, owner: &str, key: &str) -> Result<Option<SessionId>>;

    /// The sessions with a turn or a restore that this process may go on with.
    fn runnable(&self) -> Result<Vec<SessionId>>;

    /// The callers' folders on this machine that are workspaces.
    fn folders(&self) -> Result<Vec<PathBuf>>;

    fn list(&self, filter: &Filter) -> Result<Vec<Listed>>;

    fn unreadable(&self) -> Result<Vec<Unreadable>>;

    /// Call it last, when this process writes no more.
    fn close(&self) -> Result<()>;

    /// Set if other processes use it at the same time.
    fn replicas(&self) -> Option<&dyn Replicas>;
}

/// What hosts that share a store tell each other.
pub trait Replicas: Sync {
    /// Takes a lease, which is kept up until the store is closed, and starts to listen.
    fn join(&self) -> Result<Receiver<News>>;

    fn tell(&self, speech: &Spoken) -> Result<()>;
}

#[derive(Serialize, Deserialize)]
pub enum News {
    /// Its log has grown, or it has been deleted.
    Changed(SessionId),
    Spoken(Spoken),
    /// Some news may have been lost.
    Gap,
}

/// A piece of the reply that is being written. It is not stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spoken {
    pub session: SessionId,
    /// The turn, and how many replies it has had.
    pub step: (TurnId, u32),
    pub draft: u32,
    /// Where in the draft it starts.
    pub at: usize,
    pub text: String,
}

impl Spoken {
    /// A notification holds 8000 bytes, and JSON may make six of one.
    pub const LONGEST: usize = 1200;
}

pub type Opened = (Arc<dyn Store>, Arc<dyn Credentials>);

/// Opens the Postgres database at `url`, or else the files in `home`. For those, the caller holds
/// the home's lock.
pub fn open(home: &Path, url: Option<&str>) -> Result<Opened> {
    let Some(url) = url else {
        return Ok((Arc::new(Files::open(home)?), open_credentials(home, None)?));
    };
    let store = Arc::new(Postgres::open(home, url)?);
    Ok((store.clone(), store))
}

/// It needs no lock.
pub fn open_credentials(home: &Path, url: Option<&str>) -> Result<Arc<dyn Credentials>> {
    Ok(match url {
        Some(url) => Arc::new(Postgres::open(home, url)?),
        None => Arc::new(CredentialFiles::open(home)),
    })
}
