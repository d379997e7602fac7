//! Taking a checkpoint. This file has the operations, and each of them runs one scan.
//!
//! `scanner` walks the workspace and decides for each path whether to include it. It works from the
//! `scope` of the request, the `cache` of the latest checkpoint, and the `budget` that the limits
//! leave. `failure_times` is only for a catch-up after failed checkpoints.

mod budget;
mod cache;
mod failure_times;
mod scanner;
mod scope;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use self::cache::{Cache, Node};
use self::scanner::Scanner;
use self::scope::Scope;
use super::disk::content_hash::content_hash;
use super::disk::fsync;
use super::storage::Id;
use super::storage::objects::Objects;
use super::storage::placeholders::{BACKFILLS, CONTENT_HASHES};
use super::storage::tidy::tidy;
use super::storage::tree::{self, Entry};
use crate::api::{CatchUp, CaughtUp, Checkpoint, ForgetIgnored, ObjectName};
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;

/// If more paths than this have changed, `unrecorded` lists none.
const MAX_UNRECORDED: usize = 1000;

pub(crate) fn checkpoint(jail: &Jail, request: Checkpoint) -> Result<ObjectName> {
    let take = || take(jail, &request).at("the checkpoint");
    if !matches!(request, Checkpoint::Everything) {
        return take();
    }
    // The sync waits for the disk and the scan needs the processor, so they run in parallel.
    std::thread::scope(|threads| {
        let syncing = threads.spawn(|| fsync::sync_tree(jail.tree));
        let tree = take();
        let synced = syncing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        synced.at("the new workspace").and(tree)
    })
}

fn take(jail: &Jail, request: &Checkpoint) -> io::Result<ObjectName> {
    let objects = Objects::open(&jail.settings.checkpoints)?;
    let scope = Scope::of(jail, &objects.folder, request)?;
    let cache = Cache::open(&objects);
    let (old, used) = cache.read(&objects);
    let (mut scan, root) = Scanner::run(jail, objects, scope, old, used)?;
    if matches!(request, Checkpoint::Everything) {
        // `checkpoint` syncs the whole clone.
        scan.unsynced.clear();
        hash_skipped_paths(jail, &scan.objects, &root)?;
    }
    let tree = scan.store(cache, &root)?;
    // The checkpoint is stored even if this fails, as on a full disk. The next one tries again.
    let _ = tidy(&jail.settings.checkpoints);
    Ok(tree)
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
        let objects = Objects::open(&jail.settings.checkpoints)?;
        let cache = Cache::open(&objects);
        let (old @ Some(_), used) = cache.read(&objects) else { return Ok(None) };
        let scope = Scope::catching_up(jail, request);
        let (mut scan, root) = Scanner::run(jail, objects, scope, old, used)?;
        let disputed = scan.scope.failure_times.take().unwrap_or_default().disputed;
        Ok(Some(CaughtUp { tree: scan.store(cache, &root)?, disputed }))
    };
    take().at("the checkpoint")
}

/// Returns true if a path that the latest checkpoint included is now left out.
pub(crate) fn forget_ignored(jail: &Jail, request: ForgetIgnored) -> Result<bool> {
    forget(jail, request).at("the checkpoint")
}

fn forget(jail: &Jail, ForgetIgnored { paths, earlier }: ForgetIgnored) -> io::Result<bool> {
    let objects = Objects::open(&jail.settings.checkpoints)?;
    let only =
        Scope::of(jail, &objects.folder, &Checkpoint::Paths(paths))?.only.unwrap_or_default();
    let cache = Cache::open(&objects);
    let (Some(old), used) = cache.read(&objects) else { return Ok(false) };
    let earlier = earlier.as_deref().map(Id::parse).transpose()?;
    let (mut forgotten, mut placeholders) = (BTreeSet::new(), Vec::new());
    for path in only.iter().flat_map(|path| path.ancestors()) {
        let then = earlier.map(|root| tree::look_up(&objects, root, path)).transpose()?.flatten();
        if then.is_none_or(Entry::is_placeholder) {
            forgotten.insert(path.to_owned());
            placeholders.extend(then.filter(|it| it.is_ignored()).map(|it| it.id));
        }
    }
    BACKFILLS.remove(&objects, &placeholders)?;
    let (old_root, scope) = (old.entry, Scope::forgetting(only, forgotten));
    let (scan, root) = Scanner::run(jail, objects, scope, Some(old), used)?;
    scan.store(cache, &root)?;
    Ok(root.entry != old_root)
}

/// The paths that have changed since the latest checkpoint. It writes nothing, so it works on a
/// full disk. `None` if there is no checkpoint, or the paths cannot all be listed.
pub(super) fn unrecorded(jail: &Jail) -> Result<Option<Vec<String>>> {
    list_unrecorded(jail).at("the checkpoints")
}

fn list_unrecorded(jail: &Jail) -> io::Result<Option<Vec<String>>> {
    let objects = Objects::open(&jail.settings.checkpoints)?.dry_run();
    let cache = Cache::open(&objects);
    let (Some(recorded), _) = cache.read(&objects) else { return Ok(None) };
    let (old, used) = cache.read(&objects);
    let (_, now) = Scanner::run(jail, objects, Scope::default(), old, used)?;
    let mut paths = Vec::new();
    recorded.differences(&now, Path::new(""), &mut paths);
    if paths.len() > MAX_UNRECORDED {
        return Ok(None);
    }
    Ok(paths.into_iter().map(|path| path.into_os_string().into_string().ok()).collect())
}

#[cfg(test)]
mod tests;
