//! One use of a workspace's state: bringing it up to date, choosing the paths to scan, and keeping it.

use std::io;
use std::path::Path;

use super::cache::Cache;
use super::memory::{Basis, Memory, State};
use super::node::Node;
use super::scanner::scan;
use super::scope::Scope;
use super::watcher::Watcher;
use crate::api::CatchUp;
use crate::checkpoint::marks::Marks;
use crate::checkpoint::storage::lock::Lock;
use crate::checkpoint::storage::objects::{Objects, create_if_missing, loose_size};
use crate::checkpoint::storage::sharing::Pool;
use crate::checkpoint::storage::tidy::tidy;
use crate::checkpoint::storage::tree::Entry;
use crate::fs::jail::Jail;

/// If it is dropped before `finish`, the next run starts again from the cache's file.
pub(super) struct Run<'a> {
    jail: &'a Jail<'a>,
    memory: &'a Memory,
    state: State,
    pool: Option<Pool>,
    /// True if the repository may have too many packs, or what a crash left.
    may_be_untidy: bool,
    _lock: Lock,
}

/// Keeps runs on one repository apart. A scan whose caller has gone may still be ending.
pub(super) fn lock(repository: &Path) -> io::Result<Lock> {
    let _in_use = create_if_missing(repository)?;
    Lock::exclusive(&repository.join("objects"))
}

impl<'a> Run<'a> {
    pub fn begin(jail: &'a Jail, memory: &'a Memory) -> io::Result<Self> {
        let (settings, repository) = (jail.settings, &jail.settings.checkpoints);
        let (_lock, folder) = (lock(repository)?, rustix::fs::fstat(&jail.dir)?);
        let (limits, hidden) = (settings.limits, settings.hidden.clone());
        let basis = Basis { folder: (folder.st_dev, folder.st_ino), limits, hidden };
        let kept = memory.take(repository).filter(|state| state.basis == basis);
        let may_be_untidy = kept.is_none();
        let mut state = kept.unwrap_or_else(|| {
            let inotify = (limits.watch_seconds > 0).then(&memory.inotify).flatten();
            let watcher = Watcher::new(inotify.map(|it| it.subscribe()));
            State { cache: Cache::default(), watcher, loose_size: loose_size(repository), basis }
        });
        let State { cache, watcher, .. } = &mut state;
        cache.refresh(repository, &mut watcher.marks);
        watcher.collect(jail, cache.root.as_mut());
        Ok(Self { jail, memory, state, pool: None, may_be_untidy, _lock })
    }

    /// The latest checkpoint, if there is one.
    pub fn root(&self) -> Option<&Node> {
        self.state.cache.root.as_ref().filter(|_| !self.state.cache.is_provisional)
    }

    pub fn prepare(mut self, includes_ignored: bool) -> io::Result<()> {
        if self.root().is_none() {
            self.scan_first(&mut Scope::provisional(includes_ignored))?;
        }
        self.finish();
        Ok(())
    }

    /// Takes a checkpoint, and returns its root.
    pub fn scan(&mut self, scope: &mut Scope) -> io::Result<Entry> {
        let Some(root) = self.root().map(|root| root.entry) else { return self.scan_first(scope) };
        let watcher = &mut self.state.watcher;
        if let Some(only) = &scope.only {
            // A whole checkpoint may record these paths in another way, so they stay marked.
            only.iter().for_each(|path| watcher.marks.add(path));
            return self.scan_marked(&Marks::from_iter(only), scope);
        }
        if scope.includes_ignored || scope.failure_times.is_some() {
            watcher.marks = Marks::All;
        }
        if watcher.marks.is_empty() { Ok(root) } else { self.scan_whole(scope) }
    }

    /// A first checkpoint is of the whole workspace, whatever paths it names.
    fn scan_first(&mut self, scope: &mut Scope) -> io::Result<Entry> {
        scope
            .only
            .take()
            .into_iter()
            .flatten()
            .for_each(|path| self.state.watcher.marks.add(&path));
        self.join_pool();
        let root = self.scan_whole(scope)?;
        let _ = self.pool.take().map(|pool| pool.contribute(&self.jail.settings.checkpoints));
        Ok(root)
    }

    /// Only a session that has stored nothing yet joins. Sharing only saves space, so it may fail.
    pub fn join_pool(&mut self) {
        let settings = self.jail.settings;
        if self.pool.is_none() && self.state.cache.root.is_none() {
            self.pool =
                settings.pool.as_ref().and_then(|it| Pool::join(it, &settings.checkpoints).ok());
        }
    }

    fn scan_whole(&mut self, scope: &mut Scope) -> io::Result<Entry> {
        let marks = self.state.watcher.begin_whole_scan();
        let root = self.scan_marked(&marks, scope)?;
        let watcher = &mut self.state.watcher;
        if marks == Marks::All {
            watcher.remove_unused_watches();
        } else if watcher.has_found_new_links() {
            watcher.marks = Marks::All;
            return self.scan_whole(scope);
        }
        // A catch-up keeps the old entries of disputed paths.
        if scope.failure_times.is_some() {
            watcher.marks = Marks::All;
        }
        Ok(root)
    }

    fn scan_marked(&mut self, marks: &Marks, scope: &mut Scope) -> io::Result<Entry> {
        let mut objects = Objects::open(&self.jail.settings.checkpoints)?;
        let (root, record) = scan(self.jail, &mut objects, scope, marks, &mut self.state)?;
        self.may_be_untidy |= objects.added() > 0;
        let entry = root.entry;
        self.state.cache.write(&objects.folder, root, record).map(|()| entry)
    }

    /// The latest checkpoint, or what a catch-up would make of it, and then what a scan of all paths
    /// would. Nothing is stored.
    pub fn dry_run(mut self, catch_up: Option<CatchUp>) -> io::Result<Option<[Node; 2]>> {
        let Some(mut recorded) = self.root().cloned() else { return Ok(None) };
        let mut objects = Objects::open(&self.jail.settings.checkpoints)?.dry_run();
        self.state.watcher = Watcher::new(None);
        if let Some(request) = catch_up {
            let mut scope = Scope::catching_up(self.jail, &recorded, request);
            let marks = scope.only.as_ref().map_or(Marks::All, Marks::from_iter);
            recorded = scan(self.jail, &mut objects, &mut scope, &marks, &mut self.state)?.0;
            self.state.cache.root = Some(recorded.clone());
        }
        let (now, _) =
            scan(self.jail, &mut objects, &mut Scope::default(), &Marks::All, &mut self.state)?;
        Ok(Some([recorded, now]))
    }

    pub fn finish(self) {
        let repository = &self.jail.settings.checkpoints;
        if self.may_be_untidy {
            // The checkpoint is stored even if this fails, as on a full disk. A later one tries again.
            let _ = tidy(repository);
        }
        self.memory.put(repository, self.state);
    }
}
