//! The latest checkpoint as a tree in memory, and the changes that a scan makes to it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::checkpoint::marks::Marks;
use crate::checkpoint::storage::tree::Entry;

/// One path of a checkpoint. It is stored by position, so the order of the fields must not change.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Node {
    pub name: Vec<u8>,
    pub entry: Entry,
    /// The file's stat hash when it was read, or 0 if the next scan must read it again.
    pub stat_hash: u64,
    /// Whether an ignore rule covers the path. It is still included, unless `entry` is a
    /// placeholder.
    pub is_ignored: bool,
    /// Sorted by name.
    pub children: Vec<Node>,
    /// How many files, links and folders below this node are included.
    #[serde(skip)]
    pub included: u32,
}

impl Node {
    pub fn new(name: &[u8], (entry, stat_hash, is_ignored): Fields) -> Self {
        Self { name: name.into(), entry, stat_hash, is_ignored, children: Vec::new(), included: 0 }
    }

    pub fn with_children(self, children: Vec<Self>) -> Self {
        Self { included: count_included(&children), children, ..self }
    }

    pub fn fields(&self) -> Fields {
        (self.entry, self.stat_hash, self.is_ignored)
    }

    /// Sets `included` throughout, after the tree has been read or updated.
    pub fn recount(&mut self) {
        self.children.iter_mut().for_each(Self::recount);
        self.included = count_included(&self.children);
    }

    pub fn find(&self, path: &Path) -> Option<&Self> {
        path.iter()
            .try_fold(self, |node, name| node.children.get(node.position(name.as_bytes()).ok()?))
    }

    pub fn find_mut(&mut self, path: &Path) -> Option<&mut Self> {
        path.iter().try_fold(self, |node, name| {
            let at = node.position(name.as_bytes()).ok()?;
            Some(&mut node.children[at])
        })
    }

    fn position(&self, name: &[u8]) -> Result<usize, usize> {
        self.children.binary_search_by(|child| child.name.as_slice().cmp(name))
    }

    /// Repeats what a scan did, and marks the paths. A scan lists a folder after its contents.
    pub fn apply(&mut self, updates: Vec<Update>, marks: &mut Marks) {
        for (path, fields) in updates.into_iter().rev() {
            let path = Path::new(OsStr::from_bytes(&path));
            let name = path.file_name().unwrap_or_default().as_bytes();
            let parent = path.parent().and_then(|parent| self.find_mut(parent));
            let Some(parent) = parent.filter(|it| it.entry.is_folder()) else { continue };
            let (position, new) = (parent.position(name), fields.map(|it| Self::new(name, it)));
            match (position, new) {
                (Ok(at), Some(new))
                    if new.entry.is_folder() && parent.children[at].entry.is_folder() =>
                {
                    let children = std::mem::take(&mut parent.children[at].children);
                    parent.children[at] = Self { children, ..new };
                    continue;
                }
                (Ok(at), Some(new)) => parent.children[at] = new,
                (Err(at), Some(new)) => parent.children.insert(at, new),
                (Ok(at), None) => drop(parent.children.remove(at)),
                (Err(_), None) => {}
            }
            marks.add(path);
        }
    }

    /// Adds the paths at which two versions of a folder differ. A new or deleted folder is listed
    /// without its contents.
    pub fn differences(&self, newer: &Self, folder: &Path, found: &mut Vec<PathBuf>) {
        let mut names = BTreeMap::<_, [Option<&Self>; 2]>::new();
        for (side, node) in [self, newer].into_iter().enumerate() {
            for child in &node.children {
                names.entry(&child.name).or_default()[side] = Some(child);
            }
        }
        for (name, sides) in names {
            let path = || folder.join(OsStr::from_bytes(name));
            match sides {
                [Some(old), Some(new)] if old.entry == new.entry => {}
                [Some(old), Some(new)]
                    if old.entry.is_folder() && old.entry.mode == new.entry.mode =>
                {
                    old.differences(new, &path(), found);
                }
                // An ignored path is not listed, because a catch-up that named it would start to
                // include it.
                [_, Some(new)] if new.entry.is_ignored() => {}
                _ => found.push(path()),
            }
        }
    }
}

fn count_included(children: &[Node]) -> u32 {
    let included = children.iter().filter(|child| !child.entry.is_placeholder());
    included.map(|child| 1 + child.included).sum()
}

/// A node's `entry`, `stat_hash` and `is_ignored`.
pub(super) type Fields = (Entry, u64, bool);

/// A path with its new fields, or with `None` if it was removed.
pub(super) type Update = (Vec<u8>, Option<Fields>);
