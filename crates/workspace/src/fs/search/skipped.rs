//! The hint that names the files that a search skipped.

use std::collections::BTreeSet;
use std::path::PathBuf;

/// How many files a hint names.
const MAX_NAMED: usize = 10;

/// Files that were not searched, or not to their end.
#[derive(Default)]
pub(super) struct Skipped {
    count: usize,
    /// The first few, each with its reason.
    first: BTreeSet<(PathBuf, &'static str)>,
}

impl Skipped {
    pub fn add(&mut self, path: PathBuf, why: &'static str) {
        self.count += 1;
        self.first.insert((path, why));
        if self.first.len() > MAX_NAMED {
            self.first.pop_last();
        }
    }

    pub fn hint(self, heading: &str) -> Option<String> {
        let named = self.first.iter().map(|(path, why)| format!("{} ({why})", path.display()));
        let more = self.count - self.first.len();
        let all: Vec<_> = named.chain((more > 0).then(|| format!("and {more} more"))).collect();
        (self.count > 0).then(|| format!("{heading}: {}", all.join(", ")))
    }
}
