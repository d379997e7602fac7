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
    // This file makes git ignore its own folder, and leaves the rest of `.wharf` visible to git.
    let ignore = WorkspacePath(format!("{FOLDER}/.gitignore"));
    let resolved = jail.resolve_entry(&ignore)?;
    if !jail.dir.exists(&resolved) {
        atomic::replace(jail, &resolved, &ignore, b"*\n")?;
    }
    let copy = resolved.with_file_name(&file_name);
    let (file, _) =
        jail.open_with(&copy, &file_name, OpenOptions::new().write(true).create(true))?;
    if file.metadata().at(&file_name)?.len() < at {
        return Ok(0);
    }
    let end = at + bytes.len() as u64;
    file.write_all_at(&bytes, at).and_then(|()| file.set_len(end)).at(&file_name)?;
    Ok(end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn a_piece_replaces_the_end_of_the_copy_unless_it_would_leave_a_gap() {
        let fixture = Fixture::new();
        fixture.write(".wharf/sessions/log", "stale");
        for (at, piece, next, copy) in
            [(0, "ab", 2, "ab"), (2, "cd", 4, "abcd"), (1, "x", 2, "ax"), (3, "y", 0, "ax")]
        {
            let request = Mirror { file_name: "log".into(), at, bytes: piece.into() };
            assert_eq!(write(&fixture.jail(), request).unwrap(), next);
            assert_eq!(fixture.read(".wharf/sessions/log"), copy.as_bytes());
        }
        assert_eq!(fixture.read(".wharf/sessions/.gitignore"), b"*\n");
    }
}
