//! The state of one scan, and its start and end.
//!
//! `folder` lists a folder and builds its tree. `entry` decides what to record for each name in it,
//! and `placeholders` makes the entries for the paths that are left out.

mod entry;
mod folder;
mod placeholders;

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::SystemTime;

use rustix::fs::Stat;

use self::placeholders::Placeholders;
use super::budget::Budget;
use super::cache::Record;
use super::memory::State;
use super::node::{Node, Update};
use super::scope::Scope;
use super::watcher::Watcher;
use crate::checkpoint::disk::fsync;
use crate::checkpoint::marks::Marks;
use crate::checkpoint::storage::Id;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::placeholders::BACKFILLS;
use crate::checkpoint::storage::tree::Entry;
use crate::fs::ignores::Ignores;
use crate::fs::jail::Jail;
use crate::fs::tracked::Tracked;

struct Scanner<'a> {
    jail: &'a Jail<'a>,
    objects: &'a mut Objects,
    scope: &'a mut Scope,
    watcher: &'a mut Watcher,
    ignores: Ignores<'a>,
    tracked: Tracked<'a>,
    budget: Budget<'a>,
    placeholders: Placeholders<'a>,
    /// How the tree differs from the last one. `None` if there was none.
    updates: Option<Vec<Update>>,
    /// The placeholders of the last checkpoint whose content this scan has stored.
    backfills: Vec<(Id, Entry)>,
    /// The files whose new content a program has written, and may not have synced.
    unsynced: Vec<PathBuf>,
    started: SystemTime,
}

/// A path that the scan has reached.
struct Visit<'a> {
    parent: BorrowedFd<'a>,
    name: &'a OsStr,
    stat: Stat,
    is_ignored: bool,
}

impl Visit<'_> {
    fn node(&self, entry: Entry, stat_hash: u64) -> Node {
        Node::new(self.name.as_bytes(), (entry, stat_hash, self.is_ignored))
    }
}

/// Scans the marked paths against the root in `state`, which it takes, and stores their objects durably.
/// Returns the new root and how it differs, for the cache.
pub(super) fn scan(
    jail: &Jail,
    objects: &mut Objects,
    scope: &mut Scope,
    marks: &Marks,
    State { cache, watcher, loose_size, .. }: &mut State,
) -> io::Result<(Node, Record)> {
    let old = cache.root.take();
    let included = old.as_ref().map_or(0, |root| root.included as usize);
    let stored = *loose_size + objects.packed_size();
    let mut scanner = Scanner {
        jail,
        objects,
        scope,
        ignores: Ignores::new(jail),
        tracked: Tracked::with(jail, watcher.indexes.clone()),
        watcher,
        budget: Budget::new(jail.settings.limits, included, stored, &cache.by_file),
        placeholders: Placeholders::new(jail),
        updates: old.is_some().then(Vec::new),
        backfills: Vec::new(),
        unsynced: Vec::new(),
        started: SystemTime::now(),
    };
    scanner.watcher.note_outer_rules(scanner.ignores.outer_hash);
    let (parent, stat) = (jail.dir.as_fd(), rustix::fs::fstat(&jail.dir)?);
    let top = Visit { parent, name: ".".as_ref(), stat, is_ignored: false };
    let root = scanner.folder(&top, &mut PathBuf::new(), old, marks)?;
    // A cancelled scan may have incomplete stat hashes for its folders.
    if jail.abandoned.is_cancelled() {
        return Err(io::ErrorKind::Interrupted.into());
    }

    let Scanner { objects, scope, budget, updates, backfills, unsynced, .. } = scanner;
    // A new clone is synced as a whole.
    if jail.settings.is_clone && !scope.includes_ignored && !objects.is_dry_run {
        fsync::sync_paths(jail.root, &unsynced)?;
    }
    objects.sync()?;
    if !objects.is_dry_run && !cache.is_provisional {
        BACKFILLS.add(objects, &backfills)?;
    }
    let (updates, by_file) = (updates.unwrap_or_default(), budget.finish(objects));
    let record =
        Record { root: root.entry, updates, is_provisional: scope.is_provisional, by_file };
    Ok((root, record))
}
