//! Keeping a value in memory for each session that is in use, and dropping it when the session is idle.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// A value counts as this much larger than its owner says.
const OVERHEAD_BYTES: usize = 4096;

static AFTER_FREEING: OnceLock<fn()> = OnceLock::new();

/// Sets what runs after an idle session's memory has been freed. An allocator returns memory to the system
/// only while the process is at work, unless it is told to.
pub fn after_freeing_memory(collect: fn()) {
    AFTER_FREEING.get_or_init(|| collect);
}

/// A value is named by its session's repository. A thread drops the values, and ends when none is left.
pub(super) struct IdleCache<T>(Arc<Shared<T>>);

struct Shared<T> {
    /// Above this total, the values that expire first are dropped early, all but one.
    max_bytes: usize,
    kept: Mutex<Kept<T>>,
    /// Signalled when the first value may have to be dropped sooner than the thread expects.
    is_due: Condvar,
}

struct Kept<T> {
    by_expiry: BTreeMap<(Instant, PathBuf), (T, usize)>,
    expiries: HashMap<PathBuf, Instant>,
    bytes: usize,
    /// When the thread wakes next. `None` if there is no thread.
    alarm: Option<Instant>,
}

impl<T: Send + 'static> IdleCache<T> {
    pub fn new(max_bytes: usize) -> Self {
        let kept =
            Kept { by_expiry: BTreeMap::new(), expiries: HashMap::new(), bytes: 0, alarm: None };
        Self(Arc::new(Shared { max_bytes, kept: Mutex::new(kept), is_due: Condvar::new() }))
    }

    pub fn take(&self, repository: &Path) -> Option<T> {
        self.0.kept.lock().remove(repository)
    }

    pub fn put(&self, repository: &Path, value: T, bytes: usize, seconds: u32) {
        if seconds == 0 {
            return;
        }
        let (expiry, bytes) =
            (Instant::now() + Duration::from_secs(seconds.into()), bytes + OVERHEAD_BYTES);
        let mut kept = self.0.kept.lock();
        kept.remove(repository);
        kept.bytes += bytes;
        kept.expiries.insert(repository.into(), expiry);
        kept.by_expiry.insert((expiry, repository.into()), (value, bytes));
        match kept.alarm {
            Some(alarm) if alarm <= expiry && kept.bytes <= self.0.max_bytes => {}
            Some(_) => _ = self.0.is_due.notify_one(),
            None => {
                let (thread, shared) =
                    (std::thread::Builder::new().name("idle-cache".into()), self.0.clone());
                kept.alarm = thread.spawn(move || shared.drop_when_due()).is_ok().then_some(expiry);
            }
        }
    }
}

impl<T> Shared<T> {
    fn drop_when_due(&self) {
        let mut kept = self.kept.lock();
        while let Some((expiry, repository)) = kept.by_expiry.keys().next().cloned() {
            if expiry <= Instant::now() || (kept.bytes > self.max_bytes && kept.by_expiry.len() > 1)
            {
                let value = kept.remove(&repository);
                MutexGuard::unlocked(&mut kept, || {
                    drop(value);
                    AFTER_FREEING.get().into_iter().for_each(|collect| collect());
                });
            } else {
                kept.alarm = Some(expiry);
                self.is_due.wait_until(&mut kept, expiry);
            }
        }
        (kept.alarm, kept.expiries) = (None, HashMap::new());
    }
}

impl<T> Kept<T> {
    fn remove(&mut self, repository: &Path) -> Option<T> {
        let (repository, expiry) = self.expiries.remove_entry(repository)?;
        let (value, bytes) = self.by_expiry.remove(&(expiry, repository))?;
        self.bytes -= bytes;
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{RecvTimeoutError, channel};

    use super::*;

    #[test]
    fn a_value_is_dropped_when_its_time_is_up_or_its_room_is_needed() {
        for (seconds, bytes) in [(1, 0), (3000, 1 << 20)] {
            let (cache, (value, dropped)) = (IdleCache::new(1 << 20), channel::<()>());
            cache.put("later".as_ref(), None, 0, 3600);
            cache.put("sooner".as_ref(), Some(value), bytes, seconds);
            assert_eq!(
                dropped.recv_timeout(Duration::from_secs(30)),
                Err(RecvTimeoutError::Disconnected)
            );
            assert!(
                cache.take("sooner".as_ref()).is_none() && cache.take("later".as_ref()).is_some()
            );
        }
    }
}
