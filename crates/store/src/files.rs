//! The store as a folder with one log file for each session, for a single host.
//!
//! The logs are the source of truth. `index` is a SQLite cache of them, which is rebuilt if it is
//! missing or corrupt. `log` opens and appends to one file. Start at `Files::open`.

mod credentials;
mod index;
mod log;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use wharfd_protocol::tools::{Counts, Unreadable};
use wharfd_protocol::{SessionId, SessionName};

pub(crate) use self::credentials::CredentialFiles;
use self::index::Index;
use crate::error::{Error, Result};
use crate::header::Header;
use crate::home_id::home_id;
use crate::listing::{Filter, Listed};
use crate::log::Log;
use crate::reader::Reader;
use crate::replicas::Replicas;
use crate::secrets::Secrets;
use crate::store::Store;

/// A host that dies can leave one written but unsynced log for each of its blocking threads. Those are
/// the most recently modified logs, and the next host syncs this many before it serves their entries.
const MOST_UNSYNCED: usize = 512;
const LOGS_PER_TRANSACTION: usize = 20_000;

pub(crate) struct Files {
    folder: PathBuf,
    index: Arc<Index>,
    /// The owner and name of each session that is being created and is not in the index yet.
    reserved: Mutex<HashSet<(String, SessionName)>>,
}

impl Files {
    /// Opens the store in `home`. After an orderly stop this reads no log, however many there are.
    pub fn open(home: &Path) -> Result<Self> {
        let folder = home.join("sessions");
        fs::create_dir_all(&folder)?;
        // The last host may have died after renaming a log into place and before syncing the folder.
        [&folder, home].iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
        let index = Arc::new(Index::open(home.join("index.db"))?);
        let store = Self { folder, index, reserved: Mutex::default() };
        store.with_index(|| match store.index.unseal()? {
            Some(seal) if seal == store.stamp()? && store.index.unreadable()?.is_empty() => Ok(()),
            _ => store.reconcile(),
        })?;
        Ok(store)
    }

    fn create_reserved(
        &self,
        header: &Header,
        secrets: &Secrets,
        entries: Option<&mut Reader>,
    ) -> Result<()> {
        let id = &header.session_id;
        if self.by_name(&header.owner, header.name.as_str())?.is_some() {
            return Err(Error::NameTaken);
        }
        let write = || {
            if *secrets != Secrets::default() {
                write_json_line(&self.path(id, "secrets"), secrets, None)?;
            }
            // Renamed into place, so that no crash leaves a log without its header.
            write_json_line(&self.path(id, "new"), header, entries)?;
            fs::rename(self.path(id, "new"), self.path(id, "jsonl"))?;
            File::open(&self.folder)?.sync_all()?;
            self.log(id).map(drop)
        };
        write().inspect_err(|_| drop(self.delete(id)))
    }

    fn path(&self, id: &SessionId, extension: &str) -> PathBuf {
        self.folder.join(format!("{id}.{extension}"))
    }

    fn open_log(&self, id: &SessionId) -> Result<Log> {
        log::open(self.path(id, "jsonl"), self.index.clone(), self.index.cached(id)?)
    }

    /// The folder's modification time. It changes when a log is added or removed, as by restoring a backup.
    fn stamp(&self) -> Result<String> {
        Ok(format!("{:?}", fs::metadata(&self.folder)?.modified()?))
    }

    /// Runs `query`. If the index turns out to be corrupt, rebuilds it and runs `query` again.
    ///
    /// Queries share the lock, so a slow one blocks no other. Only a rebuild takes it exclusively.
    fn with_index<T>(&self, query: impl Fn() -> Result<T>) -> Result<T> {
        let shared = self.index.in_use.read();
        if let Some(answer) = self.index.unless_corrupt(&query) {
            return answer;
        }
        drop(shared);
        let _exclusive = self.index.in_use.write();
        self.index.rebuild_if_corrupt(|| self.reconcile())?;
        query()
    }

    /// Brings the index up to date. It reads only the logs whose length differs from the indexed length.
    fn reconcile(&self) -> Result<()> {
        let mut known = self.index.lengths()?;
        let (mut behind, mut unreadable) = (Vec::new(), Vec::new());
        for file in fs::read_dir(&self.folder)? {
            let file = file?;
            let name = file.file_name().to_string_lossy().into_owned();
            let Some(id) = name.strip_suffix(".jsonl").and_then(SessionId::parse) else { continue };
            let metadata = file.metadata().ok();
            if known.remove(&id) != metadata.as_ref().map(fs::Metadata::len) {
                behind.push((metadata.and_then(|it| it.modified().ok()), id, name));
            }
        }
        behind.sort_unstable_by_key(|(modified, ..)| Reverse(*modified));
        for (_, id, _) in behind.iter().take(MOST_UNSYNCED) {
            File::open(self.path(id, "jsonl")).map_or(Ok(()), |log| log.sync_data())?;
        }
        let mut read = |id, name: &String| match self.open_log(id) {
            Ok(_) | Err(Error::Gone) => Ok(()),
            Err(error @ Error::Index(_)) => Err(error),
            Err(error) => {
                tracing::warn!(file = name, %error, "cannot open a log");
                unreadable.push(Unreadable { file: name.clone(), reason: error.to_string() });
                Ok(())
            }
        };
        for logs in behind.chunks(LOGS_PER_TRANSACTION) {
            self.index.in_bulk(|| logs.iter().try_for_each(|(_, id, name)| read(id, name)))?;
        }
        known.keys().try_for_each(|id| self.index.remove(id))?;
        self.index.set_unreadable(&unreadable)
    }
}

impl Store for Files {
    /// Records that the index matches the logs.
    fn close(&self) -> Result<()> {
        self.index.seal(&self.stamp()?)
    }

    fn create(
        &self,
        header: &Header,
        secrets: &Secrets,
        entries: Option<&mut Reader>,
    ) -> Result<()> {
        let name = (header.owner.clone(), header.name.clone());
        if !self.reserved.lock().insert(name.clone()) {
            return Err(Error::NameTaken);
        }
        let created = self.create_reserved(header, secrets, entries);
        self.reserved.lock().remove(&name);
        created
    }

    fn log(&self, id: &SessionId) -> Result<Log> {
        self.with_index(|| self.open_log(id))
    }

    fn has(&self, id: &SessionId) -> bool {
        !matches!(self.path(id, "jsonl").try_exists(), Ok(false))
    }

    fn secrets(&self, id: &SessionId) -> Result<Secrets> {
        let Some(bytes) = unless_missing(fs::read(self.path(id, "secrets")))? else {
            return Ok(Secrets::default());
        };
        serde_json::from_slice(&bytes)
            .map_err(|_| Error::Unreadable(format!("{id}.secrets is damaged")))
    }

    fn set_secrets(&self, id: &SessionId, secrets: &Secrets) -> Result<()> {
        remove_if_present(&self.path(id, "new"))?;
        write_json_line(&self.path(id, "new"), secrets, None)?;
        fs::rename(self.path(id, "new"), self.path(id, "secrets"))?;
        Ok(File::open(&self.folder)?.sync_all()?)
    }

    fn delete(&self, id: &SessionId) -> Result<()> {
        for extension in ["jsonl", "secrets", "new"] {
            remove_if_present(&self.path(id, extension))?;
        }
        File::open(&self.folder)?.sync_all()?;
        self.with_index(|| self.index.remove(id))
    }

    fn by_name(&self, owner: &str, name: &str) -> Result<Option<SessionId>> {
        self.with_index(|| self.index.by_name(owner, name))
    }

    fn by_key(&self, owner: &str, key: &str) -> Result<Option<SessionId>> {
        self.with_index(|| self.index.by_key(owner, key))
    }

    fn runnable(&self) -> Result<Vec<SessionId>> {
        self.with_index(|| self.index.runnable())
    }

    fn folders(&self) -> Result<Vec<PathBuf>> {
        self.with_index(|| self.index.folders())
    }

    fn list(&self, filter: &Filter) -> Result<Vec<Listed>> {
        self.with_index(|| self.index.list(filter))
    }

    fn count(&self, filter: &Filter) -> Result<Vec<(PathBuf, Counts)>> {
        self.with_index(|| self.index.count(filter))
    }

    fn unreadable(&self) -> Result<Vec<Unreadable>> {
        self.with_index(|| self.index.unreadable())
    }

    fn id(&self) -> Result<String> {
        home_id(&self.folder.with_file_name(""))
    }

    fn replicas(&self) -> Option<&dyn Replicas> {
        None
    }
}

fn write_json_line(
    path: &Path,
    value: &impl serde::Serialize,
    more: Option<&mut Reader>,
) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(&line)?;
    more.map_or(Ok(()), |lines| lines.copy_to(&mut file))?;
    file.sync_data()
}

pub(crate) fn remove_if_present(path: &Path) -> io::Result<()> {
    unless_missing(fs::remove_file(path)).map(drop)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests;
