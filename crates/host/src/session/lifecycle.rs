//! Creating and deleting a session, with the folders that Wharf manages for it.
//!
//! The log is created last and deleted first, so a session that is listed has everything that it needs.
//! Meanwhile a marker tells the next host to remove the folders if it finds no log.

use std::fs;
use std::io;
use std::sync::Arc;

use wharfd_config::Home;
use wharfd_protocol::{Code, Error, Result, SessionId, SessionName};
use wharfd_store::{Header, Reader, Secrets};
use wharfd_workspace::{Workspace, remove_tree, trim_pool};

use super::{Session, Sessions};
use crate::tasks::blocking;

/// A session that has no log yet.
pub(crate) struct Creation {
    pub header: Header,
    /// The entries that a fork begins with.
    pub entries: Option<Reader>,
    sessions: Arc<Sessions>,
    /// Whether the caller chose the name. If not, a name that is taken is replaced.
    is_named: bool,
    secrets: Secrets,
}

impl Creation {
    pub async fn new(
        sessions: &Arc<Sessions>,
        mut header: Header,
        name: Option<SessionName>,
        env: Vec<String>,
    ) -> Result<Self> {
        // The store checks the name again. Checking it now avoids making a clone only to discard it.
        if let Some(name) = &name {
            let (owner, wanted) = (header.owner.clone(), name.clone());
            let found = sessions.storage.run(move |store| store.by_name(&owner, wanted.as_str()));
            if found.await?.is_some() {
                return Err(name_taken(name));
            }
        }
        let is_named = name.is_some();
        header.name = name.unwrap_or_else(|| SessionName::generate(0));
        let secrets = Secrets { env, ..Secrets::default() };
        Ok(Self { header, entries: None, sessions: sessions.clone(), is_named, secrets })
    }

    /// The workspace that the header describes at this moment.
    pub fn workspace(&self) -> Arc<Workspace> {
        self.sessions.locations.workspace(&self.header, self.secrets.env.clone())
    }

    /// Makes the managed folder, after the marker.
    pub async fn make_folder(&self) -> Result<Arc<Workspace>> {
        let (home, id) = (self.sessions.locations.home().clone(), self.header.session_id.clone());
        let make = move || {
            mark_unfinished(&home, &id)?;
            fs::create_dir_all(home.managed(&id))?;
            fs::File::open(home.managed(&id).with_file_name(""))?.sync_all()
        };
        blocking(move || Ok(make().map_err(wharfd_store::Error::from)?)).await?;
        Ok(self.workspace())
    }

    /// Creates the log if the workspace was `prepared`, and otherwise leaves nothing behind. The value in
    /// `prepared`, such as a quota's lock, is kept until the log exists.
    pub async fn finish(mut self, prepared: Result<impl Send + 'static>) -> Result<Arc<Session>> {
        let (sessions, id) = (self.sessions.clone(), self.header.session_id.clone());
        let (workspace, location) = (self.workspace(), sessions.locations.of(&self.header, false));
        let (written, has_log) = blocking(move || {
            Ok(match prepared.map(|_guard| self.write_log()) {
                Ok(Ok(())) => (Ok(()), true),
                // A write that seemed to fail may have been committed.
                Ok(Err(error)) => {
                    (Err(error), self.sessions.storage.store().has(&self.header.session_id))
                }
                Err(error) => (Err(error), false),
            })
        })
        .await?;
        if !has_log {
            location.discard(&workspace).await;
        }
        let (home, created) = (sessions.locations.home().clone(), id.clone());
        blocking(move || {
            let _ = clean_up(&home, &created, has_log);
            written
        })
        .await?;
        sessions.list_version.advance();
        let session = sessions.load(id).await?;
        session.update_mirror().await;
        sessions.begin_first_checkpoint(&session);
        Ok(session)
    }

    fn write_log(&mut self) -> Result<()> {
        let store = self.sessions.storage.store();
        for attempt in 1.. {
            match store.create(&self.header, &self.secrets, self.entries.as_mut()) {
                Ok(()) => break,
                Err(wharfd_store::Error::NameTaken) if self.is_named => {
                    return Err(name_taken(&self.header.name));
                }
                Err(wharfd_store::Error::NameTaken) => {
                    self.header.name = SessionName::generate(attempt)
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl Sessions {
    /// Removes what an earlier host left of the sessions that it was creating or deleting. Call it before
    /// any session is created. The files are removed in the background, because there may be many.
    pub fn clear_unfinished(&self) {
        let home = self.locations.home().clone();
        let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
        let marked =
            entries(home.unfinished()).filter_map(|it| SessionId::parse(it.file_name().to_str()?));
        let marked = Vec::from_iter(marked.map(|id| (self.storage.store().has(&id), id)));
        let trash = Vec::from_iter(entries(home.trash()).map(|it| it.path()));
        tokio::task::spawn_blocking(move || {
            marked.iter().for_each(|(has_log, id)| _ = clean_up(&home, id, *has_log));
            trash.iter().for_each(|path| _ = remove_tree(path));
            entries(home.pools()).for_each(|pool| _ = trim_pool(&pool.path()));
        });
    }

    pub async fn delete(self: &Arc<Self>, session: &Arc<Session>) -> Result<()> {
        session.workspace.remove().await?;
        let (registry, deleted) = (self.clone(), session.clone());
        let delete = session.change(move |transaction| {
            // This ends the store's transaction, but this host's lock on the log is still held.
            drop(transaction);
            let (home, id) = (registry.locations.home(), deleted.id());
            // On a full disk there may be no room for the marker, and then the folders must go first.
            let removed = mark_unfinished(home, id).or_else(|_| remove_folders(home, id));
            removed.map_err(wharfd_store::Error::from)?;
            registry.storage.store().delete(id)?;
            registry.forget(&deleted);
            if let Err(error) = clean_up(home, id, false) {
                tracing::warn!(session_id = %id, %error, "a deleted session's files stay until the next start");
            }
            // A pool that is in use now is trimmed with the next session on it, or at the next start.
            let _ = deleted.workspace.settings().pool.as_deref().map(trim_pool);
            Ok(())
        });
        delete.await
    }
}

fn name_taken(name: &SessionName) -> Error {
    Code::NameTaken.because(format!(
        "A session is already named {:?}. Pass that as session_id to use it, or choose another name.",
        name.as_str()
    ))
}

fn mark_unfinished(home: &Home, id: &SessionId) -> io::Result<()> {
    fs::create_dir_all(home.unfinished())?;
    fs::write(home.unfinished().join(id.as_str()), "")
}

/// Removes a session's marker, after its folders if it has no log.
fn clean_up(home: &Home, id: &SessionId, has_log: bool) -> io::Result<()> {
    if !has_log {
        remove_folders(home, id)?;
    }
    let _if_there_is_one = fs::remove_file(home.unfinished().join(id.as_str()));
    Ok(())
}

fn remove_folders(home: &Home, id: &SessionId) -> io::Result<()> {
    home.folders_of(id).iter().try_for_each(|folder| remove_tree(folder))
}
