//! Everything that depends on where a workspace is: on this machine, on the machine of another replica,
//! or in a pod.

mod cluster;
mod denial_hint;
mod local;
mod logins;
mod other_machine;
mod pod;
mod sandbox_mode;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use wharfd_config::{Config, Home, SandboxMode};
use wharfd_protocol::tools::{Port, SandboxStatus};
use wharfd_protocol::{ApprovalMode, Egress, ListedIn, Result, SessionId};
use wharfd_store::{HOST_OWNER, Header, Place};
use wharfd_workspace::{
    Hidden, Limits, POD_FOLDER, Resources, Sandbox, Settings, Workspace, user_skill_folders,
};

pub(crate) use self::cluster::Pods;
pub use self::cluster::{Cluster, Templates};
use self::local::Local;
use self::other_machine::OtherMachine;
use self::pod::Pod;
pub use self::sandbox_mode::{check_sandbox, why_no_sandbox};
pub(crate) use self::sandbox_mode::{resources, sandbox_status, why_no_namespaces};
use super::Storage;

/// The longest that a connection to a pod stays open with no call on it. A pod counts as idle only once
/// no host is connected.
const MAX_LINGER_SECONDS: u32 = 60;

pub(crate) trait Location: Send + Sync {
    /// Fails if this host cannot work in the workspace.
    fn require_reachable(&self) -> Result<()>;

    /// Whether the workspace's paths are paths on this machine, where workspaces can overlap.
    fn is_on_this_machine(&self) -> bool;

    fn is_reachable_from_any_host(&self) -> bool;

    /// How long to wait for the lock on the session's files. `None` if only this host's own file work
    /// can hold that lock, so that the wait needs no limit.
    fn lock_timeout(&self) -> Option<Duration>;

    /// The approval mode of a session that has not chosen one.
    fn default_approval(&self) -> ApprovalMode;

    /// The sandbox for a program of `owner`'s session. Fails if one is required and unavailable.
    fn sandbox<'a>(
        &'a self,
        owner: &'a str,
        read_only: bool,
    ) -> BoxFuture<'a, Result<Option<Sandbox>>>;

    /// Fails if a session with these settings could run no program here.
    fn check_enforceable(&self, settings: &Settings) -> Result<()>;

    /// The state of the session's sandbox, and the ports that its programs listen on.
    fn survey<'a>(
        &'a self,
        workspace: &'a Arc<Workspace>,
    ) -> BoxFuture<'a, Result<(SandboxStatus, Vec<Port>)>>;

    /// If a program's output looks like a denial by the sandbox, says which setting would allow it.
    fn denial_hint(&self, output: &str, settings: &Settings, read_only: bool) -> Option<String>;

    /// Releases what a session had acquired before its creation failed.
    fn discard<'a>(&'a self, workspace: &'a Arc<Workspace>) -> BoxFuture<'a, ()>;
}

/// Gives each session its location and its workspace.
pub(crate) struct Locations {
    pub pods: Pods,
    /// This machine, where sessions are created unless they are in a pod.
    pub local: Arc<dyn Location>,
    other_machine: Arc<dyn Location>,
    pod: Arc<dyn Location>,
    config: Arc<Config>,
    home: Home,
}

impl Locations {
    pub fn new(config: Arc<Config>, home: Home, storage: Storage, pods: Pods) -> Self {
        let local = Arc::new(Local::new(config.clone(), home.clone(), storage));
        let (other_machine, pod) = (OtherMachine(local.clone()), Pod(config.clone()));
        Self {
            pods,
            local,
            other_machine: Arc::new(other_machine),
            pod: Arc::new(pod),
            config,
            home,
        }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn of(&self, header: &Header, is_on_other_machine: bool) -> Arc<dyn Location> {
        match header.workspace {
            Place::Pod { .. } => self.pod.clone(),
            _ if is_on_other_machine => self.other_machine.clone(),
            _ => self.local.clone(),
        }
    }

    /// The root folder of a session's workspace.
    pub fn root(&self, id: &SessionId, place: &Place) -> PathBuf {
        match place {
            Place::Folder { path } => path.clone(),
            Place::Scratch => self.home.managed(id),
            Place::Pod { .. } => Path::new(POD_FOLDER).join("workspace"),
            Place::Clone { subfolder, .. } => {
                self.home.managed(id).components().chain(subfolder.components()).collect()
            }
        }
    }

    /// `env` holds the `KEY=value` pairs that the session was opened with.
    pub fn workspace(&self, header: &Header, env: Vec<String>) -> Arc<Workspace> {
        let settings = self.local_settings(header, env);
        let Place::Pod { .. } = header.workspace else { return Workspace::local(settings) };
        let volume = Path::new(POD_FOLDER);
        let settings = Settings {
            run_folder: volume.join("run").join(header.session_id.as_str()),
            checkpoints: volume.join("checkpoints"),
            borrowed: volume.join("borrowed"),
            agent_home: volume.join("agent"),
            pool: None,
            private_folder: None,
            limits: Limits { resources: Resources::default(), ..settings.limits },
            ..settings
        };
        let linger = self.config.kube.idle_seconds.get().min(MAX_LINGER_SECONDS);
        Workspace::in_pod(settings, self.pods.control(header), Duration::from_secs(linger.into()))
    }

    /// The settings of a session that does not exist yet.
    pub fn settings(&self, header: &Header) -> Settings {
        self.local_settings(header, Vec::new())
    }

    fn local_settings(&self, header: &Header, env: Vec<String>) -> Settings {
        let (id, limits) = (&header.session_id, &self.config.limits);
        let (root, managed) = (self.root(id, &header.workspace), self.home.managed(id));
        let is_subfolder_of_clone = root != managed && root.starts_with(&managed);
        let repository = if is_subfolder_of_clone {
            Some((managed.clone(), managed.join(".git")))
        } else {
            header.repository.clone()
        };
        let top = repository.as_ref().map_or(&root, |(tree, _)| tree);
        let is_folder = matches!(header.workspace, Place::Folder { .. });
        let source = header.workspace.source_top().or(is_folder.then_some(top));
        Settings {
            pool: source.map(|source| self.home.pool(source)),
            egress: self.egress(header),
            hidden: self.hidden(header, top, &root),
            root,
            repository,
            session_id: id.to_string(),
            run_folder: self.home.run_folder(id),
            checkpoints: self.home.checkpoints(id),
            borrowed: self.home.borrowed(id),
            agent_home: self.home.agent_home(id),
            readable: Vec::new(),
            writable: Vec::new(),
            env,
            granted_env: self.config.grants.env.clone(),
            limits: Limits {
                result_bytes: limits.result_bytes,
                scrollback_bytes: limits.scrollback_bytes as u64,
                terminals: limits.terminals.get(),
                checkpoint_file_bytes: limits.checkpoint_file_bytes,
                checkpoint_files: limits.checkpoint_files,
                checkpoint_bytes: limits.checkpoint_bytes,
                watch_seconds: limits.watch_seconds,
                lock_seconds: self.config.kube.lock_seconds.get(),
                resources: resources(&self.config),
            },
            private_folder: (self.config.sandbox != SandboxMode::Off)
                .then(|| self.home.private(id)),
            granted_paths: [&self.config.grants.read[..], &self.config.grants.write].concat(),
            user_skills: if header.owner == HOST_OWNER { user_skill_folders() } else { Vec::new() },
            is_clone: header.workspace.base().is_some(),
        }
    }

    /// A preset adds its provider's hosts to the session's own lists, and never to the config's. With the
    /// network off there is nothing to let through.
    fn egress(&self, header: &Header) -> Egress {
        let mut egress = header.egress.clone();
        if let Some(preset) =
            header.agent.as_ref().and_then(|it| self.config.agents.get(it)?.preset)
        {
            egress.0.iter_mut().for_each(|list| list.hosts.extend_from_slice(&preset.hosts));
        }
        egress.narrow(ListedIn::Config, self.config.egress.clone());
        if self.config.network { egress } else { Egress::default() }
    }

    /// The config's patterns start from the top of the work tree, and also from the workspace.
    fn hidden(&self, header: &Header, top: &Path, root: &Path) -> Hidden {
        let subfolder = root.strip_prefix(top).unwrap_or(Path::new(""));
        let mut patterns = header.hide.clone();
        for pattern in self.config.hide.iter().flat_map(|it| [it.clone(), it.under(subfolder)]) {
            if !patterns.contains(&pattern) {
                patterns.push(pattern);
            }
        }
        // A grant may let programs read a clone's source.
        let source_top = header.workspace.source_top();
        Hidden { tops: [top].into_iter().chain(source_top).map(Into::into).collect(), patterns }
    }
}
