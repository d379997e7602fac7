//! What Wharf knows about a well-known agent. The values are in `presets.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};
use wharfd_protocol::HostPattern;

pub(super) static PRESETS: LazyLock<BTreeMap<String, Preset>> =
    LazyLock::new(|| toml::from_str(include_str!("presets.toml")).expect("the presets are valid"));

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preset {
    pub command: String,
    pub(super) args: Vec<String>,
    /// The programs that it runs from its own folder.
    pub(super) companions: Vec<String>,
    /// The command line that installs it.
    pub install: String,
    /// Its provider's hosts.
    pub hosts: Vec<HostPattern>,
    /// The host's variables that hold a key for it.
    pub keys: Vec<String>,
    /// The host's variables that it gets only with a key, because they say where the key is sent.
    pub(super) key_variables: Vec<String>,
    /// Like `key_variables`, for a setting that takes the value of a variable.
    pub(super) key_settings: BTreeMap<String, String>,
    /// The host's variables that it always gets.
    pub(super) variables: Vec<String>,
    /// The JSON or TOML file that gets its settings, relative to the folder of its state.
    pub(super) settings_file: PathBuf,
    /// A fork's copy of the agent's home leaves out the paths that begin with one of these.
    pub not_copied: Vec<String>,
    /// The paths in a project whose settings can stop the agent from asking, whatever Wharf sets.
    pub project_rules: Vec<String>,
    pub dialect: Dialect,
    pub(super) always: Layer,
    pub(super) with_key: Layer,
    pub(super) with_login: Layer,
    /// Added if the session may have to refuse a call or ask about it. An agent that asks with
    /// `always` alone needs none.
    pub(super) asking: Layer,
    pub login: SignIn,
}

/// Variables, settings and files that apply in some circumstance.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Layer {
    /// In a value, `{home}` is the agent's home in the session. `{state}` is the same, or else the
    /// login's folder. `{command}` is the shell text that runs the agent. `{password}` is new
    /// at each start.
    pub env: BTreeMap<String, String>,
    pub settings: Map<String, Value>,
    /// The text of files in the agent's home.
    pub files: BTreeMap<PathBuf, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignIn {
    /// The arguments with which the agent's program signs in.
    pub(super) args: Vec<String>,
    /// The agent is signed in once any of these exists in the login's folder.
    pub(super) files: Vec<PathBuf>,
    /// How the login's tokens begin, so that they can be redacted without being read.
    pub token_prefixes: Vec<String>,
    /// Whether the sign-in draws on the whole screen, as opposed to printing lines.
    pub full_screen: bool,
    pub hint: Option<String>,
}

/// How an agent uses ACP, where the protocol has no way to say so.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dialect {
    /// It takes a second prompt as guidance for the first, and then gives the same response to both.
    pub steers_by_prompt: bool,
    /// It gives a command's line only as the title of the call.
    pub command_is_title: bool,
}
