//! A workspace in a pod. The pod is its sandbox, and every replica can reach it.

use std::future::ready;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use wharfd_config::Config;
use wharfd_protocol::tools::{Port, SandboxStatus};
use wharfd_protocol::{ApprovalMode, Code, Error, Result};
use wharfd_workspace::{POD_FOLDER, Sandbox, Settings, Workspace};

use super::Location;
use super::sandbox_mode::{resources, sandbox_status};

pub(super) struct Pod(pub Arc<Config>);

fn unenforceable(setting: &str) -> Error {
    let advice = match setting {
        "egress" => "Use a NetworkPolicy for pods",
        _ => "Keep secrets out of the pod",
    };
    Code::Unavailable.because(format!(
        "{setting} cannot be enforced in a pod. {advice}, and leave {setting} out of session_new and \
         the host's config.toml."
    ))
}

impl Location for Pod {
    /// The config may have gained `hide` or `egress` since the session was opened.
    fn require_reachable(&self) -> Result<()> {
        if self.0.hide.is_empty() { Ok(()) } else { Err(unenforceable("hide")) }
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
        if self.0.network && self.0.egress.is_some() {
            return Box::pin(ready(Err(unenforceable("egress"))));
        }
        let sandbox = (read_only || !self.0.network).then(|| Sandbox {
            read_only,
            network: self.0.network,
            trusts_path: true,
            caches: Path::new(POD_FOLDER).join("caches"),
            ..Sandbox::default()
        });
        Box::pin(ready(Ok(sandbox)))
    }

    fn check_enforceable(&self, settings: &Settings) -> Result<()> {
        settings.strict_setting().map_or(Ok(()), |setting| Err(unenforceable(setting)))
    }

    /// The pod has namespaces of its own, and its ports are not forwarded.
    fn survey<'a>(
        &'a self,
        _: &'a Arc<Workspace>,
    ) -> BoxFuture<'a, Result<(SandboxStatus, Vec<Port>)>> {
        let status = SandboxStatus {
            sockets_confined: true,
            limits_reason: (!resources(&self.0).is_unlimited())
                .then(|| "a pod has the limits of its template instead".into()),
            ..sandbox_status(true, None, self.0.network)
        };
        Box::pin(ready(Ok((status, Vec::new()))))
    }

    fn denial_hint(&self, _: &str, _: &Settings, _: bool) -> Option<String> {
        None
    }

    fn discard<'a>(&'a self, workspace: &'a Arc<Workspace>) -> BoxFuture<'a, ()> {
        Box::pin(async { _ = workspace.remove().await })
    }
}
