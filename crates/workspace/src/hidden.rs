//! The paths that a session's `hide` setting keeps from its tools and programs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use wharfd_protocol::PathPattern;

#[derive(Clone, Default, PartialEq)]
pub struct Hidden {
    /// The folders that the patterns start from: the top of the work tree, and of a clone's source.
    pub tops: Vec<PathBuf>,
    pub patterns: Vec<PathPattern>,
}

impl Hidden {
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Whether this absolute path, which contains no symlink, is hidden.
    pub fn covers(&self, path: &Path) -> bool {
        let is_covered = |path: &Path| self.patterns.iter().any(|it| it.covers(path));
        self.tops.iter().any(|top| path.strip_prefix(top).is_ok_and(is_covered))
    }

    /// The hidden paths that exist now, sorted, without those that are below another.
    pub(crate) fn find(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for top in &self.tops {
            for pattern in &self.patterns {
                expand(top.clone(), pattern.parts(), &|it| !it.is_symlink(), &mut found);
            }
        }
        found.sort();
        found.dedup_by(|path, above| path.starts_with(above));
        found
    }
}

/// Adds the paths below `folder` that match `parts`. It looks only in the folders that it `enters`.
///
/// A folder that cannot be searched counts as a match. Otherwise one program could remove its permissions,
/// and the next could restore them and read what is inside.
pub(crate) fn expand(
    folder: PathBuf,
    parts: &[String],
    enters: &impl Fn(&Path) -> bool,
    found: &mut Vec<PathBuf>,
) {
    let Some((part, rest)) = parts.split_first() else { return found.push(folder) };
    if !enters(&folder) {
        return;
    }
    let matching = || -> io::Result<Vec<PathBuf>> {
        let mut paths = vec![folder.join(part)];
        if part.contains('*') {
            let entries: Vec<_> = fs::read_dir(&folder)?.collect::<Result<_, _>>()?;
            let matching = entries.iter().filter(|it| PathPattern::matches(part, &it.file_name()));
            paths = matching.map(fs::DirEntry::path).collect();
        }
        let exists = |path: PathBuf| match path.symlink_metadata() {
            Err(error) if is_absent(&error) => None,
            looked => Some(looked.map(|_| path)),
        };
        paths.into_iter().filter_map(exists).collect()
    };
    match matching() {
        Ok(paths) => paths.into_iter().for_each(|path| expand(path, rest, enters, found)),
        Err(error) if is_absent(&error) => {}
        Err(_) => found.push(folder),
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
