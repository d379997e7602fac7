//! Applying changes to paths that checkpoints skipped as unreadable or beyond a limit.
//!
//! An apply never drops such a change silently. Either the source does not need it, or it can be
//! merged after all, or the apply fails.

use std::io;

use super::count_paths;
use crate::checkpoint::MAX_NAMED;
use crate::checkpoint::diff::compare::{Change, Changes};
use crate::checkpoint::disk::content_hash::{content_hash, same_content};
use crate::checkpoint::disk::read::{OnDisk, read_entry};
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::placeholders::CONTENT_HASHES;
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::jail::Jail;

/// Empties `changes.skipped`, or fails with the paths that cannot be applied.
pub(super) fn resolve(
    clone: &Jail,
    source: &Jail,
    objects: &Objects,
    changes: &mut Changes,
) -> Result<()> {
    let known = CONTENT_HASHES.read(objects);
    let (mut missing, mut new_hashes) = (Vec::new(), Vec::new());
    for (path, change) in std::mem::take(&mut changes.skipped) {
        let base = change.before.and_then(|before| match before.is_placeholder() {
            true => known.get(&before.id).copied(),
            false => Some(before),
        });
        let ours = content_hash(clone, &path);
        let is_unchanged =
            matches!((&ours, base), (Ok(ours), Some(base)) if same_content(*ours, base));
        let is_in_source = || match (&ours, content_hash(source, &path)) {
            (Ok(ours), Ok(theirs)) => same_content(*ours, theirs),
            (Err(ours), Err(theirs)) => {
                [ours, &theirs].iter().all(|it| it.kind() == io::ErrorKind::NotFound)
            }
            _ => false,
        };
        if is_unchanged || is_in_source() {
            // Record the hash, because the next apply starts from this placeholder.
            let placeholder = change.after.filter(|after| after.is_placeholder());
            new_hashes.extend(placeholder.map(|it| it.id).zip(ours.ok()));
            continue;
        }
        // If only the old version was skipped, the source may still have it to use as the base.
        let lacks_only_base = change.after.is_none_or(|after| after.is_file() || after.is_link());
        match (base.filter(|_| lacks_only_base), read_entry(source, &path)) {
            (Some(base), OnDisk::Entry(theirs, _))
                if theirs.is_file() && same_content(base, theirs) =>
            {
                changes.paths.insert(path, Change { before: Some(theirs), ..change });
            }
            _ => missing.push(path.display().to_string()),
        }
    }
    if missing.is_empty() {
        return CONTENT_HASHES.add(objects, &new_hashes).at("the checkpoints");
    }
    Err(ErrorKind::TooLarge.because(format!(
        "Nothing was changed. The session changed {} that checkpoints leave out as \
         unreadable or beyond a limit: {}. Raise limits.checkpoint_file_bytes, checkpoint_files or \
         checkpoint_bytes; or make each the same in {} by hand; or add what is not wanted there to \
         .gitignore. Then apply again.",
        count_paths(missing.len()),
        missing[..missing.len().min(MAX_NAMED)].join(", "),
        source.root.display()
    )))
}
