//! Which paths may differ from the latest checkpoint.
//!
//! A scan of only these paths gives the same tree as a scan of all. The kernel reports most of them. The
//! rest depend on files that are not watched, such as git's index, or are paths for which the kernel cannot
//! vouch, and which each scan therefore marks again.

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, Stat};

use super::node::Node;
use crate::checkpoint::marks::Marks;
use crate::fs::ignores::{excludes_hash, outer_hash};
use crate::fs::jail::Jail;
use crate::fs::tracked::Indexes;
use crate::os::linux::{Report, Watches, open_without_links};

pub(super) struct Watcher {
    /// `None` if nothing is watched, so that all paths stay marked.
    watches: Option<Watches>,
    pub marks: Marks,
    /// Files that were too new for their stat hashes to be trusted. The next scan reads them again, so
    /// that a scan of all paths never has many to read.
    pub unsettled: Vec<PathBuf>,
    pub indexes: Indexes,
    /// The hashes of the ignore rules that are outside the watched folders: those from above the
    /// workspace, and those of each repository in it.
    outer_rules: Option<u64>,
    excludes: HashMap<PathBuf, u64>,
    /// The inodes of the included files that have several names, in this scan and in the last one.
    linked: HashSet<u64>,
    linked_before: HashSet<u64>,
}

impl Watcher {
    pub fn new(watches: Option<Watches>) -> Self {
        let (unsettled, indexes, excludes, linked, linked_before) = Default::default();
        Self {
            watches,
            marks: Marks::All,
            unsettled,
            indexes,
            outer_rules: None,
            excludes,
            linked,
            linked_before,
        }
    }

    /// Marks what has changed since the last call. `root` forgets the stat hashes of the reported files,
    /// because a write through a mapping may leave a file's times as they were.
    pub fn collect(&mut self, jail: &Jail, mut root: Option<&mut Node>) {
        let Report { changed, touched_folders, is_incomplete } =
            self.watches.as_ref().map(Watches::take_report).unwrap_or_default();
        if is_incomplete || self.outer_rules.is_some_and(|known| known != outer_hash(jail)) {
            self.marks = Marks::All;
        }
        for path in &changed {
            if let Some(node) = root.as_mut().and_then(|root| root.find_mut(path)) {
                node.stat_hash = 0;
            }
            let has_rules = path.ends_with(".gitignore") || path.ends_with(".git");
            self.marks.add(path.parent().filter(|_| has_rules).unwrap_or(path));
        }
        self.unsettled.drain(..).for_each(|path| self.marks.add(&path));
        touched_folders.iter().for_each(|path| self.marks.add_folder_alone(path));
        let is_outdated =
            |folder: &PathBuf, known: &mut u64| excludes_hash(jail, folder) != Some(*known);
        self.excludes.extract_if(is_outdated).for_each(|(folder, _)| self.marks.add(&folder));
        for path in self.indexes.refresh(jail) {
            path.strip_prefix(jail.root).into_iter().for_each(|path| self.marks.add(path));
        }
    }

    /// Takes the marks, for a scan that will leave none of those paths behind.
    pub fn begin_whole_scan(&mut self) -> Marks {
        self.linked_before = std::mem::take(&mut self.linked);
        let Some(watches) = &self.watches else { return Marks::All };
        if self.marks == Marks::All {
            watches.expire_all();
        }
        std::mem::take(&mut self.marks)
    }

    /// Call this after a scan of all paths.
    pub fn remove_unused_watches(&self) {
        self.watches.iter().for_each(Watches::remove_unrenewed);
    }

    /// Call this before listing the folder, so that no change falls between the two.
    pub fn watch_folder(&mut self, folder: BorrowedFd, path: &Path) {
        if self.watches.as_ref().is_some_and(|watches| !watches.add(folder, path, false)) {
            self.marks.add(path);
        }
    }

    /// Watches a folder whose metadata is part of the placeholder at `owner`. Returns its metadata from after
    /// the watch began.
    pub fn watch_left_out(&mut self, jail: &Jail, path: &Path, owner: &Path) -> Option<Stat> {
        let watches = self.watches.as_ref()?;
        let folder =
            open_without_links(&jail.root.join(path), OFlags::DIRECTORY | OFlags::PATH).ok();
        if !folder.as_ref().is_some_and(|folder| watches.add(folder.as_fd(), owner, true)) {
            self.marks.add(owner);
        }
        rustix::fs::fstat(folder?).ok()
    }

    pub fn note_outer_rules(&mut self, hash: u64) {
        // A scan of some paths may have read newer rules than those by which the others were judged.
        if self.outer_rules.replace(hash).is_some_and(|known| known != hash) {
            self.marks = Marks::All;
        }
    }

    pub fn note_excludes(&mut self, folder: &Path, hash: u64) {
        self.excludes.entry(folder.into()).or_insert(hash);
    }

    /// A write is reported only under the name that it used, so every name of such a file stays marked.
    pub fn note_linked(&mut self, path: &Path, stat: &Stat) {
        self.marks.add(path);
        self.linked.insert(stat.st_ino);
    }

    /// Whether the scan met a file that has gained a second name. Only a scan of all can find the first.
    pub fn has_found_new_links(&self) -> bool {
        !self.linked.is_subset(&self.linked_before)
    }
}
