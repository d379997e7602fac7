//! A file's new content, on its way to replacing the file.
//!
//! Only a rename replaces a file in one step, so the content needs a temporary name first, and a crash can
//! leave that name behind. The writer therefore holds a `flock` on the content. A file that has such a name
//! and no lock is abandoned, and the next write in its folder or the next scan removes it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};

use cap_std::fs::Dir;
use rustix::fs::{AtFlags, CWD, FlockOperation, Mode, OFlags, flock, linkat, openat, unlinkat};
use rustix::io::Errno;

/// A temporary name is this and a number.
const PREFIX: &str = ".wharf-unfinished-write-";

pub(crate) struct StagedFile<'a> {
    pub file: File,
    folder: &'a Dir,
    /// Where the file system allows it, the file has no name until just before the rename.
    name: Option<String>,
}

impl<'a> StagedFile<'a> {
    pub fn new(folder: &'a Dir) -> io::Result<Self> {
        let create = |name: &str, flags| {
            let file = openat(folder, name, flags | OFlags::RDWR | OFlags::CLOEXEC, 0o666.into())?;
            Ok(File::from(file))
        };
        let (file, name) = match create(".", OFlags::TMPFILE) {
            Err(Errno::OPNOTSUPP | Errno::ISDIR) => {
                let (file, name) = with_free_name(folder, |name| {
                    let file = create(name, OFlags::CREATE | OFlags::EXCL)?;
                    // Until it is locked, the file looks abandoned to others.
                    let is_lost = lock(&file) == Err(Errno::WOULDBLOCK)
                        || !has_name(&file, folder, name.as_ref());
                    if is_lost { Err(Errno::EXIST) } else { Ok(file) }
                })?;
                (file, Some(name))
            }
            created => (created.inspect(|file| _ = lock(file))?, None),
        };
        Ok(Self { file, folder, name })
    }

    pub fn has_name(&self) -> bool {
        self.name.is_some()
    }

    /// Puts the file at `target`, which is a name in its folder.
    pub fn replace(mut self, target: &OsStr) -> io::Result<()> {
        let name = match self.name.take() {
            Some(name) => name,
            None => self.link()?,
        };
        self.folder.rename(&name, self.folder, target).inspect_err(|_| self.name = Some(name))
    }

    fn link(&self) -> io::Result<String> {
        let own = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let link = |name: &str| linkat(CWD, &own, self.folder, name, AtFlags::SYMLINK_FOLLOW);
        Ok(with_free_name(self.folder, link)?.1)
    }
}

impl Drop for StagedFile<'_> {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = self.folder.remove_file(name);
        }
    }
}

pub(crate) fn is_temporary_name(name: &OsStr) -> bool {
    let number = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
    number.is_some_and(|number| number.parse::<u32>().is_ok())
}

/// Removes the file with this temporary name, unless its writer is still at work. Returns whether it did.
pub(crate) fn remove_if_abandoned(folder: impl AsFd, name: &OsStr) -> bool {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let open = |access| openat(&folder, name, access | flags, Mode::empty()).map(File::from);
    // NFS locks only a file that is open for writing, which a read-only file's mode forbids.
    let Ok(file) = open(OFlags::RDWR).or_else(|_| open(OFlags::RDONLY)) else { return false };
    // The writer may have finished since the file was opened, and another may have taken the name.
    lock(&file).is_ok()
        && has_name(&file, &folder, name)
        && unlinkat(&folder, name, AtFlags::empty()).is_ok()
}

/// Calls `take` with the first temporary name that no other writer is using.
fn with_free_name<T>(
    folder: &Dir,
    take: impl Fn(&str) -> Result<T, Errno>,
) -> io::Result<(T, String)> {
    let mut number = 0;
    loop {
        let name = format!("{PREFIX}{number}");
        match take(&name) {
            Err(Errno::EXIST) => number += u32::from(!remove_if_abandoned(folder, name.as_ref())),
            taken => return Ok((taken?, name)),
        }
    }
}

fn lock(file: &File) -> Result<(), Errno> {
    flock(file, FlockOperation::NonBlockingLockExclusive)
}

fn has_name(file: &File, folder: impl AsFd, name: &OsStr) -> bool {
    let named = rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).map(|it| it.st_ino);
    named.is_ok() && named == rustix::fs::fstat(file).map(|it| it.st_ino)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_write_removes_what_a_crash_left_and_passes_over_a_write_that_is_under_way() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = Dir::open_ambient_dir(&temporary, cap_std::ambient_authority()).unwrap();
        let staged = |content: &str| {
            let mut staged = StagedFile::new(&folder).unwrap();
            staged.file.write_all(content.as_bytes()).unwrap();
            staged
        };
        let (mut slow, crashed) = (staged("slow"), staged("crashed"));
        slow.name = Some(slow.link().unwrap());
        assert!(is_temporary_name(crashed.link().unwrap().as_ref()));
        drop(crashed);
        assert_eq!(folder.entries().unwrap().count(), 2);

        staged("quick").replace("quick".as_ref()).unwrap();
        slow.replace("slow".as_ref()).unwrap();
        assert_eq!(folder.entries().unwrap().count(), 2);
        for name in ["quick", "slow"] {
            assert_eq!(folder.read_to_string(name).unwrap(), name);
        }
    }
}
