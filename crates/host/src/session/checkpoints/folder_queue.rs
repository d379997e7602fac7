//! A queue of work in folders, in which work waits only for earlier work in an overlapping folder.

use std::path::{Path, PathBuf};

use tokio_util::sync::{CancellationToken, DropGuard};

/// Each folder has a token that is set when the work in it has ended.
#[derive(Default)]
pub(super) struct FolderQueue(parking_lot::Mutex<Vec<(PathBuf, CancellationToken)>>);

impl FolderQueue {
    /// Adds work that lasts until the guard is dropped. The future waits for the earlier work.
    pub fn join(&self, folder: &Path) -> (DropGuard, impl Future<Output = ()> + use<>) {
        let (mut queue, ended) = (self.0.lock(), CancellationToken::new());
        queue.retain(|(_, ended)| !ended.is_cancelled());
        let earlier = await_overlapping(&queue, folder);
        queue.push((folder.into(), ended.clone()));
        (ended.drop_guard(), earlier)
    }

    /// Waits for the work that is in the queue now.
    pub fn await_current(&self, folder: &Path) -> impl Future<Output = ()> + use<> {
        await_overlapping(&self.0.lock(), folder)
    }
}

fn await_overlapping(
    queue: &[(PathBuf, CancellationToken)],
    folder: &Path,
) -> impl Future<Output = ()> + use<> {
    let overlapping = queue.iter().filter(|(other, _)| overlap(other, folder));
    let tokens: Vec<_> = overlapping.map(|(_, ended)| ended.clone()).collect();
    async move {
        for ended in tokens {
            ended.cancelled().await;
        }
    }
}

/// Whether one folder is, or is inside, the other.
pub(super) fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn work_waits_only_for_earlier_work_in_an_overlapping_folder() {
        let queue = FolderQueue::default();
        let (first, _) = queue.join("/shop/web".as_ref());
        for (folder, waits) in [
            ("/shop/web", true),
            ("/shop", true),
            ("/shop/web/src", true),
            ("/shop/website", false),
            ("/blog", false),
        ] {
            let (_guard, earlier) = queue.join(folder.as_ref());
            assert_eq!(earlier.now_or_never().is_none(), waits, "{folder}");
        }
        let (_second, earlier) = queue.join("/shop".as_ref());
        let (_third, _) = queue.join("/shop".as_ref());
        drop(first);
        assert!(earlier.now_or_never().is_some());
    }
}
