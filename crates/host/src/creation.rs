//! Making a session and removing one, with the folders that Wharf manages for it.
//!
//! The log is made last and removed last, so a session that is listed has all that it needs.

use std::fs;
use std::io;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_store::{Header, Reader, Secrets, SessionId, SessionName};
use wharfd_workspace::{End, Workspace, remove_tree};

use crate::quotas::Quota;
use crate::session::Session;
use crate::{Call, Code, Error, Home, Host, Result};

pub(crate) struct Creation {
    call: Call,
    pub header: Header,
    /// The entries that a fork begins with.
    pub entries: Option<Reader>,
    named: bool,
    secrets: Secrets,
}

impl Creation {
    pub async fn new(
        call: &Call,
        mut header: Header,
        name: Option<SessionName>,
        env: Vec<String>,
    ) -> Result<Self> {
        // Both are asked again when the log is made. This spares a clone that would be thrown away.
        call.admit(&header, Quota::OpenSessions).await?;
        if let Some(name) = name.clone() {
            let (owner, wanted) = (header.owner.clone(), name.clone());
            if call
                .host
                .with_store(move |store| store.by_name(&owner, wanted.as_str()))
                .await?
                .is_some()
            {
                return Err(name_taken(&name));
            }
        }
        let named = name.is_some();
        header.name = name.unwrap_or_else(|| SessionName::generate(0));
        Ok(Self {
            call: call.clone(),
            header,
            entries: None,
            named,
            secrets: Secrets { env, ..Secrets::default() },
        })
    }

    pub fn workspace(&self) -> Arc<Workspace> {
        self.call.host.workspace(&self.header, self.secrets.env.clone())
    }

    /// Makes the managed folder, with a note by which it is found if the host dies before the log
    /// is made.
    pub async fn begin(&self) -> Result<Arc<Workspace>> {
        let (home, id) = (self.call.host.home.clone(), self.header.session_id.clone());
        let made = tokio::task::spawn_blocking(move || {
            fs::create_dir_all(home.unfinished())?;
            fs::write(home.unfinished().join(id.as_str()), "")?;
            fs::create_dir_all(home.managed(&id))?;
            fs::File::open(home.managed(&id).with_file_name(""))?.sync_all()
        });
        made.await.map_err(Error::bug)?.map_err(wharfd_store::Error::from)?;
        Ok(self.workspace())
    }

    /// Lets `prepare` fill the workspace, then makes the log. After a failure nothing is left.
    pub async fn complete(
        mut self,
        prepare: impl AsyncFnOnce(&mut Self) -> Result<()>,
    ) -> Result<Arc<Session>> {
        let prepared = match prepare(&mut self).await {
            Ok(()) => self.call.admit(&self.header, Quota::OpenSessions).await,
            Err(error) => Err(error),
        };
        let (host, id, workspace) =
            (self.call.host.clone(), self.header.session_id.clone(), self.workspace());
        let in_pod = self.header.workspace.template().is_some();
        let written = tokio::task::spawn_blocking(move || {
            // A write that seemed to fail may not have.
            match prepared {
                Ok(_seat) => self
                    .write_log()
                    .map_err(|error| (error, self.call.host.store.has(&self.header.session_id))),
                Err(error) => Err((error, false)),
            }
        });
        let written = written.await.map_err(Error::bug)?;
        let has_log = !matches!(written, Err((_, false)));
        if !has_log {
            let _ = match in_pod {
                true => workspace.remove().await,
                false => workspace.call(End::All, &CancellationToken::new()).await,
            };
        }
        let (home, made) = (host.home.clone(), id.clone());
        tokio::task::spawn_blocking(move || settle(&home, &made, has_log))
            .await
            .map_err(Error::bug)?;
        written.map_err(|(error, _)| error)?;
        let session = host.load(id).await?;
        session.mirror().await;
        Ok(session)
    }

    fn write_log(&mut self) -> Result<()> {
        for attempt in 1.. {
            match self.call.host.store.create(&self.header, &self.secrets, self.entries.as_mut()) {
                Ok(()) => break,
                Err(wharfd_store::Error::NameTaken) if self.named => {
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

fn name_taken(name: &SessionName) -> Error {
    Code::NameTaken.because(format!(
        "A session is already named {:?}. Pass that as session_id to use it, or choose another name.",
        name.as_str()
    ))
}

fn settle(home: &Home, id: &SessionId, has_log: bool) {
    if has_log || remove_folders(home, id).is_ok() {
        let _ = fs::remove_file(home.unfinished().join(id.as_str()));
    }
}

fn remove_folders(home: &Home, id: &SessionId) -> io::Result<()> {
    [
        home.managed(id),
        home.checkpoints(id),
        home.borrowed(id),
        home.agent_home(id),
        home.run_folder(id),
    ]
    .iter()
    .try_for_each(|it| remove_tree(it))
}

impl Host {
    /// Removes the folders of the sessions that an earlier host never finished making.
    pub(crate) fn clear_unfinished(&self) {
        for note in fs::read_dir(self.home.unfinished()).into_iter().flatten().flatten() {
            if let Some(id) = note.file_name().to_str().and_then(SessionId::parse) {
                settle(&self.home, &id, self.store.has(&id));
            }
        }
    }

    /// Until the log has gone the session is listed, and a delete that failed can be repeated.
    pub(crate) fn delete(&self, session: &Session) -> Result<()> {
        remove_folders(&self.home, &session.header.session_id)
            .map_err(wharfd_store::Error::from)?;
        self.store.delete(&session.header.session_id)?;
        self.forget(session);
        Ok(())
    }
}
