//! Lays out the file system of a program that has namespaces: the granted paths in their usual places,
//! the session's own folders around them, and the symlinks that lead to them.

use std::path::{Path, PathBuf};

use crate::os::{Grant, Mount};

/// A symlink on the machine, and its target.
pub(super) type Symlink = (PathBuf, PathBuf);

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

#[derive(Default)]
pub(super) struct Layout {
    /// Paths that appear where they are on the machine.
    pub granted: Vec<(PathBuf, Grant)>,
    /// The session's own writable folders, each with the place where it appears. A grant of that place
    /// takes precedence.
    pub own: Vec<(PathBuf, PathBuf)>,
    /// Read-only files, each with the place where it appears, even inside a granted folder.
    pub copies: Vec<(PathBuf, PathBuf)>,
    pub symlinks: Vec<Symlink>,
    /// Granted folders that contain something secret, and so are granted one entry at a time. Each is
    /// read-only, or else it would look like the real folder and silently keep what is written to it.
    pub split: Vec<PathBuf>,
}

/// Among the mounts for one place, the first of these wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Symlink,
    Writable,
    Readable,
    Copy,
    Split,
    Own,
}

impl Layout {
    /// The mounts, parents first, without those that a granted folder above them makes redundant.
    pub fn into_mounts(self) -> Vec<Mount> {
        let bind = |source, at, writable| Mount::Bind { at, source, writable };
        let granted = self.granted.into_iter().filter_map(|(path, grant)| match grant {
            Grant::List => None,
            Grant::Read => Some((Kind::Readable, bind(path.clone(), path, false))),
            Grant::Write => Some((Kind::Writable, bind(path.clone(), path, true))),
        });
        let own = self.own.into_iter().map(|(source, at)| (Kind::Own, bind(source, at, true)));
        let copies =
            self.copies.into_iter().map(|(source, at)| (Kind::Copy, bind(source, at, false)));
        let split = self.split.into_iter().map(|at| (Kind::Split, Mount::Folder { at }));
        let device_links = DEVICE_LINKS.map(|(at, target)| (at.into(), target.into()));
        // The holder is sent JSON, which can hold only a path that is UTF-8.
        let is_text = |(at, target): &Symlink| at.to_str().and(target.to_str()).is_some();
        let symlinks = self.symlinks.into_iter().filter(is_text).chain(device_links);
        let symlinks = symlinks.map(|(at, target)| (Kind::Symlink, Mount::Symlink { at, target }));
        let mut all: Vec<_> =
            granted.chain(own).chain(split).chain(copies).chain(symlinks).collect();
        all.retain(|(_, mount)| mount.at().is_absolute() && mount.at() != Path::new("/"));
        all.sort_by(|a, b| (a.1.at(), a.0).cmp(&(b.1.at(), b.0)));

        // `enclosing` has the positions in `kept` of the mounts above the current one, the nearest last.
        let (mut kept, mut enclosing) = (Vec::<(Kind, Mount)>::new(), Vec::<usize>::new());
        for (kind, mount) in all {
            while enclosing.pop_if(|at| !mount.at().starts_with(kept[*at].1.at())).is_some() {}
            let is_needed = match enclosing.last().map(|at| &kept[*at]) {
                Some((_, above)) if above.at() == mount.at() => false,
                None | Some((Kind::Split | Kind::Own, _)) => true,
                Some((Kind::Symlink | Kind::Copy, _)) => false,
                Some((Kind::Readable, _)) => matches!(kind, Kind::Writable | Kind::Copy),
                Some((Kind::Writable, _)) => kind == Kind::Copy,
            };
            enclosing.extend(is_needed.then_some(kept.len()));
            kept.extend(is_needed.then_some((kind, mount)));
        }
        kept.into_iter().map(|(_, mount)| mount).collect()
    }
}

#[cfg(test)]
mod tests;
