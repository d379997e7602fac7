//! Writing files so that they survive a power cut.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Replaces a file atomically, and syncs both the file and its folder.
pub(super) fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::with_prefix_in("tmp_", path.with_file_name(""))?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    sync_folder(&path.with_file_name(""))
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
