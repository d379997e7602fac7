//! The sessions that are in memory. Idle ones are dropped as others come.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use wharfd_store::SessionId;

use crate::session::Session;

/// Idle sessions are dropped from memory when this many more have been loaded.
const KEPT: usize = 512;

#[derive(Default)]
pub(crate) struct Sessions {
    loaded: Mutex<Loaded>,
    /// Held while a log is opened, so that no log ever has two writers.
    pub opening: Mutex<()>,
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
    pub fn get(&self, id: &SessionId) -> Option<Arc<Session>> {
        self.loaded.lock().by_id.get(id).cloned()
    }

    pub fn named(&self, owner: &str, name: &str) -> Option<SessionId> {
        self.loaded.lock().by_name.get(&(owner.into(), name.into())).cloned()
    }

    /// The session, if a call or a turn has it.
    pub fn in_use(&self, id: &SessionId) -> Option<Arc<Session>> {
        self.loaded.lock().by_id.get(id).filter(|session| Arc::strong_count(session) > 1).cloned()
    }

    pub fn all_in_use(&self) -> Vec<Arc<Session>> {
        self.matching(|session| Arc::strong_count(session) > 1)
    }

    pub fn matching(&self, wanted: impl Fn(&Arc<Session>) -> bool) -> Vec<Arc<Session>> {
        self.loaded.lock().by_id.values().filter(|session| wanted(session)).cloned().collect()
    }

    /// Returns how many there then are.
    pub fn insert(&self, session: Arc<Session>) -> usize {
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

    /// Returns how many there then are.
    pub fn forget(&self, session: &Session) -> usize {
        let mut loaded = self.loaded.lock();
        loaded.by_id.remove(&session.header.session_id);
        loaded.by_name.remove(&name_key(session));
        loaded.by_id.len()
    }
}

fn name_key(session: &Session) -> (String, String) {
    (session.header.owner.clone(), session.header.name.to_string())
}
