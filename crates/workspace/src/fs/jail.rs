//! Resolves callers' paths to files inside the workspace.
//!
//! Symlinks are resolved here, so that one that stays inside works and one that leads out gets a
//! clear error. The file is then opened through `cap-std`, which stays inside the workspace even if
//! a symlink is swapped in between the two steps.

use std::fs::File;
use std::path::{Component, Path, PathBuf};
use std::{fmt, io};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::WorkspacePath;

use crate::error::{ErrorKind, IoContext, Result};
use crate::os::linux;
use crate::settings::Settings;

/// The number of symlinks that Linux follows in one path.
const MAX_LINKS: u32 = 40;
const LONGEST_PATH: usize = 4096;

/// An open workspace folder, for the duration of one operation.
pub(crate) struct Jail<'a> {
    pub settings: &'a Settings,
    pub dir: Dir,
    pub root: &'a Path,
    /// The top of the work tree that contains the workspace, or `root` if there is none above it.
    pub tree: &'a Path,
    pub result_bytes: usize,
    /// Cancelled when the caller has gone, so that a long operation can stop early.
    pub abandoned: CancellationToken,
}

impl<'a> Jail<'a> {
    pub fn open(settings: &'a Settings) -> Result<Self> {
        Ok(Self { tree: settings.top(), ..Self::at(settings, &settings.root)? })
    }

    /// A jail on another folder, such as a clone's source.
    pub fn elsewhere<'b>(&'b self, root: &'b Path) -> Result<Jail<'b>> {
        Jail::at(self.settings, root)
    }

    pub fn at(settings: &'a Settings, root: &'a Path) -> Result<Self> {
        let dir = match linux::open_without_links(root, OFlags::DIRECTORY | OFlags::PATH) {
            Err(Errno::NOENT | Errno::LOOP | Errno::NOTDIR) => {
                return Err(ErrorKind::NotFound.because(format!(
                    "The folder {} has been moved or removed. Put it back, or open a new session.",
                    root.display()
                )));
            }
            opened => Dir::from(opened.map_err(io::Error::from).at(root.display())?),
        };
        Ok(Self {
            settings,
            dir,
            root,
            tree: root,
            result_bytes: settings.limits.result_bytes,
            abandoned: CancellationToken::new(),
        })
    }

    /// Returns the target of `path`, relative to the root and without symlinks. It need not exist.
    pub fn resolve(&self, path: &WorkspacePath) -> Result<PathBuf> {
        self.confine(path, self.follow(path, Path::new(&path.0))?)
    }

    /// Like `resolve`, but does not follow a symlink in the last component, and refuses the root.
    pub fn resolve_entry(&self, path: &WorkspacePath) -> Result<PathBuf> {
        let whole = Path::new(&path.0);
        let entry = match (whole.parent(), whole.file_name()) {
            (Some(parent), Some(name)) => {
                self.confine(path, self.follow(path, parent)?.join(name))?
            }
            _ => self.resolve(path)?,
        };
        if entry.as_os_str().is_empty() {
            let message = format!("{path} is the workspace itself. Name something inside it.");
            return Err(ErrorKind::Invalid.because(message));
        }
        Ok(entry)
    }

    /// Resolves a path that selects changes. It names a symlink itself, and it may be the root.
    pub fn resolve_selection(&self, path: &WorkspacePath) -> Result<PathBuf> {
        self.resolve_entry(path).or_else(|_| self.resolve(path))
    }

    /// Whether the `hide` setting covers a resolved path.
    pub fn hides(&self, resolved: &Path) -> bool {
        let hidden = &self.settings.hidden;
        !hidden.is_empty() && hidden.covers(&self.root.join(resolved))
    }

    /// Fails if moving or deleting a resolved path would take a hidden one with it.
    pub fn check_hides_nothing(&self, resolved: &Path, shown: &WorkspacePath) -> Result<()> {
        let whole = self.root.join(resolved);
        if self.settings.hidden.find().iter().any(|hidden| hidden.starts_with(&whole)) {
            return Err(ErrorKind::Forbidden.because(format!(
                "{shown} contains a path that the hide setting covers, so it must stay where it is."
            )));
        }
        Ok(())
    }

    /// Runs `act` with a folder, and a path from it to `resolved`.
    ///
    /// If anything is hidden, no symlink is followed on the way. A program could otherwise swap one in
    /// after the path was checked, and so lead `act` to a hidden file.
    pub fn reach<T>(
        &self,
        resolved: &Path,
        act: impl FnOnce(&Dir, &Path) -> io::Result<T>,
    ) -> io::Result<T> {
        match resolved.parent().zip(resolved.file_name()) {
            Some((parent, name)) if !self.settings.hidden.is_empty() => {
                let flags = OFlags::DIRECTORY | OFlags::PATH;
                let parent = linux::open_without_links(&self.root.join(parent), flags)?;
                act(&parent.into(), name.as_ref())
            }
            _ => act(&self.dir, or_dot(resolved)),
        }
    }

    /// Opens a regular file for reading. A FIFO or a device is refused without waiting on it.
    pub fn open_file(&self, resolved: &Path, shown: impl fmt::Display) -> Result<File> {
        Ok(self.open_with(resolved, shown, OpenOptions::new().read(true))?.0)
    }

    /// Like `open_file`, with these options. It also returns the file's length.
    pub fn open_with(
        &self,
        resolved: &Path,
        shown: impl fmt::Display,
        options: &mut OpenOptions,
    ) -> Result<(File, u64)> {
        let flags = OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY;
        let options = options.custom_flags(flags.bits() as i32);
        let opened = self.reach(resolved, |folder, path| folder.open_with(path, options));
        let metadata = match &opened {
            Ok(file) => file.metadata(),
            Err(_) => self.dir.metadata(or_dot(resolved)),
        };
        let metadata = metadata.at(&shown)?;
        require_regular(&metadata, &shown)?;
        Ok((opened.at(shown)?.into_std(), metadata.len()))
    }

    fn follow(&self, path: &WorkspacePath, part: &Path) -> Result<PathBuf> {
        if path.0.len() > LONGEST_PATH || path.0.contains('\0') {
            let message = format!("A path has at most {LONGEST_PATH} bytes and no NUL.");
            return Err(ErrorKind::Invalid.because(message));
        }
        if path.0.starts_with("~/") {
            let message = format!("{path}: ~ is not expanded. Use a path inside the workspace.");
            return Err(ErrorKind::Outside.because(message));
        }
        let (mut reached, mut links_left) = (self.root.to_owned(), MAX_LINKS);
        follow_links(&mut reached, part, &mut links_left)
            .ok_or_else(|| ErrorKind::Invalid.because(format!("{path} is a loop of links.")))?;
        Ok(reached)
    }

    fn confine(&self, path: &WorkspacePath, absolute: PathBuf) -> Result<PathBuf> {
        if absolute.starts_with(self.root) && self.settings.hidden.covers(&absolute) {
            return Err(ErrorKind::Forbidden.because(format!(
                "{path} is hidden from this session by the hide setting of .wharf.toml or config.toml."
            )));
        }
        absolute.strip_prefix(self.root).map(Path::to_owned).map_err(|_| {
            ErrorKind::Outside.because(format!(
                "{path} leads outside the workspace {}. Use a path inside it, or open a session \
                 on the other folder.",
                self.root.display()
            ))
        })
    }
}

/// Returns `path` relative to `root` if it consists only of ordinary names. Such a path needs no
/// resolving, unless it contains a symlink.
pub(crate) fn simple_relative_path<'a>(root: &Path, path: &'a WorkspacePath) -> Option<&'a Path> {
    let whole = Path::new(&path.0);
    let inside = if whole.is_absolute() { whole.strip_prefix(root).ok()? } else { whole };
    (goes_down(inside) && !path.0.starts_with("~/") && inside.file_name().is_some())
        .then_some(inside)
}

/// Whether a path consists only of ordinary names, and so is relative and has no `..`.
pub(crate) fn goes_down(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

fn follow_links(reached: &mut PathBuf, path: &Path, links_left: &mut u32) -> Option<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = reached.pop(),
            Component::RootDir | Component::Prefix(_) => reached.push(component),
            Component::Normal(name) => {
                reached.push(name);
                if let Ok(target) = reached.read_link() {
                    *links_left = links_left.checked_sub(1)?;
                    reached.pop();
                    follow_links(reached, &target, links_left)?;
                }
            }
        }
    }
    Some(())
}

pub(crate) fn require_regular(
    metadata: &cap_std::fs::Metadata,
    shown: impl fmt::Display,
) -> Result<()> {
    if metadata.is_file() {
        Ok(())
    } else if metadata.is_dir() {
        Err(ErrorKind::Invalid
            .because(format!("{shown} is a folder. list_files shows what it holds.")))
    } else {
        Err(ErrorKind::NotText.because(format!("{shown} is a FIFO, socket or device, not a file.")))
    }
}

/// The root's relative path is empty, and system calls do not accept an empty path.
pub(crate) fn or_dot(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

#[cfg(test)]
mod tests;
