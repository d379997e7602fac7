//! Taking a checkpoint. This file has the operations, and each of them is one `run`.
//!
//! `scanner` walks the workspace and decides for each path whether to include it. It works from the
//! `scope` of the request, the `cache` of the latest checkpoint, which is a tree of `node`s, and the `budget`
//! that the limits leave. It visits only the paths that the `watcher` has marked. `memory` keeps
//! the cache and the watcher between runs. `failure_times` is only for a catch-up after failed checkpoints.

mod budget;
mod cache;
mod failure_times;
mod memory;
mod node;
mod run;
mod scanner;
mod scope;
mod watcher;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use self::memory::Memory;
use self::node::Node;
use self::run::Run;
use self::scope::Scope;
use super::disk::content_hash::content_hash;
use super::disk::fsync;
use super::marks::Marks;
use super::storage::Id;
use super::storage::objects::Objects;
use super::storage::placeholders::{BACKFILLS, CONTENT_HASHES};
use super::storage::tree::{self, Entry};
use crate::api::{CatchUp, CaughtUp, Checkpoint, ForgetIgnored, ListUnrecorded, ObjectName};
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;
use crate::settings::Settings;

/// If more paths than this have changed, `unrecorded` lists none.
const MAX_UNRECORDED: usize = 1000;

pub(crate) fn checkpoint(jail: &Jail, request: Checkpoint) -> Result<ObjectName> {
    let tree = take(jail, Memory::shared(), &request).at("the checkpoint")?;
    if matches!(request, Checkpoint::Everything) {
        fsync::sync_tree(jail.tree).at("the new workspace")?;
    }
    Ok(tree)
}

fn take(jail: &Jail, memory: &Memory, request: &Checkpoint) -> io::Result<ObjectName> {
    let mut run = Run::begin(jail, memory)?;
    let mut scope = Scope::of(jail, &jail.settings.checkpoints, request)?;
    let root = run.scan(&mut scope)?;
    if let Some(root) = run.root().filter(|_| scope.includes_ignored) {
        hash_skipped_paths(jail, &Objects::open(&jail.settings.checkpoints)?, root)?;
    }
    run.finish();
    Ok(root.id.name())
}

pub(crate) fn prepare(jail: &Jail, (): ()) -> Result<()> {
    Run::begin(jail, Memory::shared()).and_then(|run| run.prepare(false)).at("the checkpoint")
}

/// Does most of the work of a new clone's first checkpoint, while git may still be finishing the clone.
pub(crate) fn prepare_clone(jail: &Jail) -> Result<()> {
    let mut run = Run::begin(jail, Memory::shared()).at("the checkpoint")?;
    // This syncs a few folders, which would have to wait for the large sync.
    run.join_pool();
    // The sync waits for the disk and the scan needs the processor, so they run in parallel.
    std::thread::scope(|threads| {
        let syncing = threads.spawn(|| fsync::sync_if_large(jail.tree));
        let prepared = run.prepare(true).at("the checkpoint");
        let synced = syncing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        synced.at("the new workspace").and(prepared)
    })
}

/// Records a content hash for every path that a clone's first checkpoint skipped.
fn hash_skipped_paths(jail: &Jail, objects: &Objects, root: &Node) -> io::Result<()> {
    let (known, mut found) = (CONTENT_HASHES.read(objects), Vec::new());
    let mut folders = vec![(PathBuf::new(), root)];
    while let Some((folder, node)) = folders.pop() {
        for child in &node.children {
            let path = || folder.join(OsStr::from_bytes(&child.name));
            if child.entry.is_folder() {
                folders.push((path(), child));
            } else if child.entry.is_skipped() && !known.contains_key(&child.entry.id) {
                found.extend(content_hash(jail, &path()).ok().map(|it| (child.entry.id, it)));
            }
        }
    }
    CONTENT_HASHES.add(objects, &found)
}

pub(crate) fn catch_up(jail: &Jail, request: CatchUp) -> Result<Option<CaughtUp>> {
    let take = || -> io::Result<_> {
        let mut run = Run::begin(jail, Memory::shared())?;
        let Some(latest) = run.root() else { return Ok(None) };
        let mut scope = Scope::catching_up(jail, latest, request);
        let tree = run.scan(&mut scope)?.id.name();
        run.finish();
        Ok(Some(CaughtUp { tree, disputed: scope.failure_times.unwrap_or_default().disputed }))
    };
    take().at("the checkpoint")
}

/// Returns true if a path that the latest checkpoint included is now left out.
pub(crate) fn forget_ignored(jail: &Jail, request: ForgetIgnored) -> Result<bool> {
    forget(jail, Memory::shared(), request).at("the checkpoint")
}

fn forget(jail: &Jail, memory: &Memory, request: ForgetIgnored) -> io::Result<bool> {
    let mut run = Run::begin(jail, memory)?;
    let Some(old_root) = run.root().map(|root| root.entry) else { return Ok(false) };
    let objects = Objects::open(&jail.settings.checkpoints)?;
    let named = Checkpoint::Paths(request.paths);
    let only = Scope::of(jail, &objects.folder, &named)?.only.unwrap_or_default();
    let earlier = request.earlier.as_deref().map(Id::parse).transpose()?;
    let (mut forgotten, mut placeholders) = (BTreeSet::new(), Vec::new());
    for path in only.iter().flat_map(|path| path.ancestors()) {
        let then = earlier.map(|root| tree::look_up(&objects, root, path)).transpose()?.flatten();
        if then.is_none_or(Entry::is_placeholder) {
            forgotten.insert(path.to_owned());
            placeholders.extend(then.filter(|it| it.is_ignored()).map(|it| it.id));
        }
    }
    BACKFILLS.remove(&objects, &placeholders)?;
    let root = run.scan(&mut Scope::forgetting(only, forgotten))?;
    run.finish();
    Ok(root != old_root)
}

/// The paths that have changed since the latest checkpoint. It writes nothing, so it works on a
/// full disk. `None` if there is no checkpoint, or the paths cannot all be listed.
pub(super) fn unrecorded(jail: &Jail, request: ListUnrecorded) -> Result<Option<Vec<String>>> {
    let list = || -> io::Result<_> {
        let run = Run::begin(jail, Memory::shared())?;
        if request.since.is_some() && request.since != run.root().map(|it| it.entry.id.name()) {
            return Ok(None);
        }
        let Some([recorded, now]) = run.dry_run(request.after)? else {
            return Ok(None);
        };
        let mut paths = Vec::new();
        recorded.differences(&now, Path::new(""), &mut paths);
        let paths = Some(paths).filter(|paths| paths.len() <= MAX_UNRECORDED);
        Ok(paths.and_then(|it| {
            it.into_iter().map(|it| it.into_os_string().into_string().ok()).collect()
        }))
    };
    list().at("the checkpoints")
}

/// Makes the next whole checkpoint look at every path.
pub(super) fn distrust_watcher(jail: &Jail) -> io::Result<()> {
    let (memory, repository) = (Memory::shared(), &jail.settings.checkpoints);
    let _lock = run::lock(repository)?;
    if let Some(mut state) = memory.take(repository) {
        state.watcher.marks = Marks::All;
        memory.put(repository, state);
    }
    Ok(())
}

/// Stops watching a workspace, and frees its tree.
pub(crate) fn release(settings: &Settings) {
    Memory::shared().take(&settings.checkpoints);
}

#[cfg(test)]
mod tests;
