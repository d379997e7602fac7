//! A separate async lock for each key, so that work on one key never waits for another's.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use tokio::sync::{Mutex, OwnedMutexGuard};

pub(crate) type KeyGuard = OwnedMutexGuard<()>;

/// A key's lock exists only while someone holds it or waits for it.
pub(crate) struct KeyedLocks<K>(parking_lot::Mutex<HashMap<K, Weak<Mutex<()>>>>);

impl<K> Default for KeyedLocks<K> {
    fn default() -> Self {
        Self(parking_lot::Mutex::default())
    }
}

impl<K: Eq + Hash> KeyedLocks<K> {
    pub async fn lock(&self, key: K) -> KeyGuard {
        self.mutex_of(key).lock_owned().await
    }

    fn mutex_of(&self, key: K) -> Arc<Mutex<()>> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let known = locks.entry(key).or_default();
        let mutex = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&mutex);
        mutex
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_held_key_blocks_only_that_key_and_is_forgotten_once_free() {
        let locks = KeyedLocks::default();
        let held = locks.lock("a").now_or_never().unwrap();
        assert!(locks.lock("a").now_or_never().is_none());
        assert!(locks.lock("b").now_or_never().is_some());
        drop(held);
        assert!(locks.lock("a").now_or_never().is_some());
        assert_eq!(locks.0.lock().len(), 1);
    }
}
