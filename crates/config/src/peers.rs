//! Peers, which are the outside agents and MCP servers that turns talk to:
//! `[agents.NAME]` and `[mcp_servers.NAME]`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};
use wharfd_protocol::tools::ServerAddress;

use crate::environment::{Environment, HOST_PREFIX};
use crate::error::ConfigError;
use crate::secret::redact;

/// How to start or reach a peer. In a resolved config, `env` and `headers` include the values of the
/// variables that `pass_env` and `bearer_token_env` name.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PeerTable {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The names of the host's environment variables that the program inherits.
    pub pass_env: Vec<String>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// For an agent: maps a path in the agent's home folder to the host's file that is copied there.
    pub files: BTreeMap<PathBuf, PathBuf>,
    /// For an agent: the id of the ACP method to use when it asks for authentication.
    pub auth_method: Option<String>,
    /// For a preset: values to add to the agent's own settings file.
    pub settings: Map<String, Value>,
    /// For an MCP server: its URL, as an alternative to `command`.
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub bearer_token_env: Option<String>,
    /// For an MCP server: which of its tools to offer, by the server's names for them. `None` offers all.
    pub tools: Option<Vec<String>>,
    /// For an MCP server: how long a call may take.
    pub timeout_seconds: Option<NonZeroU32>,
}

/// Leaves out the fields that may hold credentials.
impl std::fmt::Debug for PeerTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PeerTable").field("command", &self.command).finish_non_exhaustive()
    }
}

impl From<ServerAddress> for PeerTable {
    fn from(ServerAddress { command, args, env, url, headers }: ServerAddress) -> Self {
        Self { command, args, env, url, headers, ..Self::default() }
    }
}

impl PeerTable {
    pub(crate) fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.read.iter_mut().chain(&mut self.write).chain(self.files.values_mut())
    }

    /// Checks the table, and reads the variables that it names.
    pub(crate) fn resolve(
        self,
        kind: PeerKind,
        name: &str,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let section = if kind == PeerKind::McpServer { "mcp_servers" } else { "agents" };
        let resolved = self.check(kind).and_then(|()| self.with_variables(environment));
        resolved.map_err(|why| ConfigError(format!("[{section}.{name}]: {why}")))
    }

    /// Checks that the keys suit this kind of peer, and that the files to copy exist.
    fn check(&self, kind: PeerKind) -> Result<(), String> {
        let is_agent = kind != PeerKind::McpServer;
        if kind != PeerKind::Preset && !self.settings.is_empty() {
            return Err("only a preset has settings, and its table has no command".into());
        }
        match (&self.command, &self.url) {
            (None, None) if kind == PeerKind::Preset => {}
            (Some(_), None) if is_agent || self.files.is_empty() => {}
            (Some(_), None) => return Err("only an agent has files".into()),
            _ if is_agent => return Err("it needs a command, and takes no url".into()),
            (None, Some(_)) => {}
            _ => return Err("it needs either a command or a url".into()),
        }
        if is_agent && (self.tools.is_some() || self.timeout_seconds.is_some()) {
            return Err("only an MCP server has tools and timeout_seconds".into());
        }
        if !is_agent && self.auth_method.is_some() {
            return Err("only an agent has auth_method".into());
        }
        if let Some((path, _)) =
            self.files.iter().find(|(inside, from)| inside.is_absolute() || !from.is_file())
        {
            return Err(format!(
                "files: {path:?} must be relative to its home, and be set to a file that exists"
            ));
        }
        Ok(())
    }

    /// Puts the values of the variables that the table names into `env` and `headers`.
    fn with_variables(mut self, environment: &Environment) -> Result<Self, String> {
        let variable = |name: &String, missing: &str| match environment.exact(name) {
            _ if name.starts_with(HOST_PREFIX) => Err(format!("{name} is the host's own")),
            value => value.map(str::to_owned).ok_or_else(|| format!("{missing} is not set")),
        };
        for name in &self.pass_env {
            self.env.insert(name.clone(), variable(name, &format!("pass_env: {name}"))?);
        }
        if let Some(name) = &self.bearer_token_env {
            // The error leaves out the name, because people put the token itself there by mistake.
            let token = variable(name, "the variable that bearer_token_env names")?;
            self.headers.insert("authorization".into(), format!("Bearer {token}"));
        }
        Ok(self)
    }

    /// The values that may be credentials of this peer.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let values = self.env.values().chain(self.headers.values()).chain(&self.url);
        values.map(|value| value.trim_start_matches("Bearer "))
    }

    pub fn redact(&self, text: String) -> String {
        redact(text, self.secrets())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PeerKind {
    Agent,
    /// A table that adds to an agent's preset.
    Preset,
    McpServer,
}

pub(crate) fn resolve_servers(
    tables: &BTreeMap<String, PeerTable>,
    environment: &Environment,
) -> Result<BTreeMap<String, PeerTable>, ConfigError> {
    let resolve_one = |(name, table): (&String, &PeerTable)| {
        Ok((name.clone(), table.clone().resolve(PeerKind::McpServer, name, environment)?))
    };
    tables.iter().map(resolve_one).collect()
}

#[cfg(test)]
mod tests;
