//! Which sandbox a session gets, and what is said of it.

use std::path::Path;
use std::sync::Arc;

use wharfd_protocol::tools::SandboxStatus;
use wharfd_store::ApprovalMode;
use wharfd_workspace::{Abilities, POD_FOLDER, Sandbox, sandbox_abilities};

use crate::access::OWNER;
use crate::config::{ConfigError, SandboxMode};
use crate::session::Session;
use crate::{Code, Host, Result};

const NO_KERNEL: &str = "this kernel has no Landlock, or one older than that of Linux 6.2";

/// What will confine commands, or why nothing will.
pub(crate) fn abilities(mode: SandboxMode) -> std::result::Result<Abilities, &'static str> {
    match mode {
        SandboxMode::Off => Err("the config has sandbox = \"off\""),
        SandboxMode::Auto | SandboxMode::Required => sandbox_abilities().ok_or(NO_KERNEL),
    }
}

/// A setting that promises confinement stops the host if it cannot be kept.
pub fn check_sandbox(mode: SandboxMode, network: bool) -> std::result::Result<(), ConfigError> {
    let promise = match (mode, network) {
        (SandboxMode::Required, _) => "sandbox = \"required\"",
        (_, false) => "network = false",
        _ => return Ok(()),
    };
    let refuse = |why| ConfigError(format!("{promise} needs the sandbox, but {why}"));
    abilities(mode).map(drop).map_err(refuse)
}

impl Host {
    /// Why commands run unconfined, if they do.
    pub fn why_no_sandbox(&self) -> Option<&'static str> {
        abilities(self.config.sandbox).err()
    }

    /// For the sessions that name none.
    pub(crate) fn usual_approval(&self) -> ApprovalMode {
        let usual =
            if self.why_no_sandbox().is_none() { ApprovalMode::Auto } else { ApprovalMode::Ask };
        self.config.approval.unwrap_or(usual)
    }

    pub(crate) fn approval_mode(&self, session: &Session) -> ApprovalMode {
        let in_pod = session
            .header
            .workspace
            .template()
            .is_some()
            .then(|| self.config.approval.unwrap_or(ApprovalMode::Auto));
        session.header.approval.or(in_pod).unwrap_or_else(|| self.usual_approval())
    }

    pub(crate) fn enforcement(&self, session: &Session) -> SandboxStatus {
        let of_pod =
            session.header.workspace.template().map(|_| Abilities { signals: true, sockets: true });
        match of_pod.map_or_else(|| abilities(self.config.sandbox), Ok) {
            Ok(Abilities { signals, sockets }) => SandboxStatus {
                enforced: true,
                reason: None,
                signals_confined: signals,
                sockets_confined: signals && sockets,
                network: self.config.network,
            },
            Err(why) => SandboxStatus {
                reason: Some(why.into()),
                network: true,
                ..SandboxStatus::default()
            },
        }
    }

    /// The sandbox for a program of this session. It fails where there is none and must be one.
    pub(crate) async fn sandbox(self: &Arc<Self>, session: &Session) -> Result<Option<Sandbox>> {
        let read_only = self.approval_mode(session) == ApprovalMode::ReadOnly;
        if session.header.workspace.template().is_none() {
            return self.sandbox_for(&session.header.owner, read_only).await;
        }
        // A pod is a sandbox. One more inside it is for what a pod does not forbid.
        Ok((read_only || !self.config.network).then(|| Sandbox {
            read_only,
            network: self.config.network,
            trusts_path: true,
            caches: Path::new(POD_FOLDER).join("caches"),
            ..Sandbox::default()
        }))
    }

    pub(crate) async fn sandbox_for(
        self: &Arc<Self>,
        owner: &str,
        read_only: bool,
    ) -> Result<Option<Sandbox>> {
        let is_owner = owner == OWNER;
        match self.why_no_sandbox() {
            None => {}
            Some(_) if !read_only && is_owner => return Ok(None),
            Some(why) => {
                let whose = if read_only { "a read_only session" } else { "anyone but the owner" };
                return Err(Code::Forbidden
                    .because(format!("Commands of {whose} need the sandbox, but {why}.")));
            }
        }
        let workspaces = self.with_store(|store| store.folders()).await?;
        Ok(Some(Sandbox {
            read_only,
            network: self.config.network,
            trusts_path: is_owner,
            read: self.config.grants.read.clone(),
            write: self.config.grants.write.clone(),
            caches: self.home.caches(owner),
            private: [self.home.path().to_owned()]
                .into_iter()
                .chain(self.config.file.clone())
                .collect(),
            workspaces,
        }))
    }

    /// Names the setting that would allow it, if output reads like something that the sandbox denied.
    pub(crate) fn denial_hint(&self, session: &Session, output: &str) -> Option<String> {
        if self.why_no_sandbox().is_some() || session.header.workspace.template().is_some() {
            return None;
        }
        let output = output.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| output.contains(phrase));
        let denied = says(&[
            "permission denied",
            "operation not permitted",
            "eacces",
            "eperm",
            "out of pty",
        ]);
        let unresolved =
            says(&["could not resolve", "name resolution", "getaddrinfo", "failed to connect"]);
        let files = match self.approval_mode(session) {
            ApprovalMode::ReadOnly => {
                "The session's approval is read_only, so only $TMPDIR can be written."
            }
            _ => {
                "Only the workspace and $TMPDIR can be written, and most of the home is closed. The \
                 user can open a path with read or write under [grants] in the host's config.toml."
            }
        };
        let network = "The network is off: the host's config.toml has network = false.";
        let causes = [
            denied.then_some(files),
            (!self.config.network && (denied || unresolved)).then_some(network),
        ];
        let causes: Vec<_> = causes.into_iter().flatten().collect();
        (!causes.is_empty())
            .then(|| format!("The sandbox may have denied this. {}", causes.join(" ")))
    }
}
