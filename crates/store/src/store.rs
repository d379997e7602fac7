//! The trait that every store implements.

use std::path::PathBuf;

use wharfd_protocol::SessionId;
use wharfd_protocol::tools::{Counts, Unreadable};

use crate::error::Result;
use crate::header::Header;
use crate::listing::{Filter, Listed};
use crate::log::Log;
use crate::reader::Reader;
use crate::replicas::Replicas;
use crate::secrets::Secrets;

/// A collection of sessions, each with a log and secrets.
pub trait Store: Send + Sync {
    /// A random id that distinguishes this store from others and never changes.
    fn id(&self) -> Result<String>;

    /// Durably creates a session whose log begins with `entries`. Fails with `NameTaken` if the owner
    /// already has a session of that name.
    fn create(
        &self,
        header: &Header,
        secrets: &Secrets,
        entries: Option<&mut Reader>,
    ) -> Result<()>;

    /// Opens a session's log. The caller must keep at most one `Log` for each session. This may
    /// read the whole log, so it must not block calls for other sessions meanwhile.
    fn log(&self, id: &SessionId) -> Result<Log>;

    /// False only if the session certainly does not exist. If the store cannot be read, it is true.
    fn has(&self, id: &SessionId) -> bool;

    fn secrets(&self, id: &SessionId) -> Result<Secrets>;

    fn set_secrets(&self, id: &SessionId, secrets: &Secrets) -> Result<()>;

    fn delete(&self, id: &SessionId) -> Result<()>;

    fn by_name(&self, owner: &str, name: &str) -> Result<Option<SessionId>>;

    /// The session that `caller` means by a name: their own, or else another's as `owner/name`.
    fn resolve_name(&self, caller: &str, wanted: &str) -> Result<Option<SessionId>> {
        match (self.by_name(caller, wanted)?, wanted.split_once('/')) {
            (None, Some((owner, name))) => self.by_name(owner, name),
            (own, _) => Ok(own),
        }
    }

    /// The session that `owner` created with this idempotency key.
    fn by_key(&self, owner: &str, key: &str) -> Result<Option<SessionId>>;

    /// The sessions with a turn or a restore that this process may continue.
    fn runnable(&self) -> Result<Vec<SessionId>>;

    /// The folders on this machine that callers have opened as workspaces.
    fn folders(&self) -> Result<Vec<PathBuf>>;

    fn list(&self, filter: &Filter) -> Result<Vec<Listed>>;

    /// Counts all the sessions that match, for each folder, source or template. That of a scratch session
    /// is empty. One may be listed twice, with a part of its sessions each time.
    fn count(&self, filter: &Filter) -> Result<Vec<(PathBuf, Counts)>>;

    /// Some of the logs that cannot be opened, each with the reason.
    fn unreadable(&self) -> Result<Vec<Unreadable>>;

    /// Call this when the process has finished writing.
    fn close(&self) -> Result<()>;

    /// `Some` if other hosts may use the store at the same time.
    fn replicas(&self) -> Option<&dyn Replicas>;
}
