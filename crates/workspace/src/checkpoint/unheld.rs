//! What an apply does about changes that checkpoints do not hold: it leaves none out in silence.

use std::io;

use super::compare::{Change, Changes, MOST_NAMED, count_paths};
use super::fingerprint::{self, agree};
use super::objects::Objects;
use super::plan::{Found, find};
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::jail::Jail;

/// Empties `changes.unheld`, or fails with the paths that cannot be applied.
pub(super) fn resolve(
    clone: &Jail,
    source: &Jail,
    objects: &Objects,
    changes: &mut Changes,
) -> Result<()> {
    let known = fingerprint::read(objects);
    let (mut missing, mut settled) = (Vec::new(), Vec::new());
    for (path, change) in std::mem::take(&mut changes.unheld) {
        let base = change.before.and_then(|before| match before.is_placeholder() {
            true => known.get(&before.id).copied(),
            false => Some(before),
        });
        let ours = fingerprint::of(clone, &path);
        let is_unchanged = matches!((&ours, base), (Ok(ours), Some(base)) if agree(*ours, base));
        let is_in_source = || match (&ours, fingerprint::of(source, &path)) {
            (Ok(ours), Ok(theirs)) => agree(*ours, theirs),
            (Err(ours), Err(theirs)) => {
                [ours, &theirs].iter().all(|it| it.kind() == io::ErrorKind::NotFound)
            }
            _ => false,
        };
        if is_unchanged || is_in_source() {
            // The next apply starts from this placeholder.
            let placeholder = change.after.filter(|after| after.is_placeholder());
            settled.extend(placeholder.map(|it| it.id).zip(ours.ok()));
            continue;
        }
        // If only the first version was left out, the source may still have it.
        let lacks_only_base = change.after.is_none_or(|after| after.is_file() || after.is_link());
        match (base.filter(|_| lacks_only_base), find(source, &path)) {
            (Some(base), Found::Entry(theirs, _)) if theirs.is_file() && agree(base, theirs) => {
                changes.paths.insert(path, Change { before: Some(theirs), ..change });
            }
            _ => missing.push(path.display().to_string()),
        }
    }
    if missing.is_empty() {
        return fingerprint::record(objects, &settled).at("the checkpoints");
    }
    Err(ErrorKind::TooLarge.because(format!(
        "Nothing was changed. The session changed {} that checkpoints do not hold, being \
         unreadable or beyond a limit: {}. Raise limits.checkpoint_file_bytes, checkpoint_files or \
         checkpoint_bytes; or make each the same in {} by hand; or add what is not wanted there to \
         .gitignore. Then apply again.",
        count_paths(missing.len()),
        missing[..missing.len().min(MOST_NAMED)].join(", "),
        source.root.display()
    )))
}
