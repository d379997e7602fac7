//! What scans keep in memory for the workspaces that are in use.
//!
//! A scan takes its workspace's state out, and puts it back only if it succeeds. So the state never
//! disagrees with the disk.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::cache::Cache;
use super::watcher::Watcher;
use crate::checkpoint::idle_cache::IdleCache;
use crate::hidden::Hidden;
use crate::os::linux::Inotify;
use crate::settings::Limits;

const MAX_BYTES: usize = 512 << 20;
/// About what a path takes in the tree and in git's index.
const BYTES_PER_PATH: usize = 170;

pub(super) struct State {
    pub cache: Cache,
    pub watcher: Watcher,
    /// The size of the repository's loose objects.
    pub loose_size: u64,
    pub basis: Basis,
}

/// The state is valid only while these stay the same.
#[derive(PartialEq)]
pub(super) struct Basis {
    /// The device and inode of the workspace's folder.
    pub folder: (u64, u64),
    pub limits: Limits,
    pub hidden: Hidden,
}

pub(super) struct Memory {
    pub inotify: Box<dyn Fn() -> Option<Arc<Inotify>> + Send + Sync>,
    states: IdleCache<State>,
}

impl Memory {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Memory> = LazyLock::new(|| Memory::new(Inotify::shared));
        &SHARED
    }

    pub fn new(inotify: impl Fn() -> Option<Arc<Inotify>> + Send + Sync + 'static) -> Self {
        Self { inotify: Box::new(inotify), states: IdleCache::new(MAX_BYTES) }
    }

    pub fn take(&self, repository: &Path) -> Option<State> {
        self.states.take(repository)
    }

    pub fn put(&self, repository: &Path, state: State) {
        let paths = state.cache.root.as_ref().map_or(0, |root| root.included as usize);
        let seconds = state.basis.limits.watch_seconds;
        self.states.put(repository, state, paths * BYTES_PER_PATH, seconds);
    }
}
