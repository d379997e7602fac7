//! The state of one scan, and its start and end.
//!
//! `folder` lists a folder and builds its tree. `entry` decides what to record for each name in it,
//! and `watch` makes the placeholders for the paths that are left out.

mod entry;
mod folder;
mod watch;

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rustix::fs::Stat;

use self::watch::Watcher;
use super::budget::{Budget, BytesUsed};
use super::cache::{Cache, Node};
use super::scope::Scope;
use crate::api::ObjectName;
use crate::checkpoint::disk::fsync;
use crate::checkpoint::storage::Id;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::placeholders::BACKFILLS;
use crate::checkpoint::storage::tree::Entry;
use crate::fs::ignores::Ignores;
use crate::fs::jail::Jail;
use crate::fs::tracked::Tracked;

pub(super) struct Scanner<'a> {
    jail: &'a Jail<'a>,
    pub objects: Objects,
    pub scope: Scope,
    ignores: Ignores<'a>,
    tracked: Tracked<'a>,
    budget: Budget,
    /// The placeholders of the last checkpoint whose content this scan has stored.
    backfills: Vec<(Id, Entry)>,
    /// The files whose new content a program has written, and may not have synced.
    pub unsynced: Vec<PathBuf>,
    watcher: Watcher<'a>,
    /// When the scan started, since the Unix epoch.
    started: Duration,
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
        let name = self.name.as_bytes().into();
        Node { name, entry, stat_hash, is_ignored: self.is_ignored, children: Vec::new() }
    }
}

impl<'a> Scanner<'a> {
    /// Scans the workspace against `old`, the root of the last checkpoint. Returns the new root,
    /// which is not durable until `store`.
    pub fn run(
        jail: &'a Jail,
        objects: Objects,
        mut scope: Scope,
        old: Option<Node>,
        used: BytesUsed,
    ) -> io::Result<(Self, Node)> {
        let only = scope.only.take().filter(|_| old.is_some());
        let included = old.as_ref().map_or(0, Node::count_included);
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut scan = Scanner {
            jail,
            objects,
            scope,
            ignores: Ignores::new(jail),
            tracked: Tracked::new(jail),
            budget: Budget::new(jail.settings.limits, included, used),
            backfills: Vec::new(),
            unsynced: Vec::new(),
            watcher: Watcher::new(jail, started),
            started,
        };
        let (parent, stat) = (jail.dir.as_fd(), rustix::fs::fstat(&jail.dir)?);
        let top = Visit { parent, name: ".".as_ref(), stat, is_ignored: false };
        let only = only.as_ref().map(|paths| paths.iter().map(PathBuf::as_path).collect());
        let root = scan.folder(&top, &mut PathBuf::new(), old, only)?;
        // A cancelled scan may have incomplete stat hashes for its folders.
        if jail.abandoned.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        Ok((scan, root))
    }

    pub fn store(mut self, cache: Cache, root: &Node) -> io::Result<ObjectName> {
        if self.jail.settings.is_clone {
            fsync::sync_paths(self.jail.root, &self.unsynced)?;
        }
        self.objects.sync()?;
        BACKFILLS.add(&self.objects, &self.backfills)?;
        cache.write(root, &self.budget.finish(&self.objects))?;
        Ok(root.entry.id.name())
    }
}
