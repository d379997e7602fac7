//! A workspace on this machine. Its programs are confined by the kernel's sandbox, if there is one.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use wharfd_config::{Config, Home};
use wharfd_protocol::tools::SandboxStatus;
use wharfd_protocol::{ApprovalMode, Code, Result};
use wharfd_store::HOST_OWNER;
use wharfd_workspace::{Abilities, End, Sandbox, Workspace};

use super::Location;
use super::sandbox_mode::{enforced, sandbox_abilities};
use crate::session::Storage;

pub(super) struct Local {
    config: Arc<Config>,
    home: Home,
    storage: Storage,
    /// The error says why there is no sandbox.
    abilities: std::result::Result<Abilities, &'static str>,
}

impl Local {
    pub fn new(config: Arc<Config>, home: Home, storage: Storage) -> Self {
        Self { abilities: sandbox_abilities(config.sandbox), config, home, storage }
    }

    async fn sandbox_for(&self, owner: &str, read_only: bool) -> Result<Option<Sandbox>> {
        let is_host_owner = owner == HOST_OWNER;
        match self.abilities {
            Ok(_) => {}
            Err(_) if is_host_owner && !read_only => return Ok(None),
            Err(why) => {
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
        let safe = if self.abilities.is_ok() { ApprovalMode::Auto } else { ApprovalMode::Ask };
        self.config.approval.unwrap_or(safe)
    }

    fn sandbox<'a>(
        &'a self,
        owner: &'a str,
        read_only: bool,
    ) -> BoxFuture<'a, Result<Option<Sandbox>>> {
        Box::pin(self.sandbox_for(owner, read_only))
    }

    fn sandbox_status(&self) -> SandboxStatus {
        match self.abilities {
            Ok(abilities) => enforced(abilities, self.config.network),
            Err(why) => {
                SandboxStatus { reason: Some(why.into()), network: true, ..Default::default() }
            }
        }
    }

    fn denial_hint(&self, output: &str, read_only: bool) -> Option<String> {
        self.abilities.ok().and_then(|_| denial_hint(output, read_only, self.config.network))
    }

    fn discard<'a>(&'a self, workspace: &'a Arc<Workspace>) -> BoxFuture<'a, ()> {
        Box::pin(async { _ = workspace.call(End::All, &CancellationToken::new()).await })
    }
}

fn denial_hint(output: &str, read_only: bool, has_network: bool) -> Option<String> {
    let output = output.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| output.contains(phrase));
    let denied =
        says(&["permission denied", "operation not permitted", "eacces", "eperm", "out of pty"]);
    let unresolved =
        says(&["could not resolve", "name resolution", "getaddrinfo", "failed to connect"]);
    let files = if read_only {
        "The session's approval is read_only, so only $TMPDIR can be written."
    } else {
        "Only the workspace and $TMPDIR can be written, and most of the home is closed. The user can \
         open a path with read or write under [grants] in the host's config.toml."
    };
    let network = "The network is off: the host's config.toml has network = false.";
    let causes =
        [denied.then_some(files), (!has_network && (denied || unresolved)).then_some(network)];
    let causes: Vec<_> = causes.into_iter().flatten().collect();
    (!causes.is_empty()).then(|| format!("The sandbox may have denied this. {}", causes.join(" ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_names_only_the_settings_that_could_have_caused_the_output() {
        let settings = ["[grants]", "read_only", "network = false"];
        for (output, read_only, has_network, named) in [
            ("touch: x: Permission denied", false, true, [true, false, false]),
            ("Error: EACCES", true, true, [false, true, false]),
            ("socket: Operation not permitted", false, false, [true, false, true]),
            ("Could not resolve host", false, false, [false, false, true]),
            ("Could not resolve host", false, true, [false; 3]),
            ("2 tests failed", true, false, [false; 3]),
        ] {
            let hint = denial_hint(output, read_only, has_network);
            assert_eq!(hint.is_some(), named.contains(&true), "{output}");
            let hint = hint.unwrap_or_default();
            assert_eq!(settings.map(|setting| hint.contains(setting)), named, "{output}");
        }
    }
}
