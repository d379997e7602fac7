//! A workspace on the machine of another replica. This host can read the session's log and stop its
//! turn, but cannot touch its files.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use wharfd_protocol::tools::{Port, SandboxStatus};
use wharfd_protocol::{ApprovalMode, Code, Error, Result};
use wharfd_workspace::{Sandbox, Settings, Workspace};

use super::Location;
use super::local::Local;

/// Replicas are meant to share one config, so this machine's settings stand in for the other's.
pub(super) struct OtherMachine(pub Arc<Local>);

fn unreachable() -> Error {
    Code::Unavailable.because(
        "This session's workspace is on the machine of another replica. Only that replica can work in \
         it, and only while it keeps its home folder.",
    )
}

impl Location for OtherMachine {
    fn require_reachable(&self) -> Result<()> {
        Err(unreachable())
    }

    fn is_on_this_machine(&self) -> bool {
        false
    }

    fn is_reachable_from_any_host(&self) -> bool {
        false
    }

    fn lock_timeout(&self) -> Option<Duration> {
        None
    }

    fn default_approval(&self) -> ApprovalMode {
        self.0.default_approval()
    }

    fn sandbox<'a>(&'a self, _: &'a str, _: bool) -> BoxFuture<'a, Result<Option<Sandbox>>> {
        Box::pin(ready(Err(unreachable())))
    }

    fn check_enforceable(&self, _: &Settings) -> Result<()> {
        Err(unreachable())
    }

    fn survey<'a>(
        &'a self,
        workspace: &'a Arc<Workspace>,
    ) -> BoxFuture<'a, Result<(SandboxStatus, Vec<Port>)>> {
        self.0.survey(workspace)
    }

    fn denial_hint(&self, _: &str, _: &Settings, _: bool) -> Option<String> {
        None
    }

    fn discard<'a>(&'a self, _: &'a Arc<Workspace>) -> BoxFuture<'a, ()> {
        Box::pin(ready(()))
    }
}
