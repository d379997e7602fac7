//! The latest checkpoint with each file's stat hash, in memory and in a journal. With it, a scan need not
//! read unchanged files, and a scan of some paths knows what the others are.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::budget::SizesByFile;
use super::node::{Node, Update};
use crate::checkpoint::marks::Marks;
use crate::checkpoint::storage::journal::Journal;
use crate::checkpoint::storage::tree::Entry;

const NAME: &str = "cache-2";
/// The file of earlier versions: the root node, a total size, and optionally the sizes by file.
const EARLIER_NAME: &str = "cache-1";

#[derive(Default)]
pub(super) struct Cache {
    /// `None` before the first checkpoint, and if the file is missing or damaged.
    pub root: Option<Node>,
    pub by_file: SizesByFile,
    /// True if `root` is only a preparation for the first checkpoint, and nothing refers to it.
    pub is_provisional: bool,
    journal: Journal,
}

/// What one scan changed.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub root: Entry,
    pub updates: Vec<Update>,
    pub is_provisional: bool,
    /// The new totals of the paths that got a large version.
    pub by_file: SizesByFile,
}

impl Cache {
    /// Makes the cache agree with its file, and marks the paths at which it did not. In a pod, each
    /// replica's worker has a cache of its own.
    pub fn refresh(&mut self, repository: &Path, marks: &mut Marks) {
        let file = repository.join(NAME);
        // This file is removed as soon as the other is written, so if it exists it is the newer one.
        if let Ok(bytes) = fs::read(repository.join(EARLIER_NAME)) {
            (*self, *marks) = (Self::of_earlier_version(&bytes).unwrap_or_default(), Marks::All);
        } else if let Some(records) = self.journal.read_new(&file) {
            if records.is_empty() {
                return;
            }
            self.apply(records, marks);
        } else {
            let of_snapshot = |(journal, (root, by_file, is_provisional))| Self {
                root: Some(root),
                by_file,
                is_provisional,
                journal,
            };
            (*self, *marks) =
                (Journal::open(&file).map(of_snapshot).unwrap_or_default(), Marks::All);
            let records = self.journal.read_new(&file).unwrap_or_default();
            self.apply(records, marks);
        }
        self.root.iter_mut().for_each(Node::recount);
    }

    fn of_earlier_version(bytes: &[u8]) -> Option<Self> {
        let ((root, _), rest) = postcard::take_from_bytes::<(Node, u64)>(bytes).ok()?;
        let by_file = postcard::from_bytes(rest).unwrap_or_default();
        Some(Self { root: Some(root), by_file, ..Self::default() })
    }

    fn apply(&mut self, records: Vec<Record>, marks: &mut Marks) {
        let Some(root) = &mut self.root else { return };
        for record in records {
            (root.entry, self.is_provisional) = (record.root, record.is_provisional);
            root.apply(record.updates, marks);
            self.by_file.extend(record.by_file);
        }
    }

    /// Takes a scan's result. `record` says how `root` differs from the root that the scan began with.
    pub fn write(&mut self, repository: &Path, root: Node, record: Record) -> io::Result<()> {
        self.by_file.extend(record.by_file.clone());
        let snapshot = (&*self.root.insert(root), &self.by_file, record.is_provisional);
        let was_provisional = std::mem::replace(&mut self.is_provisional, record.is_provisional);
        let record = Some(&record).filter(|it| !it.updates.is_empty() || was_provisional);
        self.journal.write(&repository.join(NAME), record, &snapshot)?;
        match fs::remove_file(repository.join(EARLIER_NAME)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}
