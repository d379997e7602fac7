//! `config.toml`, parsed but not yet checked. The struct has the same shape as the file.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use wharfd_protocol::{ApprovalMode, HostPattern, PathPattern};

use crate::choice::{McpMode, SandboxMode, Transport, choice, optional_choice};
use crate::commands::CommandRules;
use crate::environment::{Environment, expand_tilde};
use crate::error::ConfigError;
use crate::grants::{Grants, canonical_grant};
use crate::home::Home;
use crate::kube::{KubeTable, Template};
use crate::limits::Limits;
use crate::models::ModelTable;
use crate::notify::NotifyTable;
use crate::oidc::OidcTable;
use crate::peers::PeerTable;
use crate::roles::{RoleTable, Roles};
use crate::{store_url, toml_file};

/// The input to [`Config::resolve`](crate::config::Config::resolve).
///
/// Commands that do not serve, such as `wharf token`, read only the part that they need from here.
/// That lets them work in a shell that lacks the host's variables, such as its API keys.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
    pub(crate) bind: IpAddr,
    pub port: u16,
    pub(crate) roots: Vec<PathBuf>,
    #[serde(deserialize_with = "choice")]
    pub(crate) transport: Transport,
    #[serde(deserialize_with = "choice")]
    pub(crate) mcp_mode: McpMode,
    pub(crate) public_url: Option<url::Url>,
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) mirror_log: bool,
    #[serde(deserialize_with = "optional_choice")]
    pub(crate) approval: Option<ApprovalMode>,
    #[serde(deserialize_with = "choice")]
    pub sandbox: SandboxMode,
    pub network: bool,
    pub(crate) egress: Option<Vec<HostPattern>>,
    pub(crate) hide: Vec<PathPattern>,
    pub(crate) grants: Grants,
    pub(crate) commands: CommandRules,
    pub(crate) default_model: Option<String>,
    pub(crate) models: BTreeMap<String, ModelTable>,
    pub(crate) default_agent: Option<String>,
    pub(crate) agents: BTreeMap<String, PeerTable>,
    pub(crate) mcp_servers: BTreeMap<String, PeerTable>,
    pub(crate) notify: Vec<NotifyTable>,
    pub(crate) roles: BTreeMap<String, RoleTable>,
    pub(crate) oidc: Option<OidcTable>,
    pub(crate) store: Option<String>,
    pub(crate) kube: KubeTable,
    pub(crate) templates: BTreeMap<String, Template>,
    pub(crate) limits: Limits,
    /// The file's absolute path, if it was named with `--config`.
    #[serde(skip)]
    pub(crate) named_path: Option<PathBuf>,
}

impl Default for ConfigFile {
    fn default() -> Self {
        Self {
            bind: Ipv4Addr::LOCALHOST.into(),
            port: 7420,
            roots: Vec::new(),
            mcp_mode: McpMode::Stateless,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            mirror_log: false,
            approval: None,
            sandbox: SandboxMode::Auto,
            network: true,
            egress: None,
            hide: Vec::new(),
            grants: Grants::default(),
            commands: CommandRules::default(),
            default_model: None,
            models: BTreeMap::new(),
            default_agent: None,
            agents: BTreeMap::new(),
            mcp_servers: BTreeMap::new(),
            transport: Transport::All,
            public_url: None,
            notify: Vec::new(),
            roles: BTreeMap::new(),
            oidc: None,
            store: None,
            kube: KubeTable::default(),
            templates: BTreeMap::new(),
            limits: Limits::default(),
            named_path: None,
        }
    }
}

impl ConfigFile {
    /// Reads the `named` file, which must exist, or else the home's `config.toml`, which need not.
    pub fn load(
        home: &Home,
        named: Option<&Path>,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let path = named.map_or_else(|| home.join("config.toml"), Path::to_owned);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && named.is_none() => {
                Vec::new()
            }
            read => read
                .map_err(|error| ConfigError(format!("cannot read {}: {error}", path.display())))?,
        };
        let file = Self::parse(&bytes, &path, environment)?;
        Ok(Self { named_path: named.map(absolute), ..file })
    }

    /// Parses the contents of the file at `path`. Relative paths in it start from that file's folder.
    pub fn parse(
        bytes: &[u8],
        path: &Path,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let file: Self = toml_file::parse(bytes, path)?;
        Ok(file.with_paths_from(&absolute(path).with_file_name(""), environment))
    }

    /// The Postgres URL in `flag` or else in the file. `None` means the files in the home.
    pub fn store_url(&self, flag: Option<String>) -> Result<Option<String>, ConfigError> {
        store_url::checked(flag.or_else(|| self.store.clone()))
    }

    pub fn roles(&self) -> Result<Roles, ConfigError> {
        Roles::resolve(&self.roles)
    }

    /// Checks the roots, limits, grants and templates, none of which depend on the host's variables.
    /// `wharf doctor` uses this while a host runs, since that host may have other variables.
    pub fn check(&self, environment: &Environment) -> Result<(), ConfigError> {
        self.clone().with_checked_paths(environment).map(drop)
    }

    /// Does the work of [`Self::check`], and makes the roots and the granted paths canonical.
    pub(crate) fn with_checked_paths(
        mut self,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        for root in &mut self.roots {
            *root = root.canonicalize().ok().filter(|root| root.is_dir()).ok_or_else(|| {
                ConfigError(format!(
                    "the root {} is not a folder: make it or correct it",
                    root.display()
                ))
            })?;
        }
        self.limits.check()?;
        let peers = self.agents.values_mut().chain(self.mcp_servers.values_mut());
        let peer_grants = peers.flat_map(|peer| peer.read.iter_mut().chain(&mut peer.write));
        for grant in self.grants.read.iter_mut().chain(&mut self.grants.write).chain(peer_grants) {
            *grant = canonical_grant(grant, environment)?;
        }
        self.grants.check_variables()?;
        if self.kube.namespace.is_none() && !self.templates.is_empty() {
            return Err(ConfigError(
                "[templates] needs a cluster: pass --kube-namespace, or set namespace under [kube]"
                    .into(),
            ));
        }
        Ok(self)
    }

    /// Expands `~` in every path, and joins relative paths to `folder`.
    fn with_paths_from(mut self, folder: &Path, environment: &Environment) -> Self {
        let Self { roots, grants, agents, mcp_servers, roles, .. } = &mut self;
        let peers = agents.values_mut().chain(mcp_servers.values_mut());
        let paths = roots
            .iter_mut()
            .chain(&mut grants.read)
            .chain(&mut grants.write)
            .chain(peers.flat_map(PeerTable::paths))
            .chain(roles.values_mut().flat_map(|role| &mut role.roots));
        for path in paths {
            *path = folder.join(expand_tilde(path, environment.user_home()));
        }
        self.store = self.store.map(|url| store_url::resolve_tls_paths(&url, folder));
        self
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

#[cfg(test)]
mod tests;
