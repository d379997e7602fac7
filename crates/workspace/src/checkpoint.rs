//! Checkpoints of a workspace, and the operations that use them: diff and restore.
//!
//! A checkpoint is a git tree in a bare repository that belongs to the session. Wharf reads the
//! files itself, through the jail, and never runs git on the workspace to take one. So the
//! workspace's hooks, filters and attributes have no effect.
//!
//! Each module imports only from those after it:
//!
//! - `overlay` makes a checkpoint from another and some files, for a clone whose base has moved.
//! - `restore` plans a rewind or an apply, and writes its files.
//! - `diff` compares checkpoints, and formats the changes as a patch.
//! - `scan` takes a checkpoint, of the paths that a watcher has reported or of all.
//! - `disk` reads, hashes and syncs the files that are in a folder now.
//! - `storage` is the repository: objects, trees and plans.
//! - `marks` is a set of paths, and `idle_cache` holds values in memory while a session is in use.
//!
//! A checkpoint *includes* a path if it stores the path's content. The glossary calls such a file
//! *held*. Any other path is *left out*, either because git ignores it or because the scan *skipped*
//! it as unreadable or beyond a limit.
//! The tree has a *placeholder* for such a path, which changes when the path's metadata does.

mod diff;
mod disk;
mod idle_cache;
mod marks;
mod overlay;
mod restore;
mod scan;
mod storage;
#[cfg(test)]
mod testing;

pub(crate) use self::diff::count::count;
pub use self::diff::count::counted_paths;
pub(crate) use self::disk::fsync::sync_tree;
pub use self::idle_cache::after_freeing_memory;
pub(crate) use self::overlay::overlay;
pub(crate) use self::restore::{plan, restore};
pub(crate) use self::scan::{
    catch_up, checkpoint, forget_ignored, prepare, prepare_clone, release,
};
pub use self::storage::sharing::trim_pool;
use crate::api::{Diff, DiffPage, ShareCheckpoints};
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;

/// How many paths a result or an error lists by name.
const MAX_NAMED: usize = 200;

/// Serves a `Diff`, and also `ListUnrecorded` and `Rescan`, which are sent as one.
pub(crate) fn diff(jail: &Jail, request: Diff) -> Result<DiffPage> {
    if request.unrecorded {
        let unrecorded = scan::unrecorded(jail, request.unrecorded_options.unwrap_or_default())?;
        return Ok(DiffPage { unrecorded, ..DiffPage::default() });
    }
    if request.rescan {
        return scan::distrust_watcher(jail).at("the checkpoints").map(|()| DiffPage::default());
    }
    diff::page(jail, &request)
}

pub(crate) fn share(jail: &Jail, ShareCheckpoints { from }: ShareCheckpoints) -> Result<()> {
    storage::sharing::share_all(&from, &jail.settings.checkpoints).at("the checkpoints")
}
