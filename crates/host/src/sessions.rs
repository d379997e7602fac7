//! Finding sessions by id or name. They are loaded on first use and dropped when idle.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use wharfd_store::{Filter, Header, SessionId};
use wharfd_workspace::Workspace;

use crate::error::nearest;
use crate::session::Session;
use crate::{Code, Error, Host, Principal, Result, turn};

/// Idle sessions are dropped from memory when this many more have been loaded.
const KEPT: usize = 512;
/// How many of the latest sessions a misspelt name is compared with.
const NAMES_COMPARED: usize = 500;

#[derive(Default)]
pub(crate) struct Sessions {
    loaded: Mutex<Loaded>,
    /// Held while a log is opened, so that no log ever has two writers.
    opening: Mutex<()>,
    /// Held while a session is made with an idempotency key.
    pub keyed: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Loaded {
    by_id: HashMap<SessionId, Arc<Session>>,
    /// By owner and name.
    by_name: HashMap<(String, String), SessionId>,
    /// How many were in use when the idle ones were last dropped.
    in_use: usize,
}

impl Sessions {
    fn get(&self, id: &SessionId) -> Option<Arc<Session>> {
        self.loaded.lock().by_id.get(id).cloned()
    }

    /// Returns how many there then are.
    fn insert(&self, session: Arc<Session>) -> usize {
        let Loaded { by_id, by_name, in_use } = &mut *self.loaded.lock();
        if by_id.len() >= *in_use + KEPT {
            by_id.retain(|_, session| Arc::strong_count(session) > 1);
            by_name.retain(|_, id| by_id.contains_key(id));
            *in_use = by_id.len();
        }
        by_name.insert(name_key(&session), session.header.session_id.clone());
        by_id.insert(session.header.session_id.clone(), session);
        by_id.len()
    }

    pub fn forget(&self, session: &Session) {
        let mut loaded = self.loaded.lock();
        loaded.by_id.remove(&session.header.session_id);
        loaded.by_name.remove(&name_key(session));
    }
}

fn name_key(session: &Session) -> (String, String) {
    (session.header.owner.clone(), session.header.name.to_string())
}

/// Finishes a restore that a crash cut short, ahead of any other change to the files.
fn resume_restore(host: &Arc<Host>, session: &Arc<Session>) {
    if session.summary().restoring.is_some()
        && let Ok(chain) = session.chain.clone().try_lock_owned()
    {
        let (task_host, session) = (host.clone(), session.clone());
        host.work
            .spawn(async move { crate::tools::finish_restore(&task_host, &session, &chain).await });
    }
}

impl Host {
    /// The session with this id, own name or `owner/name`. One that the principal may not read is as
    /// good as missing.
    pub(crate) async fn session(
        self: &Arc<Self>,
        principal: &Principal,
        wanted: &str,
    ) -> Result<Arc<Session>> {
        let wanted = wanted.trim();
        let key = || (principal.name().to_owned(), wanted.to_owned());
        let known = SessionId::parse(wanted)
            .or_else(|| self.sessions.loaded.lock().by_name.get(&key()).cloned());
        let id = match known {
            Some(id) => Some(id),
            None => {
                let (owner, name) = key();
                let found = self.with_store(move |store| {
                    match (store.by_name(&owner, &name)?, name.split_once('/')) {
                        (None, Some((owner, name))) => store.by_name(owner, name),
                        (own, _) => Ok(own),
                    }
                });
                found.await?
            }
        };
        if let Some(id) = id {
            match self.load(id).await {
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
                Arc::new(Session::new(log, workspace, host.config.mirror_log))
            };
            resume_restore(&host, &session);
            turn::resume(&host, &session);
            host.metrics.sessions_loaded.set(host.sessions.insert(session.clone()) as i64);
            Ok(session)
        })
        .await
    }

    pub(crate) fn workspace(&self, header: &Header, env: Vec<String>) -> Workspace {
        let (id, limits) = (&header.session_id, &self.config.limits);
        let (root, managed) = (self.home.workspace(id, &header.workspace), self.home.managed(id));
        let is_part_of_clone = root != managed && root.starts_with(&managed);
        let git = managed.join(".git");
        Workspace {
            root,
            session_id: id.to_string(),
            run_folder: self.home.run_folder(id),
            checkpoints: self.home.checkpoints(id),
            borrowed: self.home.borrowed(id),
            agent_home: self.home.agent_home(id),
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
            },
            starting: Arc::default(),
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
