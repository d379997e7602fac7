//! What a workspace needs from the cluster that runs its pod.

use futures::future::BoxFuture;

use crate::api::Stream;
use crate::error::Result;

/// Starts, connects to and deletes one session's pod.
pub trait PodControl: Send + Sync {
    fn make_volume(&self) -> BoxFuture<'_, Result<()>>;

    /// Runs a new `wharf work` in the pod, and returns its stdin and stdout. If no pod is running,
    /// this starts one if `may_start` is true, and otherwise returns `None`.
    fn dial(&self, may_start: bool) -> BoxFuture<'_, Result<Option<Stream>>>;

    /// Deletes the pod. If `volume` is true, it deletes the volume and its files too.
    fn release(&self, volume: bool) -> BoxFuture<'_, Result<()>>;
}
