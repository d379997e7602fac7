//! The store as a folder of logs. The logs are the truth, and the index is a cache of them.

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

pub(crate) use self::credentials::CredentialFiles;
use self::index::Index;
use crate::{
    Error, Filter, Header, Listed, Log, Reader, Replicas, Result, Secrets, SessionId, SessionName,
    Store, Unreadable,
};

/// A host that dies can leave as many logs written and not synced as it has threads to write with.
/// They are the latest, and the next host syncs them before it shows what they hold.
const MOST_UNSYNCED: usize = 512;

pub(crate) struct Files {
    folder: PathBuf,
    index: Arc<Index>,
    /// Owners and names of the sessions being made, which the index does not hold yet.
    reserved: Mutex<HashSet<(String, SessionName)>>,
}

impl Files {
    /// Opens the store in `home`. After an orderly stop this reads no log, however many there are.
    pub fn open(home: &Path) -> Result<Self> {
        let folder = home.join("sessions");
        fs::create_dir_all(&folder)?;
        // The last host may have died between naming a log and syncing that.
        [&folder, home].iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
        let index = Arc::new(Index::open(home.join("index.db"))?);
        let store = Self { folder, index, reserved: Mutex::default() };
        store.repairing(|| match store.index.unseal()? {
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

    /// Changes when a log is added or removed, such as by restoring a backup.
    fn stamp(&self) -> Result<String> {
        Ok(format!("{:?}", fs::metadata(&self.folder)?.modified()?))
    }

    /// Runs `query`, and if the index turns out to be corrupt, again on a rebuilt one.
    fn repairing<T>(&self, query: impl Fn() -> Result<T>) -> Result<T> {
        let shared = self.index.in_use.read();
        if let Some(answer) = self.index.while_sound(&query) {
            return answer;
        }
        drop(shared);
        let _alone = self.index.in_use.write();
        self.index.rebuild_if_corrupt(|| self.reconcile())?;
        query()
    }

    /// Brings the index level with the logs, reading only those whose length it has wrong.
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
        for (_, id, name) in behind {
            match self.open_log(&id) {
                Ok(_) | Err(Error::Gone) => {}
                Err(error @ Error::Index(_)) => return Err(error),
                Err(error) => {
                    tracing::warn!(file = name, %error, "cannot open a log");
                    unreadable.push(Unreadable { file: name, reason: error.to_string() });
                }
            }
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
        let claim = (header.owner.clone(), header.name.clone());
        if !self.reserved.lock().insert(claim.clone()) {
            return Err(Error::NameTaken);
        }
        let created = self.create_reserved(header, secrets, entries);
        self.reserved.lock().remove(&claim);
        created
    }

    fn log(&self, id: &SessionId) -> Result<Log> {
        self.repairing(|| self.open_log(id))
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
        self.repairing(|| self.index.remove(id))
    }

    fn by_name(&self, owner: &str, name: &str) -> Result<Option<SessionId>> {
        self.repairing(|| self.index.by_name(owner, name))
    }

    fn by_key(&self, owner: &str, key: &str) -> Result<Option<SessionId>> {
        self.repairing(|| self.index.by_key(owner, key))
    }

    fn runnable(&self) -> Result<Vec<SessionId>> {
        self.repairing(|| self.index.runnable())
    }

    fn folders(&self) -> Result<Vec<PathBuf>> {
        self.repairing(|| self.index.folders())
    }

    fn list(&self, filter: &Filter) -> Result<Vec<Listed>> {
        self.repairing(|| self.index.list(filter))
    }

    fn unreadable(&self) -> Result<Vec<Unreadable>> {
        self.repairing(|| self.index.unreadable())
    }

    fn id(&self) -> Result<String> {
        home_id(&self.folder.with_file_name(""))
    }

    fn replicas(&self) -> Option<&dyn Replicas> {
        None
    }
}

/// Tells a home from others. It is made when it is first needed.
pub(crate) fn home_id(home: &Path) -> Result<String> {
    let path = home.join("id");
    if !path.try_exists()? {
        let mut file = tempfile::NamedTempFile::new_in(home)?;
        write!(file, "{:016x}", fastrand::u64(..))?;
        file.as_file().sync_all()?;
        // Another process may be first.
        let _ = file.persist_noclobber(&path);
        File::open(home)?.sync_all()?;
    }
    Ok(fs::read_to_string(path)?.trim().into())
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
