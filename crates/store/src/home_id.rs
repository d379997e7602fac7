//! The id of a home. It is the file store's id, and in Postgres it records which machine has a
//! session's workspace.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::error::Result;

/// Reads the home's id, and first creates a random one if there is none.
pub(crate) fn home_id(home: &Path) -> Result<String> {
    let path = home.join("id");
    if !path.try_exists()? {
        let mut file = tempfile::NamedTempFile::new_in(home)?;
        write!(file, "{:016x}", fastrand::u64(..))?;
        file.as_file().sync_all()?;
        // If another process has just created the file, its id is the one to use.
        let _ = file.persist_noclobber(&path);
        File::open(home)?.sync_all()?;
    }
    Ok(fs::read_to_string(path)?.trim().into())
}
