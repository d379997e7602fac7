//! The three-way merge of one file.

use std::io;
use std::process::{Command, Stdio};

use crate::checkpoint::storage::Kind;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::tree::Entry;

/// Merges the changes from `base` to `ours` and to `theirs`. Returns `None` for a conflict.
/// `theirs` is what is on disk and may not be stored, so its content is passed in.
pub(super) fn merge(
    objects: &mut Objects,
    base: Entry,
    ours: Entry,
    theirs: Entry,
    their_bytes: &[u8],
) -> io::Result<Option<Entry>> {
    let Some(mode) = pick(base.mode, ours.mode, theirs.mode)
        .filter(|_| [base, ours, theirs].iter().all(|it| it.is_file()))
    else {
        return Ok(None);
    };
    if let Some(id) = pick(base.id, ours.id, theirs.id) {
        return Ok(Some(Entry { mode, id }));
    }
    let folder = tempfile::TempDir::with_prefix_in("tmp_", &objects.folder)?;
    std::fs::write(folder.path().join("theirs"), their_bytes)?;
    std::fs::write(folder.path().join("base"), objects.get(base.id)?)?;
    std::fs::write(folder.path().join("ours"), objects.get(ours.id)?)?;
    // With the session's repository and no settings, git sees nothing that a workspace controls.
    let merged = Command::new("git")
        .args(["merge-file", "--stdout", "--quiet", "theirs", "base", "ours"])
        .current_dir(folder.path())
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .envs([("GIT_CONFIG_NOSYSTEM", "1".as_ref()), ("GIT_DIR", objects.folder.as_os_str())])
        .stdin(Stdio::null())
        .output()
        .map_err(|error| io::Error::other(format!("git cannot be run: {error}")))?;
    if !merged.status.success() {
        return Ok(None);
    }
    Ok(Some(Entry { mode, id: objects.put(Kind::Blob, merged.stdout)? }))
}

/// The side that changed, or `None` if both changed in different ways.
fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

#[cfg(test)]
mod tests;
