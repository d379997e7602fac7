//! The copy of a session's log that `mirror_log` keeps in the workspace.

use std::os::unix::fs::FileExt;

use cap_std::fs::OpenOptions;
use wharfd_protocol::WorkspacePath;

use super::atomic;
use super::jail::Jail;
use crate::api::Mirror;
use crate::error::{IoContext, Result};

pub(crate) const FOLDER: &str = ".wharf/sessions";

pub(crate) fn write(jail: &Jail, Mirror { file_name, at, bytes }: Mirror) -> Result<u64> {
    // It ignores the folder that it is in, itself included, and leaves the rest of `.wharf` to git.
    let ignore = WorkspacePath(format!("{FOLDER}/.gitignore"));
    let resolved = jail.resolve_entry(&ignore)?;
    if !jail.dir.exists(&resolved) {
        atomic::replace(jail, &resolved, &ignore, b"*\n")?;
    }
    let copy = resolved.with_file_name(&file_name);
    let file = jail.open_with(&copy, &file_name, OpenOptions::new().write(true).create(true))?;
    if file.metadata().at(&file_name)?.len() < at {
        return Ok(0);
    }
    let end = at + bytes.len() as u64;
    file.write_all_at(&bytes, at).and_then(|()| file.set_len(end)).at(&file_name)?;
    Ok(end)
}
