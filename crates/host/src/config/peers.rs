//! The programs and servers that turns talk to: `[agents.NAME]` and `[mcp_servers.NAME]`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;
use wharfd_store::ServerAddress;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PeerTable {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Names of the host's variables.
    pub pass_env: Vec<String>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// For an agent: paths in its home, and the host's files that are copied there.
    pub files: BTreeMap<PathBuf, PathBuf>,
    /// For an agent: the id of the ACP method to use when it asks for authentication.
    pub auth_method: Option<String>,
    /// For an MCP server, in place of `command`.
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub bearer_token_env: Option<String>,
    /// For an MCP server: which of its tools to offer, by its own names. All of them, if not set.
    pub tools: Option<Vec<String>>,
    /// For an MCP server: how long a call may take.
    pub timeout_seconds: Option<NonZeroU32>,
}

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
    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.read.iter_mut().chain(&mut self.write).chain(self.files.values_mut())
    }

    /// Checks the table, and puts the variables that it names into `env` and `headers`.
    pub fn resolve(&mut self, is_agent: bool) -> Result<(), String> {
        match (&self.command, &self.url) {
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
        let variable = |name: &String, missing: &str| match std::env::var(name) {
            _ if name.starts_with("WHARF_") => Err(format!("{name} is the host's own")),
            value => value.map_err(|_| format!("{missing} is not set")),
        };
        for name in &self.pass_env {
            self.env.insert(name.clone(), variable(name, &format!("pass_env: {name}"))?);
        }
        if let Some(name) = &self.bearer_token_env {
            // Not by name, since the token itself is easily put there.
            let token = variable(name, "the variable that bearer_token_env names")?;
            self.headers.insert("authorization".into(), format!("Bearer {token}"));
        }
        Ok(())
    }

    /// What may be a credential of this program.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let values = self.env.values().chain(self.headers.values()).chain(&self.url);
        values.map(|it| it.trim_start_matches("Bearer "))
    }

    pub fn redact(&self, text: String) -> String {
        wharfd_agent::redact(text, self.secrets())
    }
}
