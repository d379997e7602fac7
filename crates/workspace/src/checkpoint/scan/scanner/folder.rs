//! Scanning a folder: choosing the names to visit, and building the folder's tree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Dir, Mode, OFlags};

use super::{Scanner, Visit};
use crate::checkpoint::marks::Marks;
use crate::checkpoint::scan::node::{Fields, Node};
use crate::checkpoint::storage::Kind;
use crate::checkpoint::storage::tree::{self, Entry, UNLISTED};

/// An ignored folder is *crowded* if it has more than this many entries that are not included. They
/// then share one placeholder.
const MAX_LISTED: usize = 64;

impl Scanner<'_> {
    /// Scans a folder. The children that are not marked are copied from `old`.
    pub(super) fn folder(
        &mut self,
        visit: &Visit,
        path: &mut PathBuf,
        old: Option<Node>,
        marks: &Marks,
    ) -> io::Result<Node> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = rustix::fs::openat(visit.parent, visit.name, flags, Mode::empty())?;
        let mut listing = Dir::new(opened)?;
        let (old_id, mut old) = match old.filter(|old| old.entry.is_folder()) {
            Some(old) => (Some(old.entry.id), old.children),
            None => (None, Vec::new()),
        };
        let old_unlisted = old.iter().position(|it| it.name == UNLISTED).map(|at| old.remove(at));
        let is_listed = *marks == Marks::All;
        let (mut names, is_crowded) = match marks {
            Marks::Only(marked) => (marked.keys().cloned().collect(), old_unlisted.is_some()),
            Marks::All => {
                self.watcher.watch_folder(listing.fd()?, path);
                self.list(&mut listing, visit, path, &old)?
            }
        };
        let is_partial = !is_listed || is_crowded;
        let may_have = |wanted: &[u8]| is_partial || names.iter().any(|name| name == wanted);
        let (may_have_rules, may_have_git) = (may_have(b".gitignore"), may_have(b".git"));
        // Some names come from git's index, which may contain any bytes.
        names.retain(|name| !name.is_empty() && name != UNLISTED && !name.contains(&0));
        names.retain(|name| name != b"." && name != b".." && !name.eq_ignore_ascii_case(b".git"));
        if is_listed && self.scope.failure_times.is_some() {
            // Visit deleted paths too, because they may have been deleted after the failure.
            names.extend(old.iter().map(|it| it.name.clone()));
        }
        names.sort_unstable();
        names.dedup();

        let mut unlisted = old_unlisted.clone().filter(|_| !is_listed);
        if is_listed && is_crowded {
            let stat = rustix::fs::fstat(listing.fd()?)?;
            let entry = self.placeholders.unlisted(self.watcher, path, &stat, &names);
            unlisted = Some(Node::new(UNLISTED, (entry, 0, visit.is_ignored)));
        }
        let mut is_same = self.note(path, UNLISTED, old_unlisted.map(|it| it.fields()), &unlisted);
        let mut children = Vec::with_capacity(names.len().max(old.len()));
        let mut old = old.into_iter().peekable();
        if let Some(hash) = self.ignores.enter(path, |name| may_have_rules || name == ".git") {
            self.watcher.note_excludes(path, hash);
        }
        if may_have_git {
            self.tracked.enter(path);
        }
        // Both lists are sorted, so one pass pairs each name with its old node. It ends with no name.
        for name in names.iter().map(Some).chain([None]) {
            while let Some(passed) = old.next_if(|old| name.is_none_or(|name| old.name < *name)) {
                match is_listed {
                    true => is_same &= self.note(path, &passed.name, Some(passed.fields()), &None),
                    false => children.push(passed),
                }
            }
            let Some(name) = name else { break };
            let before = old.next_if(|old| old.name == *name);
            let fields_before = before.as_ref().map(Node::fields);
            let before = before.filter(|old| old.entry != Entry::ABSENT);
            let (below, os_name) =
                (marks.below(name).unwrap_or(&Marks::All), OsStr::from_bytes(name));
            path.push(os_name);
            let node = self.entry(listing.fd()?, os_name, path, before, below, visit.is_ignored);
            path.pop();
            let absent = || Node::new(name, (Entry::ABSENT, 0, visit.is_ignored));
            let node = node?.or_else(|| is_crowded.then(absent));
            is_same &= self.note(path, name, fields_before, &node);
            children.extend(node);
        }
        self.ignores.leave();
        if may_have_git {
            self.tracked.leave();
        }
        if let Some(unlisted) = unlisted {
            children.insert(children.partition_point(|it| it.name < unlisted.name), unlisted);
        }

        let id = match old_id.filter(|_| is_same) {
            Some(id) => id,
            None => self
                .objects
                .put(Kind::Tree, tree::encode(children.iter().map(|it| (&*it.name, it.entry))))?,
        };
        Ok(visit.node(Entry::new(visit.stat.st_mode, id), 0).with_children(children))
    }

    /// Notes a difference for the cache. Returns whether the folder's tree has the same entry as before.
    fn note(
        &mut self,
        folder: &Path,
        name: &[u8],
        old: Option<Fields>,
        new: &Option<Node>,
    ) -> bool {
        let new = new.as_ref().map(Node::fields);
        if let Some(updates) = self.updates.as_mut().filter(|_| old != new) {
            updates.push((folder.join(OsStr::from_bytes(name)).into_os_string().into_vec(), new));
        }
        old.map(|it| it.0) == new.map(|it| it.0)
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
