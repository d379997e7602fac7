//! The resolved settings: the file, the flags and the environment, combined and checked once.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use wharfd_protocol::{ApprovalMode, HostPattern, PathPattern};

use crate::agents::{self, Agent};
use crate::choice::{McpMode, SandboxMode, Transport};
use crate::commands::CommandRules;
use crate::environment::Environment;
use crate::error::ConfigError;
use crate::file::ConfigFile;
use crate::grants::Grants;
use crate::kube::{KubeTable, Template};
use crate::limits::Limits;
use crate::models::Models;
use crate::notify::{self, Receiver};
use crate::oidc::OidcTable;
use crate::peers::{self, PeerTable};
use crate::roles::Roles;

/// Settings from the command line, which take precedence over the file. The argument parser has
/// already fallen back to each flag's `WHARF_*` variable.
#[derive(Default)]
pub struct Overrides {
    pub bind: Option<IpAddr>,
    pub port: Option<u16>,
    /// If there are any, they replace all of the file's roots.
    pub roots: Vec<PathBuf>,
    pub transport: Option<Transport>,
    pub mcp_mode: Option<McpMode>,
    pub store: Option<String>,
    pub kube_namespace: Option<String>,
}

/// A host's settings. `docs/configuration.md` describes each one.
///
/// Only this crate can construct it, so it has always passed the checks in [`Config::resolve`].
/// The host and the server check the rest, which needs the kernel, the tool table or an HTTP parser.
#[non_exhaustive]
pub struct Config {
    pub bind: IpAddr,
    pub port: u16,
    /// The canonical folders under which sessions may be opened. If empty, any folder is allowed.
    pub roots: Vec<PathBuf>,
    pub transport: Transport,
    pub mcp_mode: McpMode,
    pub public_url: Option<url::Url>,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub mirror_log: bool,
    /// The approval mode for sessions that do not choose their own.
    pub approval: Option<ApprovalMode>,
    pub sandbox: SandboxMode,
    pub network: bool,
    pub egress: Option<Vec<HostPattern>>,
    pub hide: Vec<PathPattern>,
    pub grants: Grants,
    pub commands: CommandRules,
    pub models: Models,
    pub agents: BTreeMap<String, Agent>,
    /// The agent of a session that names neither an agent nor a model.
    pub default_agent: Option<String>,
    pub mcp_servers: BTreeMap<String, PeerTable>,
    pub notify: Vec<Receiver>,
    pub roles: Roles,
    pub oidc: Option<OidcTable>,
    /// The URL of a Postgres database. `None` means that the store is the files in the home.
    pub store: Option<String>,
    pub kube: KubeTable,
    pub templates: BTreeMap<String, Template>,
    pub limits: Limits,
    /// The absolute path of the config file, if it was named with `--config`.
    pub file: Option<PathBuf>,
}

impl Config {
    /// Applies the overrides, reads the variables that the file names, and returns the first error.
    pub fn resolve(
        file: ConfigFile,
        overrides: Overrides,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let file = overrides.apply_to(file).with_checked_paths(environment)?;
        let agents = agents::resolve(&file.agents, environment)?;
        if let Some(name) = file.default_agent.as_ref().filter(|it| !agents.contains_key(*it)) {
            let names = Vec::from_iter(agents.into_keys()).join(", ");
            return Err(ConfigError(format!(
                "default_agent is {name:?}, and must be one of: {names}"
            )));
        }
        Ok(Self {
            agents,
            mcp_servers: peers::resolve_servers(&file.mcp_servers, environment)?,
            store: file.store_url(None)?,
            models: Models::resolve(&file.models, file.default_model.as_deref(), environment)?,
            notify: notify::resolve(&file.notify, environment)?,
            roles: file.roles()?,
            default_agent: file.default_agent,
            bind: file.bind,
            port: file.port,
            roots: file.roots,
            transport: file.transport,
            mcp_mode: file.mcp_mode,
            public_url: file.public_url,
            allowed_hosts: file.allowed_hosts,
            allowed_origins: file.allowed_origins,
            mirror_log: file.mirror_log,
            approval: file.approval,
            sandbox: file.sandbox,
            network: file.network,
            egress: file.egress,
            hide: file.hide,
            grants: file.grants,
            commands: file.commands,
            oidc: file.oidc,
            kube: file.kube,
            templates: file.templates,
            limits: file.limits,
            file: file.named_path,
        })
    }

    /// Resolves the settings that `wharf doctor` examines when no host runs. It does not examine the
    /// store or the roles, so those get their defaults and cannot cause an error.
    pub fn resolve_for_diagnosis(
        file: ConfigFile,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let file = ConfigFile { store: None, roles: BTreeMap::new(), ..file };
        Self::resolve(file, Overrides::default(), environment)
    }

    /// Whether the host's roots allow a session in this canonical folder.
    pub fn allows_folder(&self, folder: &Path) -> bool {
        self.roots.is_empty() || self.roots.iter().any(|root| folder.starts_with(root))
    }
}

/// The settings with no file, no flags and no variables.
impl Default for Config {
    fn default() -> Self {
        Self::resolve(ConfigFile::default(), Overrides::default(), &Environment::default())
            .expect("the defaults are valid")
    }
}

impl Overrides {
    fn apply_to(self, file: ConfigFile) -> ConfigFile {
        ConfigFile {
            bind: self.bind.unwrap_or(file.bind),
            port: self.port.unwrap_or(file.port),
            roots: if self.roots.is_empty() { file.roots } else { self.roots },
            transport: self.transport.unwrap_or(file.transport),
            mcp_mode: self.mcp_mode.unwrap_or(file.mcp_mode),
            store: self.store.or(file.store),
            kube: KubeTable { namespace: self.kube_namespace.or(file.kube.namespace), ..file.kube },
            ..file
        }
    }
}

#[cfg(test)]
mod tests;
