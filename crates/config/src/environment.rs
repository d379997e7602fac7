//! The environment variables that settings depend on, as a value that tests can make up.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Variables with this prefix configure the host and may hold its credentials, so the config may
/// not pass them on to other programs.
pub(crate) const HOST_PREFIX: &str = "WHARF_";

/// A snapshot of a process's environment. It is not `Debug`, because it holds API keys.
#[derive(Clone, Default)]
pub struct Environment {
    variables: BTreeMap<OsString, OsString>,
    /// The user's home folder, which `~` stands for. This is not Wharf's home.
    user_home: Option<PathBuf>,
}

impl Environment {
    /// The environment of this process.
    pub fn current() -> Self {
        let mut variables = BTreeMap::new();
        for (name, value) in std::env::vars_os() {
            // As with `getenv`, the first value counts if a name appears twice.
            variables.entry(name).or_insert(value);
        }
        Self { variables, user_home: std::env::home_dir() }
    }

    /// An environment with only these variables. `HOME` gives the user's home folder.
    pub fn with(variables: &[(&str, &str)]) -> Self {
        let variables: BTreeMap<OsString, OsString> =
            variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { user_home: variables.get(OsStr::new("HOME")).map(PathBuf::from), variables }
    }

    pub(crate) fn user_home(&self) -> Option<&Path> {
        self.user_home.as_deref()
    }

    pub(crate) fn path(&self, name: &str) -> Option<&Path> {
        self.variables.get(OsStr::new(name)).map(Path::new)
    }

    /// The variable's exact value, if it is set and is UTF-8.
    pub(crate) fn exact(&self, name: &str) -> Option<&str> {
        self.variables.get(OsStr::new(name))?.to_str()
    }

    /// The variable's value without surrounding whitespace. A blank value counts as not set.
    pub(crate) fn trimmed(&self, name: &str) -> Option<String> {
        self.exact(name).map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned)
    }
}

/// Replaces a leading `~` with the user's home folder, if that is known.
pub(crate) fn expand_tilde(path: &Path, user_home: Option<&Path>) -> PathBuf {
    match (path.strip_prefix("~"), user_home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}
