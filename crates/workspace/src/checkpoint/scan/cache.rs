//! The latest checkpoint with each file's stat hash, so that the next scan need not read unchanged
//! files.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::budget::BytesUsed;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::tree::Entry;

/// The number is the version of the layout: the root node, the total of bytes used, and optionally
/// the bytes by file.
const NAME: &str = "cache-1";

/// One path of a checkpoint. It is stored by position, so the order of the fields must not change.
#[derive(Serialize, Deserialize)]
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
}

impl Node {
    /// How many files, links and folders below this node are included.
    pub fn count_included(&self) -> usize {
        let included = self.children.iter().filter(|child| !child.entry.is_placeholder());
        included.map(|child| 1 + child.count_included()).sum()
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

pub(super) struct Cache {
    path: PathBuf,
    stored: Vec<u8>,
}

impl Cache {
    pub fn open(objects: &Objects) -> Self {
        let path = objects.folder.join(NAME);
        Self { stored: fs::read(&path).unwrap_or_default(), path }
    }

    /// A missing or damaged cache has no root.
    pub fn read(&self, objects: &Objects) -> (Option<Node>, BytesUsed) {
        let Ok(((root, total), rest)) = postcard::take_from_bytes(&self.stored) else {
            return (None, BytesUsed::default());
        };
        let used = match postcard::from_bytes(rest) {
            Ok(by_file) => BytesUsed { total, by_file },
            // Wharf 0.1 wrote no sizes by file, and its total counts bytes before compression.
            Err(_) => {
                BytesUsed { total: objects.size_on_disk().min(total), ..BytesUsed::default() }
            }
        };
        (Some(root), used)
    }

    pub fn write(self, root: &Node, used: &BytesUsed) -> io::Result<()> {
        let buffer = Vec::with_capacity(self.stored.len() + 256);
        let bytes = postcard::to_extend(&(root, used.total, &used.by_file), buffer)
            .map_err(io::Error::other)?;
        if bytes != self.stored {
            let folder = self.path.with_file_name("");
            let mut fresh = tempfile::NamedTempFile::with_prefix_in("tmp_", folder)?;
            fresh.write_all(&bytes)?;
            fresh.persist(self.path)?;
        }
        Ok(())
    }
}
