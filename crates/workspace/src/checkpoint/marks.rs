//! A set of paths to look at, as a tree.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A scan does not enter folders that are deeper than this.
pub(super) const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Marks {
    /// The path and everything below it.
    All,
    /// The path itself, and what these say about some of its entries.
    Only(BTreeMap<Vec<u8>, Marks>),
}

impl Default for Marks {
    fn default() -> Self {
        Self::Only(BTreeMap::new())
    }
}

impl Marks {
    /// Marks a path and everything below it.
    pub fn add(&mut self, path: &Path) {
        *self.reach(path) = Self::All;
    }

    /// Marks a folder, but nothing in it.
    pub fn add_folder_alone(&mut self, path: &Path) {
        self.reach(path);
    }

    /// The marks for `path`, or for an ancestor that covers it.
    fn reach(&mut self, path: &Path) -> &mut Self {
        path.iter().take(MAX_DEPTH + 1).fold(self, |marks, name| match marks {
            Self::Only(names) => names.entry(name.as_bytes().into()).or_default(),
            all => all,
        })
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Only(names) if names.is_empty())
    }

    /// The marks for one entry of the folder, if it is marked.
    pub fn below(&self, name: &[u8]) -> Option<&Self> {
        match self {
            Self::Only(names) => names.get(name),
            Self::All => Some(self),
        }
    }
}

impl<P: AsRef<Path>> FromIterator<P> for Marks {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        let mut marks = Self::default();
        paths.into_iter().for_each(|path| marks.add(path.as_ref()));
        marks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_covers_those_below_it_in_either_order() {
        for paths in [["a/b/c", "a/b"], ["a/b", "a/b/c"]] {
            let mut marks = Marks::from_iter(paths);
            marks.add_folder_alone("a/b/d".as_ref());
            marks.add_folder_alone("a".as_ref());
            assert_eq!(marks, Marks::from_iter(["a/b"]));
        }
        assert_eq!(Marks::from_iter(["a", ""]), Marks::All);
        assert!(!Marks::from_iter(["a/".repeat(30_000)]).is_empty());
    }
}
