//! Scanning a folder: choosing the names to visit, and building the folder's tree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Dir, Mode, OFlags};

use super::{Scanner, Visit};
use crate::checkpoint::scan::cache::Node;
use crate::checkpoint::storage::Kind;
use crate::checkpoint::storage::tree::{self, Entry, UNLISTED};

/// An ignored folder is *crowded* if it has more than this many entries that are not included. They
/// then share one placeholder.
const MAX_LISTED: usize = 64;

impl Scanner<'_> {
    /// Scans a folder. If `only` is set, just those paths are visited, which are relative to the
    /// folder. The other children are copied from `old`.
    pub(super) fn folder(
        &mut self,
        visit: &Visit,
        path: &mut PathBuf,
        old: Option<Node>,
        only: Option<Vec<&Path>>,
    ) -> io::Result<Node> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = rustix::fs::openat(visit.parent, visit.name, flags, Mode::empty())?;
        let mut listing = Dir::new(opened)?;
        let (old_id, mut old) = match old.filter(|old| old.entry.is_folder()) {
            Some(old) => (Some(old.entry.id), old.children),
            None => (None, Vec::new()),
        };
        let old_unlisted = old.iter().position(|it| it.name == UNLISTED).map(|at| old.remove(at));
        let (mut names, is_crowded) = match &only {
            Some(paths) => {
                let names = paths.iter().filter_map(|it| Some(it.iter().next()?.as_bytes().into()));
                (names.collect(), old_unlisted.is_some())
            }
            None => self.list(&mut listing, visit, path, &old)?,
        };
        let is_partial = only.is_some() || is_crowded;
        let may_have = |wanted: &[u8]| is_partial || names.iter().any(|name| name == wanted);
        let (may_have_rules, may_have_git) = (may_have(b".gitignore"), may_have(b".git"));
        // Some names come from git's index, which may contain any bytes.
        names.retain(|name| !name.is_empty() && name != UNLISTED && !name.contains(&0));
        names.retain(|name| name != b"." && name != b".." && !name.eq_ignore_ascii_case(b".git"));
        if only.is_none() && self.scope.failure_times.is_some() {
            // Visit deleted paths too, because they may have been deleted after the failure.
            names.extend(old.iter().map(|it| it.name.clone()));
        }
        names.sort_unstable();
        names.dedup();

        let old_unlisted_entry = old_unlisted.as_ref().map(|it| it.entry);
        let unlisted = match only {
            Some(_) => old_unlisted,
            None => is_crowded.then(|| {
                let entry = self.watcher.unlisted(path, &visit.stat, &names);
                Node { name: UNLISTED.into(), ..visit.node(entry, 0) }
            }),
        };
        let mut is_same = unlisted.as_ref().map(|it| it.entry) == old_unlisted_entry;
        let (mut old, mut children) = (old.into_iter().peekable(), Vec::with_capacity(names.len()));
        self.ignores.enter(path, may_have_rules);
        if may_have_git {
            self.tracked.enter(path);
        }
        // Both lists are sorted, so one pass pairs each name with its old node.
        for name in names {
            while let Some(passed) = old.next_if(|old| old.name < name) {
                is_same &= only.is_some();
                children.extend(only.is_some().then_some(passed));
            }
            let (before, name) = (old.next_if(|old| old.name == name), OsStr::from_bytes(&name));
            let below =
                only.as_ref().map(|paths| paths.iter().filter_map(|it| it.strip_prefix(name).ok()));
            let below = below.map(Vec::from_iter).filter(|paths| !paths.contains(&Path::new("")));
            let entry_before = before.as_ref().map(|old| old.entry);
            let before = before.filter(|old| old.entry != Entry::ABSENT);
            path.push(name);
            let node = self.entry(listing.fd()?, name, path, before, below, visit.is_ignored);
            path.pop();
            let absent = || Node { name: name.as_bytes().into(), ..visit.node(Entry::ABSENT, 0) };
            let node = node?.or_else(|| is_crowded.then(absent));
            is_same &= node.as_ref().map(|node| node.entry) == entry_before;
            children.extend(node);
        }
        self.ignores.leave();
        if may_have_git {
            self.tracked.leave();
        }
        is_same &= only.is_some() || old.peek().is_none();
        children.extend(old.filter(|_| only.is_some()));
        if let Some(unlisted) = unlisted {
            children.insert(children.partition_point(|it| it.name < unlisted.name), unlisted);
        }

        let id = match old_id.filter(|_| is_same) {
            Some(id) => id,
            None => self
                .objects
                .put(Kind::Tree, tree::encode(children.iter().map(|it| (&*it.name, it.entry))))?,
        };
        Ok(Node { children, ..visit.node(Entry::new(visit.stat.st_mode, id), 0) })
    }

    /// The names to visit in a folder, and whether the folder is crowded.
    fn list(
        &self,
        listing: &mut Dir,
        visit: &Visit,
        path: &Path,
        old: &[Node],
    ) -> io::Result<(Vec<Vec<u8>>, bool)> {
        let listed = listing.map(|it| Ok(Vec::from(it?.file_name().to_bytes())));
        if !visit.is_ignored || self.scope.includes_ignored {
            return Ok((listed.collect::<io::Result<_>>()?, false));
        }
        let included = old.iter().filter(|it| !it.entry.is_ignored()).map(|it| it.name.clone());
        let mut wanted: BTreeSet<_> = included
            .chain(self.tracked.names_in(path))
            .chain(self.scope.written_in(path))
            .collect();
        let (mut names, mut unlisted) = (Vec::new(), 0);
        for name in listed {
            let name = name?;
            unlisted += usize::from(!wanted.contains(&name));
            if unlisted > MAX_LISTED {
                // A name that already has its own placeholder keeps it, or it would look deleted.
                wanted.extend(old.iter().map(|it| it.name.clone()));
                return Ok((Vec::from_iter(wanted), true));
            }
            names.push(name);
        }
        Ok((names, false))
    }
}
