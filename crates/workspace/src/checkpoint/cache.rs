//! The latest checkpoint with each file's stamp, which spares the next scan reading unchanged files.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::budget::Spent;
use super::objects::Objects;
use super::tree::Entry;

/// Named for its layout: the root, the total of bytes spent, and optionally the bytes by file.
const NAME: &str = "cache-1";

#[derive(Serialize, Deserialize)]
pub(super) struct Node {
    pub name: Vec<u8>,
    pub entry: Entry,
    /// Stands for its size and times when it was read, or is 0 if those cannot be trusted.
    pub stamp: u64,
    /// Whether an ignore rule covers it. Unless `entry` says so too, it is held all the same.
    pub is_ignored: bool,
    /// By name.
    pub children: Vec<Node>,
}

impl Node {
    /// How many files, links and folders below it are held.
    pub fn count_held(&self) -> usize {
        let held = self.children.iter().filter(|child| !child.entry.is_placeholder());
        held.map(|child| 1 + child.count_held()).sum()
    }

    /// Adds the paths at which two versions of a folder differ. A folder that is new or gone stands
    /// for all that is in it.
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
                // A checkpoint that named it would start to hold it.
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
    pub fn read(&self, objects: &Objects) -> (Option<Node>, Spent) {
        let Ok(((root, total), rest)) = postcard::take_from_bytes(&self.stored) else {
            return (None, Spent::default());
        };
        let spent = match postcard::from_bytes(rest) {
            Ok(by_file) => Spent { total, by_file },
            // Wharf 0.1 wrote no more, and its total counts bytes before compression.
            Err(_) => Spent { total: objects.size_on_disk().min(total), ..Spent::default() },
        };
        (Some(root), spent)
    }

    pub fn write(self, root: &Node, spent: &Spent) -> io::Result<()> {
        let buffer = Vec::with_capacity(self.stored.len() + 256);
        let bytes = postcard::to_extend(&(root, spent.total, &spent.by_file), buffer)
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
