//! A lock on a folder, among threads and processes. Readers and writers share the one on a repository,
//! and whoever removes files has it alone.

use std::fs::File;
use std::io;
use std::path::Path;

pub(crate) struct Lock(File);

impl Lock {
    pub fn shared(repository: &Path) -> io::Result<Self> {
        let folder = File::open(repository)?;
        folder.lock_shared().map(|()| Self(folder))
    }

    /// Waits until nobody else has a lock on this folder.
    pub fn exclusive(folder: &Path) -> io::Result<Self> {
        let folder = File::open(folder)?;
        folder.lock().map(|()| Self(folder))
    }

    /// `None` if the repository is in use.
    pub(super) fn try_exclusive(repository: &Path) -> Option<Self> {
        let folder = File::open(repository).ok()?;
        folder.try_lock().ok().map(|()| Self(folder))
    }
}

impl Drop for Lock {
    /// Closing is not enough, because a child that is being started has a copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
