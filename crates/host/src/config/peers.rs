//! The programs and servers that turns talk to: `[agents.NAME]` and `[mcp_servers.NAME]`.

use std::collections::BTreeMap;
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
    /// For an MCP server, in place of `command`.
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub bearer_token_env: Option<String>,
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
        if let Some((path, _)) =
            self.files.iter().find(|(inside, from)| inside.is_absolute() || !from.is_file())
        {
            return Err(format!(
                "files: {path:?} must be relative to its home, and be set to a file that exists"
            ));
        }
        let variable = |name: &String| match std::env::var(name) {
            _ if name.starts_with("WHARF_") => Err(format!("{name} is the host's own")),
            value => value.map_err(|_| {
                "a variable that pass_env or bearer_token_env names is not set".to_owned()
            }),
        };
        for name in &self.pass_env {
            self.env.insert(name.clone(), variable(name)?);
        }
        if let Some(name) = &self.bearer_token_env {
            self.headers.insert("authorization".into(), format!("Bearer {}", variable(name)?));
        }
        Ok(())
    }

    /// `text` without what may be a credential of this program.
    pub fn redact(&self, text: String) -> String {
        let values = self.env.values().chain(self.headers.values()).chain(&self.url);
        wharfd_agent::redact(text, values.map(|it| it.trim_start_matches("Bearer ")))
    }
}
