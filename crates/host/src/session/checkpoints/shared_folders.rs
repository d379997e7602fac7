//! Sessions whose workspaces overlap, here called neighbours.
//!
//! Everything that changes while a session's program runs counts as that session's own. So when Wharf
//! writes in the same folder for another session, it checkpoints those paths for the neighbour too,
//! before and after the write, and records the difference there as someone else's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::DropGuard;
use wharfd_protocol::Result;
use wharfd_workspace::Checkpoint;

use super::folder_queue::{FolderQueue, overlap};
use super::lock::LockedChain;
use crate::session::{Session, Sessions};

#[derive(Default)]
pub(in crate::session) struct SharedFolders {
    /// The folders in which Wharf is writing.
    writes: FolderQueue,
    /// The source folders into which a clone is being merged.
    merges: FolderQueue,
}

/// The locks under which a session writes files in a folder: its own, and those of its neighbours.
pub(crate) struct FolderLock {
    pub chain: LockedChain,
    folder: PathBuf,
    /// Where the writing session stores its checkpoints.
    checkpoints: PathBuf,
    neighbours: Vec<(Arc<Session>, LockedChain)>,
    _queued: Option<DropGuard>,
}

impl Sessions {
    /// Lets `session` write in `folder`, which is its workspace or the source of its clone.
    pub async fn lock_folder(&self, session: &Arc<Session>, folder: &Path) -> Result<FolderLock> {
        let is_local = session.location.is_on_this_machine();
        let _queued = is_local.then(|| self.shared_folders.writes.join(folder).0);
        let mut others = self
            .loaded
            .matching(|other| is_local && works_in(other, folder) && !Arc::ptr_eq(other, session));
        others
            .retain(|other| has_announced_program(other) || other.summary().open_turn().is_some());
        // Every writer locks sessions in the order of their ids, which rules out a deadlock.
        others.sort_by(|a, b| a.id().as_str().cmp(b.id().as_str()));
        let (mut chain, mut neighbours) = (None, Vec::new());
        for other in others {
            if chain.is_none() && session.id().as_str() < other.id().as_str() {
                chain = Some(session.checkpoints().lock().await?);
            }
            let theirs = other.checkpoints().lock().await?;
            if has_announced_program(&other) || other.checkpoints().is_changing_files(&theirs) {
                neighbours.push((other, theirs));
            }
        }
        let chain = match chain {
            Some(chain) => chain,
            None => session.checkpoints().lock().await?,
        };
        let checkpoints = session.workspace.settings().checkpoints.clone();
        Ok(FolderLock { chain, folder: folder.into(), checkpoints, neighbours, _queued })
    }

    /// Keeps other clones from being merged into `source`, or a folder that overlaps it.
    pub async fn lock_for_merge(&self, source: &Path) -> DropGuard {
        let (guard, earlier) = self.shared_folders.merges.join(source);
        earlier.await;
        guard
    }

    /// Announces that the session is about to run a program, until the result is dropped. Later writes
    /// see the announcement, and this waits for the earlier ones.
    pub(super) async fn announce_program(&self, session: &Session) -> Arc<()> {
        let announcement = session.checkpoints.announced_programs.clone();
        if session.location.is_on_this_machine() {
            self.shared_folders.writes.await_current(&session.workspace.settings().root).await;
        }
        announcement
    }
}

impl FolderLock {
    /// Runs `write`, which changes only the paths of `scope`, so that no neighbour is credited with it.
    pub async fn write<T>(&self, scope: Checkpoint, write: impl Future<Output = T>) -> T {
        let (folder, checkpoints) = (self.folder.clone(), self.checkpoints.clone());
        let scope = Checkpoint::OfNeighbour { folder, checkpoints, scope: scope.into() };
        self.checkpoint_neighbours(&scope, true).await;
        let written = write.await;
        self.checkpoint_neighbours(&scope, false).await;
        written
    }

    async fn checkpoint_neighbours(&self, scope: &Checkpoint, is_theirs: bool) {
        for (neighbour, chain) in &self.neighbours {
            let theirs = neighbour.checkpoints();
            if theirs.is_changing_files(chain) {
                let taken = Box::pin(theirs.take_as(chain, scope.clone(), is_theirs)).await;
                theirs.warn_if_failed(taken);
            }
        }
    }
}

fn works_in(session: &Session, folder: &Path) -> bool {
    session.location.is_on_this_machine() && overlap(&session.workspace.settings().root, folder)
}

fn has_announced_program(session: &Session) -> bool {
    Arc::strong_count(&session.checkpoints.announced_programs) > 1
}
