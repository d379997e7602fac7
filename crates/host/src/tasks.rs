//! The work that belongs to the host and not to a request, and the signal that the host is stopping.

use std::time::Duration;

use futures::FutureExt;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, WaitForCancellationFuture};
use tokio_util::task::TaskTracker;
use wharfd_protocol::{Code, Error, Result};

/// Work is boxed before it is spawned, so that tokio's task code is not compiled again for each caller.
#[derive(Clone, Default)]
pub(crate) struct Tasks {
    tracker: TaskTracker,
    stopping: CancellationToken,
}

impl Tasks {
    /// Runs work that the host lets finish before it exits, such as a turn or a call with an effect.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.tracker.spawn(work.boxed())
    }

    /// Runs work that is dropped as soon as the host begins to stop.
    pub fn spawn_background(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(work.boxed()));
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// Completes when the host begins to stop.
    pub fn stopping(&self) -> WaitForCancellationFuture<'_> {
        self.stopping.cancelled()
    }

    /// Tells all work that the host is stopping. Returns whether it finished within `timeout`.
    pub async fn drain(&self, timeout: Duration) -> bool {
        self.stopping.cancel();
        self.tracker.close();
        tokio::time::timeout(timeout, self.tracker.wait()).await.is_ok()
    }
}

/// Runs work that blocks on a thread of its own. The work goes on if the future is dropped.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    wharfd_workspace::on_blocking_pool(work).await.map_err(Error::bug)?
}

pub(crate) fn shutting_down() -> Error {
    Code::Unavailable.because("The host is shutting down. Call again once it is back.")
}

pub(crate) fn turn_cancelled() -> Error {
    Code::Unavailable.because("The turn was cancelled.")
}
