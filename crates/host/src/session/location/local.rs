//! A workspace on this machine. Its programs are confined by the kernel's sandbox, if there is one.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use wharfd_config::{Config, Home};
use wharfd_protocol::tools::SandboxStatus;
use wharfd_protocol::{ApprovalMode, Code, Result};
use wharfd_store::HOST_OWNER;
use wharfd_workspace::{End, Sandbox, UsesNamespaces, Workspace, landlock};

use super::Location;
use super::denial_hint::Circumstances;
use super::sandbox_mode::{sandbox_status, why_no_sandbox};
use crate::session::Storage;

pub(super) struct Local {
    config: Arc<Config>,
    home: Home,
    storage: Storage,
    why_no_sandbox: Option<&'static str>,
}

impl Local {
    pub fn new(config: Arc<Config>, home: Home, storage: Storage) -> Self {
        Self { why_no_sandbox: why_no_sandbox(config.sandbox), config, home, storage }
    }

    async fn sandbox_for(&self, owner: &str, read_only: bool) -> Result<Option<Sandbox>> {
        let is_host_owner = owner == HOST_OWNER;
        match self.why_no_sandbox {
            None => {}
            Some(_) if is_host_owner && !read_only => return Ok(None),
            Some(why) => {
                let whose = if read_only { "a read_only session" } else { "anyone but the owner" };
                return Err(Code::Forbidden
                    .because(format!("Commands of {whose} need the sandbox, but {why}.")));
            }
        }
        let private = [self.home.path().to_owned()].into_iter().chain(self.config.file.clone());
        Ok(Some(Sandbox {
            workspaces: self.storage.run(|store| store.folders()).await?,
            read_only,
            network: self.config.network,
            trusts_path: is_host_owner,
            read: self.config.grants.read.clone(),
            write: self.config.grants.write.clone(),
            caches: self.home.caches(owner),
            private: private.collect(),
        }))
    }
}

impl Location for Local {
    fn require_reachable(&self) -> Result<()> {
        Ok(())
    }

    fn is_on_this_machine(&self) -> bool {
        true
    }

    fn is_reachable_from_any_host(&self) -> bool {
        false
    }

    fn lock_timeout(&self) -> Option<Duration> {
        None
    }

    fn default_approval(&self) -> ApprovalMode {
        let safe =
            if self.why_no_sandbox.is_none() { ApprovalMode::Auto } else { ApprovalMode::Ask };
        self.config.approval.unwrap_or(safe)
    }

    fn sandbox<'a>(
        &'a self,
        owner: &'a str,
        read_only: bool,
    ) -> BoxFuture<'a, Result<Option<Sandbox>>> {
        Box::pin(self.sandbox_for(owner, read_only))
    }

    fn sandbox_status<'a>(
        &'a self,
        workspace: &'a Arc<Workspace>,
    ) -> BoxFuture<'a, Result<SandboxStatus>> {
        Box::pin(async move {
            if let Some(why) = self.why_no_sandbox {
                return Ok(SandboxStatus {
                    reason: Some(why.into()),
                    network: true,
                    ..Default::default()
                });
            }
            let namespaces = workspace.call(UsesNamespaces, &CancellationToken::new()).await?;
            Ok(sandbox_status(namespaces, landlock(), self.config.network))
        })
    }

    fn denial_hint(&self, output: &str, workspace: &Path, read_only: bool) -> Option<String> {
        let circumstances =
            Circumstances { workspace, read_only, has_network: self.config.network };
        self.why_no_sandbox.is_none().then(|| circumstances.hint(output))?
    }

    fn discard<'a>(&'a self, workspace: &'a Arc<Workspace>) -> BoxFuture<'a, ()> {
        Box::pin(async { _ = workspace.call(End::All, &CancellationToken::new()).await })
    }
}
