//! The host's settings. The file's shape is the settings' shape; `docs/configuration.md` lists them.

mod kube;
mod models;
mod oidc;
mod peers;
mod roles;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use wharfd_store::ApprovalMode;

pub use self::kube::{KubeTable, Template};
pub use self::models::Models;
pub use self::oidc::OidcTable;
pub(crate) use self::peers::PeerTable;
pub use self::roles::{Quotas, Rank, Role, Roles};
use crate::Home;

/// The message names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub bind: IpAddr,
    pub port: u16,
    pub roots: Vec<PathBuf>,
    #[serde(deserialize_with = "choice")]
    pub transport: Transport,
    #[serde(deserialize_with = "choice")]
    pub mcp_mode: McpMode,
    pub public_url: Option<url::Url>,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub mirror_log: bool,
    #[serde(deserialize_with = "some_choice")]
    pub approval: Option<ApprovalMode>,
    #[serde(deserialize_with = "choice")]
    pub sandbox: SandboxMode,
    pub network: bool,
    pub grants: Grants,
    pub default_model: Option<String>,
    pub(crate) models: BTreeMap<String, models::ModelTable>,
    pub(crate) agents: BTreeMap<String, PeerTable>,
    pub(crate) mcp_servers: BTreeMap<String, PeerTable>,
    pub(crate) roles: BTreeMap<String, roles::RoleTable>,
    pub oidc: Option<OidcTable>,
    /// The URL of a Postgres database, in place of the files in the home.
    pub store: Option<String>,
    pub kube: KubeTable,
    pub templates: BTreeMap<String, Template>,
    pub limits: Limits,
    /// The file that was named in place of the home's.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxMode {
    Auto,
    Required,
    Off,
}

/// What commands get beyond the sandbox's own policy.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Names of the host's variables.
    pub env: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpMode {
    Stateless,
    Stateful,
}

/// The faces that a host serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    All,
    Mcp,
    Rest,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub request_bytes: usize,
    pub result_bytes: usize,
    pub steps: NonZeroU32,
    pub turn_tokens: Option<NonZeroU64>,
    pub wait_seconds: u32,
    pub terminals: NonZeroUsize,
    pub scrollback_bytes: usize,
    pub checkpoint_file_bytes: u64,
    pub checkpoint_files: usize,
    pub checkpoint_bytes: u64,
    pub agent_idle_seconds: u32,
    pub drain_seconds: u32,
    pub heartbeat_seconds: NonZeroU32,
    pub transport_sessions: NonZeroUsize,
    pub transport_idle_seconds: NonZeroU32,
}

impl Default for Config {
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
            grants: Grants::default(),
            default_model: None,
            models: BTreeMap::new(),
            agents: BTreeMap::new(),
            mcp_servers: BTreeMap::new(),
            transport: Transport::All,
            public_url: None,
            roles: BTreeMap::new(),
            oidc: None,
            store: None,
            kube: KubeTable::default(),
            templates: BTreeMap::new(),
            limits: Limits::default(),
            file: None,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 16 << 20,
            result_bytes: 32 << 10,
            steps: const { NonZeroU32::new(100).unwrap() },
            turn_tokens: None,
            wait_seconds: 3600,
            terminals: const { NonZeroUsize::new(64).unwrap() },
            scrollback_bytes: 16 << 20,
            checkpoint_file_bytes: 16 << 20,
            checkpoint_files: 250_000,
            checkpoint_bytes: 4 << 30,
            agent_idle_seconds: 300,
            drain_seconds: 10,
            heartbeat_seconds: const { NonZeroU32::new(10).unwrap() },
            transport_sessions: const { NonZeroUsize::new(1000).unwrap() },
            transport_idle_seconds: const { NonZeroU32::new(24 * 3600).unwrap() },
        }
    }
}

impl Limits {
    /// The longest that a waiting call or a stream stays silent.
    pub fn heartbeat(&self) -> Duration {
        Duration::from_secs(self.heartbeat_seconds.get().into())
    }
}

impl Config {
    /// Reads `file`, or else the home's `config.toml` if there is one.
    pub fn load(home: &Home, file: Option<&Path>) -> Result<Self, ConfigError> {
        let path = file.map_or_else(|| home.join("config.toml"), Path::to_owned);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && file.is_none() => {
                Vec::new()
            }
            read => read
                .map_err(|error| ConfigError(format!("cannot read {}: {error}", path.display())))?,
        };
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed || text.contains('\0') {
            return Err(ConfigError(format!(
                "{} is neither UTF-8 nor UTF-16 with a byte order mark. Save it as UTF-8",
                path.display()
            )));
        }
        // The parser's own rendering quotes the line, which may hold a key.
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let before = &text[..error.span().map_or(0, |span| span.start)];
            let line = before.matches('\n').count() + 1;
            ConfigError(format!("{}, line {line}: {}", path.display(), error.message().trim()))
        })?;
        let path = std::path::absolute(&path).unwrap_or(path);
        let Self { roots, grants, agents, mcp_servers, roles, .. } = &mut config;
        let of_roles = roles.values_mut().flat_map(|role| &mut role.roots);
        let of_peers =
            agents.values_mut().chain(mcp_servers.values_mut()).flat_map(PeerTable::paths);
        for named in roots
            .iter_mut()
            .chain(&mut grants.read)
            .chain(&mut grants.write)
            .chain(of_peers)
            .chain(of_roles)
        {
            *named = path.with_file_name("").join(Home::expand(named));
        }
        let in_folder = |url: String| wharfd_store::with_files_in(&url, &path.with_file_name(""));
        config.store = config.store.take().map(in_folder);
        config.file = file.map(|_| path);
        Ok(config)
    }

    /// The URL of the store, unless that is the home's files.
    pub fn store_url(&self) -> Result<Option<&str>, ConfigError> {
        let is_postgres =
            |url: &str| url.starts_with("postgres://") || url.starts_with("postgresql://");
        match self.store.as_deref().filter(|url| !url.is_empty()) {
            Some(url) if !is_postgres(url) => Err(ConfigError(
                "store must be a URL such as postgres://user@db.example.com/wharf".into(),
            )),
            url => Ok(url),
        }
    }

    pub(crate) fn admits(&self, folder: &Path) -> bool {
        self.roots.is_empty() || self.roots.iter().any(|root| folder.starts_with(root))
    }

    /// Checks it, and takes the variables that it names from this process.
    pub fn resolve(&mut self) -> Result<(Models, Roles), ConfigError> {
        self.check()?;
        self.resolve_peers()?;
        self.store_url()?;
        Ok((Models::resolve(self)?, Roles::resolve(self)?))
    }

    /// Takes the variables that agents and MCP servers are granted from this process.
    pub(crate) fn resolve_peers(&mut self) -> Result<(), ConfigError> {
        for (kind, tables) in [("agents", &mut self.agents), ("mcp_servers", &mut self.mcp_servers)]
        {
            for (name, table) in tables {
                table
                    .resolve(kind == "agents")
                    .map_err(|why| ConfigError(format!("[{kind}.{name}]: {why}")))?;
            }
        }
        Ok(())
    }

    /// Checks what the file's types cannot, once flags and the environment have had their say.
    pub fn check(&mut self) -> Result<(), ConfigError> {
        for root in &mut self.roots {
            *root = root.canonicalize().ok().filter(|root| root.is_dir()).ok_or_else(|| {
                ConfigError(format!(
                    "the root {} is not a folder: make it or correct it",
                    root.display()
                ))
            })?;
        }
        let Limits { request_bytes, result_bytes, scrollback_bytes, .. } = self.limits;
        for (key, bytes) in [
            ("request_bytes", request_bytes),
            ("result_bytes", result_bytes),
            ("scrollback_bytes", scrollback_bytes),
        ] {
            if !(1024..=64 << 20).contains(&bytes) {
                return Err(ConfigError(format!("limits.{key} must be from 1024 to {}", 64 << 20)));
            }
        }
        let peers = self.agents.values_mut().chain(self.mcp_servers.values_mut());
        let of_peers = peers.flat_map(|peer| peer.read.iter_mut().chain(&mut peer.write));
        for grant in self.grants.read.iter_mut().chain(&mut self.grants.write).chain(of_peers) {
            // Links on the way to the user's home are the system's.
            let user = std::env::home_dir().unwrap_or_default();
            if let Some(link) =
                grant.ancestors().find(|part| part.is_symlink() && !user.starts_with(part))
            {
                return Err(ConfigError(format!(
                    "grants: {} is a link, which a command could have made. Name its target",
                    link.display()
                )));
            }
            *grant = grant.canonicalize().unwrap_or(grant.clone());
        }
        if let Some(name) = self.grants.env.iter().find(|name| name.starts_with("WHARF_")) {
            return Err(ConfigError(format!("grants.env: {name} is the host's own. Remove it")));
        }
        if self.kube.namespace.is_none() && !self.templates.is_empty() {
            return Err(ConfigError(
                "[templates] needs a cluster: pass --kube-namespace, or set namespace under [kube]"
                    .into(),
            ));
        }
        crate::sandbox::check(self)
    }
}

/// Reads one of a few words. The error lists them whatever was given, such as `false`.
fn choice<'de, D: Deserializer<'de>, T: DeserializeOwned>(value: D) -> Result<T, D::Error> {
    let value = toml::Value::deserialize(value)?;
    setting(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        .map_err(D::Error::custom)
}

fn some_choice<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    value: D,
) -> Result<Option<T>, D::Error> {
    choice(value).map(Some)
}

/// Reads a setting from a flag or a variable, as the file would give it.
pub fn setting<T: DeserializeOwned>(text: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(serde::de::value::StrDeserializer::new(text))
}
