//! A workspace on this machine. Its programs are confined by the kernel's sandbox, if there is one.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use wharfd_config::{Config, Home};
use wharfd_protocol::tools::{Port, SandboxStatus};
use wharfd_protocol::{ApprovalMode, Code, Result};
use wharfd_store::HOST_OWNER;
use wharfd_workspace::{End, Sandbox, Settings, Survey, Surveyed, Workspace, landlock};

use super::Location;
use super::denial_hint::{Circumstances, Network};
use super::sandbox_mode::{sandbox_status, why_no_namespaces, why_no_sandbox};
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
            workspaces: self.storage.folders().await?,
            read_only,
            network: self.config.network,
            trusts_path: is_host_owner,
            read: self.config.grants.read.clone(),
            write: self.config.grants.write.clone(),
            caches: self.home.caches(owner),
            private: private.collect(),
            writes_whole_tree: false,
        }))
    }

    async fn survey_here(&self, workspace: &Workspace) -> Result<(SandboxStatus, Vec<Port>)> {
        let Surveyed { namespaces, why_unlimited, ports, refused_hosts } =
            workspace.call(Survey, &CancellationToken::new()).await?;
        let Settings { egress, hidden, limits, .. } = workspace.settings();
        let layers = match self.why_no_sandbox {
            None => sandbox_status(namespaces, landlock(), self.config.network),
            why => {
                SandboxStatus { reason: why.map(Into::into), network: true, ..Default::default() }
            }
        };
        let status = SandboxStatus {
            // Each network namespace has its own abstract sockets.
            sockets_confined: layers.sockets_confined || (namespaces && !egress.is_unrestricted()),
            limits: !limits.resources.is_unlimited() && why_unlimited.is_none(),
            limits_reason: why_unlimited,
            egress: egress.common().map(|hosts| hosts.into_iter().map(String::from).collect()),
            hide: hidden.patterns.iter().map(ToString::to_string).collect(),
            refused_hosts,
            ..layers
        };
        Ok((status, ports))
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

    fn check_enforceable(&self, settings: &Settings) -> Result<()> {
        let Some(setting) = settings.strict_setting() else { return Ok(()) };
        why_no_namespaces(self.config.sandbox).map_or(Ok(()), |why| {
            Err(Code::Unavailable.because(format!(
                "The session would have {setting}, which cannot be enforced here: {why}. \
                 `wharf doctor` gives the cure."
            )))
        })
    }

    fn survey<'a>(
        &'a self,
        workspace: &'a Arc<Workspace>,
    ) -> BoxFuture<'a, Result<(SandboxStatus, Vec<Port>)>> {
        Box::pin(self.survey_here(workspace))
    }

    fn denial_hint(&self, output: &str, settings: &Settings, read_only: bool) -> Option<String> {
        let circumstances = Circumstances {
            workspace: &settings.root,
            hidden: &settings.hidden,
            read_only,
            network: match (self.config.network, settings.egress.is_unrestricted()) {
                (false, _) => Network::Off,
                (true, false) => Network::ThroughProxy,
                (true, true) => Network::Direct,
            },
        };
        self.why_no_sandbox.is_none().then(|| circumstances.hint(output))?
    }

    fn discard<'a>(&'a self, workspace: &'a Arc<Workspace>) -> BoxFuture<'a, ()> {
        Box::pin(async { _ = workspace.call(End::All, &CancellationToken::new()).await })
    }
}
