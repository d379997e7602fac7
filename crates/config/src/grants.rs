//! The `[grants]` table: what commands may use beyond the sandbox's default policy.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::environment::{Environment, HOST_PREFIX};
use crate::error::ConfigError;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The names of the host's environment variables that commands inherit.
    pub env: Vec<String>,
}

impl Grants {
    pub(crate) fn check_variables(&self) -> Result<(), ConfigError> {
        match self.env.iter().find(|name| name.starts_with(HOST_PREFIX)) {
            Some(name) => {
                Err(ConfigError(format!("grants.env: {name} is the host's own. Remove it")))
            }
            None => Ok(()),
        }
    }
}

/// Makes a granted path canonical, if it exists. A path through a symbolic link is refused,
/// because a sandboxed command could have made the link in order to widen its own access.
pub(crate) fn canonical_grant(
    path: &Path,
    environment: &Environment,
) -> Result<PathBuf, ConfigError> {
    // Links above the user's home folder, such as `/home`, belong to the system and are trusted.
    let is_system_link = |link| environment.user_home().is_some_and(|home| home.starts_with(link));
    match path.ancestors().find(|part| part.is_symlink() && !is_system_link(*part)) {
        Some(link) => Err(ConfigError(format!(
            "grants: {} is a link, which a command could have made. Name its target",
            link.display()
        ))),
        None => Ok(path.canonicalize().unwrap_or_else(|_| path.to_owned())),
    }
}
