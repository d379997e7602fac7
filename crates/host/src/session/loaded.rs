//! The sessions that are in memory. Idle ones are evicted as others are loaded.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use wharfd_protocol::SessionId;

use super::Session;

/// Idle sessions are evicted each time this many more have been loaded.
const EVICT_EVERY: usize = 512;

pub(crate) struct Loaded {
    maps: Mutex<Maps>,
    /// The metric that reports how many there are.
    count: Gauge,
}

#[derive(Default)]
struct Maps {
    by_id: HashMap<SessionId, Arc<Session>>,
    /// The key is the owner and the name.
    by_name: HashMap<(String, String), SessionId>,
    /// How many sessions were left after the last eviction.
    left_by_eviction: usize,
}

impl Loaded {
    pub(super) fn new(count: Gauge) -> Self {
        Self { maps: Mutex::default(), count }
    }

    pub fn get(&self, id: &SessionId) -> Option<Arc<Session>> {
        self.maps.lock().by_id.get(id).cloned()
    }

    pub(super) fn named(&self, owner: &str, name: &str) -> Option<SessionId> {
        self.maps.lock().by_name.get(&(owner.into(), name.into())).cloned()
    }

    /// The session, if a call or a turn is using it.
    pub fn in_use(&self, id: &SessionId) -> Option<Arc<Session>> {
        self.maps.lock().by_id.get(id).filter(|session| is_in_use(session)).cloned()
    }

    pub fn all_in_use(&self) -> Vec<Arc<Session>> {
        self.matching(is_in_use)
    }

    pub(super) fn matching(&self, wanted: impl Fn(&Arc<Session>) -> bool) -> Vec<Arc<Session>> {
        self.maps.lock().by_id.values().filter(|session| wanted(session)).cloned().collect()
    }

    pub(super) fn insert(&self, session: Arc<Session>) {
        let Maps { by_id, by_name, left_by_eviction } = &mut *self.maps.lock();
        if by_id.len() >= *left_by_eviction + EVICT_EVERY {
            by_id.retain(|_, session| is_in_use(session));
            by_name.retain(|_, id| by_id.contains_key(id));
            *left_by_eviction = by_id.len();
        }
        by_name.insert(name_key(&session), session.id().clone());
        by_id.insert(session.id().clone(), session);
        self.count.set(by_id.len() as i64);
    }

    pub(super) fn remove(&self, session: &Session) {
        let mut maps = self.maps.lock();
        maps.by_id.remove(session.id());
        maps.by_name.remove(&name_key(session));
        self.count.set(maps.by_id.len() as i64);
    }
}

/// Whether anything besides the map has a reference to the session.
fn is_in_use(session: &Arc<Session>) -> bool {
    Arc::strong_count(session) > 1
}

fn name_key(session: &Session) -> (String, String) {
    (session.header.owner.clone(), session.header.name.to_string())
}
