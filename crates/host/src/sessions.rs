//! Finding a session by id or name, and loading it on first use.

mod loaded;

use std::path::Path;
use std::sync::Arc;

use wharfd_store::{Filter, Header, SessionId};
use wharfd_workspace::{POD_FOLDER, Workspace};

pub(crate) use self::loaded::Sessions;
use crate::error::nearest;
use crate::resumption::resume;
use crate::session::Session;
use crate::{Code, Error, Host, Principal, Result};

/// How many of the latest sessions a misspelt name is compared with.
const NAMES_COMPARED: usize = 500;

impl Host {
    /// The session, with all that any replica has acknowledged.
    pub(crate) async fn current(self: &Arc<Self>, id: SessionId) -> Result<Arc<Session>> {
        match self.sessions.get(&id) {
            Some(session) if self.store.replicas().is_some() => {
                self.refresh(&session).await.map(|()| session)
            }
            Some(session) => Ok(session),
            None => self.load(id).await,
        }
    }

    pub(crate) async fn refresh(&self, session: &Arc<Session>) -> Result<()> {
        session.refresh().await.inspect_err(|error| {
            if error.code == Code::SessionNotFound {
                self.forget(session);
            }
        })
    }

    /// Tells all who wait on a session that it has been deleted.
    pub(crate) fn forget(&self, session: &Session) {
        self.metrics.sessions_loaded.set(self.sessions.forget(session) as i64);
        self.recent.take(session);
        session.state.send_modify(|state| state.deleted = true);
    }

    /// The session with this id, own name or `owner/name`. One that the principal may not read is as
    /// good as missing.
    pub(crate) async fn session(
        self: &Arc<Self>,
        principal: &Principal,
        wanted: &str,
    ) -> Result<Arc<Session>> {
        let wanted = wanted.trim();
        // Another replica may have given the name to a new session.
        let is_alone = self.store.replicas().is_none();
        let remembered = || self.sessions.named(principal.name(), wanted).filter(|_| is_alone);
        let id = match SessionId::parse(wanted).or_else(remembered) {
            Some(id) => Some(id),
            None => {
                let (owner, name) = (principal.name().to_owned(), wanted.to_owned());
                self.with_store(move |store| store.resolve_name(&owner, &name)).await?
            }
        };
        if let Some(id) = id {
            match self.current(id).await {
                Ok(session) if principal.reach_into(&session).is_some() => return Ok(session),
                Err(error) if error.code != Code::SessionNotFound => return Err(error),
                _ => {}
            }
        }
        Err(self.no_such_session(principal, wanted).await?)
    }

    /// Brings a session into memory, and resumes its turn if it had one running.
    pub(crate) async fn load(self: &Arc<Self>, id: SessionId) -> Result<Arc<Session>> {
        if let Some(session) = self.sessions.get(&id) {
            return Ok(session);
        }
        let host = self.clone();
        self.with_store(move |store| {
            let _opening = host.sessions.opening.lock();
            if let Some(session) = host.sessions.get(&id) {
                return Ok(session);
            }
            let session = {
                let log = store.log(&id)?;
                let workspace = host.workspace(log.header(), store.secrets(&id)?.env);
                Arc::new(Session::new(
                    log,
                    workspace,
                    host.config.mirror_log,
                    store.replicas().is_some(),
                    host.stopping.clone(),
                ))
            };
            resume(&host, &session);
            host.metrics.sessions_loaded.set(host.sessions.insert(session.clone()) as i64);
            Ok(session)
        })
        .await
    }

    pub(crate) fn workspace(&self, header: &Header, env: Vec<String>) -> Arc<Workspace> {
        let (id, limits) = (&header.session_id, &self.config.limits);
        let (root, managed) =
            (workspace_root(&self.home, id, &header.workspace), self.home.managed(id));
        let is_part_of_clone = root != managed && root.starts_with(&managed);
        let git = managed.join(".git");
        let relay = self.relay(header);
        let folder = |local, name: String| {
            if relay.is_some() { Path::new(POD_FOLDER).join(name) } else { local }
        };
        let settings = wharfd_workspace::Settings {
            root,
            session_id: id.to_string(),
            run_folder: folder(self.home.run_folder(id), format!("run/{id}")),
            checkpoints: folder(self.home.checkpoints(id), "checkpoints".into()),
            borrowed: folder(self.home.borrowed(id), "borrowed".into()),
            agent_home: folder(self.home.agent_home(id), "agent".into()),
            readable: Vec::new(),
            env,
            repository: if is_part_of_clone {
                Some((managed, git))
            } else {
                header.repository.clone()
            },
            granted_env: self.config.grants.env.clone(),
            limits: wharfd_workspace::Limits {
                result_bytes: limits.result_bytes,
                scrollback_bytes: limits.scrollback_bytes as u64,
                terminals: limits.terminals.get(),
                checkpoint_file_bytes: limits.checkpoint_file_bytes,
                checkpoint_files: limits.checkpoint_files,
                checkpoint_bytes: limits.checkpoint_bytes,
                lock_seconds: self.config.kube.lock_seconds.get(),
            },
            is_clone: header.workspace.base().is_some(),
        };
        match relay {
            Some((pod, linger)) => Workspace::in_pod(settings, pod, linger),
            None => Workspace::local(settings),
        }
    }

    async fn no_such_session(
        self: &Arc<Self>,
        principal: &Principal,
        wanted: &str,
    ) -> Result<Error> {
        let filter =
            Filter { include_closed: true, ..Filter::new(principal.sees(), NAMES_COMPARED) };
        let latest = self.with_store(move |store| store.list(&filter)).await?;
        let latest = latest.iter().map(|it| {
            if it.owner == principal.name() {
                it.name.to_string()
            } else {
                format!("{}/{}", it.owner, it.name)
            }
        });
        let latest: Vec<_> = latest.collect();
        let mut names = nearest(wanted, latest.iter().map(String::as_str));
        names.truncate(5);
        let advice = match names.join(", ") {
            names if names.is_empty() => "There are none yet: session_new opens one.".into(),
            names => format!(
                "The nearest names: {names}. session_list shows all; session_new opens one."
            ),
        };
        Ok(Code::SessionNotFound.because(format!("There is no session {wanted:?}. {advice}")))
    }
}

/// The root folder of a session's workspace.
pub(crate) fn workspace_root(
    home: &crate::Home,
    id: &SessionId,
    place: &wharfd_store::Place,
) -> std::path::PathBuf {
    use wharfd_store::Place;
    match place {
        Place::Folder { path } => path.clone(),
        Place::Scratch => home.managed(id),
        Place::Pod { .. } => Path::new(POD_FOLDER).join("workspace"),
        Place::Clone { subfolder, .. } => {
            home.managed(id).components().chain(subfolder.components()).collect()
        }
    }
}
