//! A workspace in a pod. The pod is its sandbox, and every replica can reach it.

use std::future::ready;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use wharfd_config::Config;
use wharfd_protocol::tools::SandboxStatus;
use wharfd_protocol::{ApprovalMode, Result};
use wharfd_workspace::{POD_FOLDER, Sandbox, Workspace};

use super::Location;
use super::sandbox_mode::sandbox_status;

pub(super) struct Pod(pub Arc<Config>);

impl Location for Pod {
    fn require_reachable(&self) -> Result<()> {
        Ok(())
    }

    fn is_on_this_machine(&self) -> bool {
        false
    }

    fn is_reachable_from_any_host(&self) -> bool {
        true
    }

    /// A replica or a worker that is stuck may be holding the lock.
    fn lock_timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.0.kube.lock_seconds.get().into()))
    }

    fn default_approval(&self) -> ApprovalMode {
        self.0.approval.unwrap_or(ApprovalMode::Auto)
    }

    /// A second sandbox inside the pod is needed only to forbid writing or the network.
    fn sandbox<'a>(
        &'a self,
        _: &'a str,
        read_only: bool,
    ) -> BoxFuture<'a, Result<Option<Sandbox>>> {
        let sandbox = (read_only || !self.0.network).then(|| Sandbox {
            read_only,
            network: self.0.network,
            trusts_path: true,
            caches: Path::new(POD_FOLDER).join("caches"),
            ..Sandbox::default()
        });
        Box::pin(ready(Ok(sandbox)))
    }

    /// The pod has namespaces of its own.
    fn sandbox_status<'a>(&'a self, _: &'a Arc<Workspace>) -> BoxFuture<'a, Result<SandboxStatus>> {
        let status =
            SandboxStatus { sockets_confined: true, ..sandbox_status(true, None, self.0.network) };
        Box::pin(ready(Ok(status)))
    }

    fn denial_hint(&self, _: &str, _: &Path, _: bool) -> Option<String> {
        None
    }

    fn discard<'a>(&'a self, workspace: &'a Arc<Workspace>) -> BoxFuture<'a, ()> {
        Box::pin(async { _ = workspace.remove().await })
    }
}
