//! Sessions that share a folder.
//!
//! All that changes while a session's program runs counts as that session's. So when Wharf itself
//! writes there for another session, it checkpoints those paths for the first one too, before and
//! after, and records the difference as someone else's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};
use wharfd_workspace::Checkpoint;

use crate::chain_lock::LockedChain;
use crate::session::Session;
use crate::{Host, Result};

/// The folders in which Wharf is writing, each with a token that is set when that has ended.
#[derive(Default)]
pub(crate) struct Writes(parking_lot::Mutex<Vec<(PathBuf, CancellationToken)>>);

impl Writes {
    fn register(&self, folder: &Path) -> DropGuard {
        let (mut writes, ended) = (self.0.lock(), CancellationToken::new());
        writes.retain(|(_, ended)| !ended.is_cancelled());
        writes.push((folder.into(), ended.clone()));
        ended.drop_guard()
    }

    /// Announces that a session is about to run a program, until the result is dropped. Later writes
    /// see that, and this waits for the earlier ones.
    pub(super) async fn announce_program(&self, session: &Session) -> Arc<()> {
        let announced = session.checkpointing.announced.clone();
        let earlier: Vec<_> =
            self.0.lock().iter().filter(|(folder, _)| session.overlaps(folder)).cloned().collect();
        for (_, ended) in earlier {
            ended.cancelled().await;
        }
        announced
    }
}

/// The locks under which a session writes files in a folder.
pub(crate) struct Writing {
    pub chain: LockedChain,
    folder: PathBuf,
    checkpoints: PathBuf,
    neighbours: Vec<(Arc<Session>, LockedChain)>,
    _registered: Option<DropGuard>,
}

impl Writing {
    pub async fn lock(host: &Host, session: &Arc<Session>, folder: &Path) -> Result<Self> {
        let _registered = session.is_local().then(|| host.writes.register(folder));
        let mut others = host.sessions.matching(|other| {
            session.is_local() && other.overlaps(folder) && !Arc::ptr_eq(other, session)
        });
        others.retain(|other| other.has_announced() || other.summary().open_turn().is_some());
        // Every writer locks in the order of the ids, so no two wait for each other.
        others.sort_by(|a, b| a.header.session_id.as_str().cmp(b.header.session_id.as_str()));
        let (mut chain, mut neighbours) = (None, Vec::new());
        for other in others {
            if chain.is_none()
                && session.header.session_id.as_str() < other.header.session_id.as_str()
            {
                chain = Some(session.lock_chain().await?);
            }
            let theirs = other.lock_chain().await?;
            if other.has_announced() || other.is_changing_files(&theirs) {
                neighbours.push((other, theirs));
            }
        }
        let chain = match chain {
            Some(chain) => chain,
            None => session.lock_chain().await?,
        };
        let (folder, checkpoints) =
            (folder.into(), session.workspace.settings().checkpoints.clone());
        Ok(Self { chain, folder, checkpoints, neighbours, _registered })
    }

    /// Runs `write`, which changes only the paths of `scope`.
    pub async fn apart_from_neighbours<T>(
        &self,
        scope: Checkpoint,
        write: impl Future<Output = T>,
    ) -> T {
        let (folder, checkpoints) = (self.folder.clone(), self.checkpoints.clone());
        let scope = Checkpoint::OfNeighbour { folder, checkpoints, scope: scope.into() };
        self.checkpoint_neighbours(&scope, true).await;
        let written = write.await;
        self.checkpoint_neighbours(&scope, false).await;
        written
    }

    async fn checkpoint_neighbours(&self, scope: &Checkpoint, is_theirs: bool) {
        for (other, chain) in &self.neighbours {
            if other.is_changing_files(chain) {
                other.or_warn(Box::pin(other.checkpoint_as(chain, scope.clone(), is_theirs)).await);
            }
        }
    }
}

impl Session {
    fn is_local(&self) -> bool {
        self.header.workspace.template().is_none() && !self.is_elsewhere
    }

    fn overlaps(&self, folder: &Path) -> bool {
        let root = &self.workspace.settings().root;
        self.is_local() && (root.starts_with(folder) || folder.starts_with(root))
    }

    fn has_announced(&self) -> bool {
        Arc::strong_count(&self.checkpointing.announced) > 1
    }
}
