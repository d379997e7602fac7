//! The outside agents: the presets, and the config's `[agents.NAME]` tables.
//!
//! A table with a `command` is an agent of its own, even if a preset has its name. A table without one
//! adds to that preset.

mod installed;
mod launch;
mod preset;

use std::collections::BTreeMap;
use std::path::Path;

pub use self::installed::Installed;
use self::installed::SearchPath;
pub use self::launch::{Circumstances, Launch};
use self::preset::PRESETS;
pub use self::preset::{Dialect, Preset};
use crate::environment::Environment;
use crate::error::ConfigError;
use crate::peers::{PeerKind, PeerTable};

pub struct Agent {
    pub name: String,
    /// This is empty for a preset that the config does not mention.
    pub table: PeerTable,
    pub preset: Option<&'static Preset>,
    /// Whether the config names it. An agent's commands can read its key, so no other agent is
    /// offered to anyone but the host's owner.
    pub is_in_config: bool,
    /// The values of the host's variables that the preset names.
    variables: BTreeMap<String, String>,
    search_path: SearchPath,
}

impl Agent {
    /// The preset's program on this machine. The error is a sentence that says how to install it.
    pub fn installed(&self) -> Result<Installed, String> {
        let preset = self.preset.ok_or_else(|| format!("{} is not a preset.", self.name))?;
        self.search_path.find(&preset.command, &preset.companions).ok_or_else(|| {
            format!(
                "The agent {} needs the program {}, which is not on the host's PATH. Install it \
                 with: {}",
                self.name, preset.command, preset.install
            )
        })
    }

    /// Whether `wharf login` has left a login in this folder. Only the files' names are looked at.
    pub fn is_signed_in(&self, folder: &Path) -> bool {
        self.preset.is_some_and(|it| it.login.files.iter().any(|file| folder.join(file).is_file()))
    }

    /// The name and the value of each of the host's variables that holds a key for the preset.
    pub fn keys(&self) -> impl Iterator<Item = (&String, &String)> {
        let names = self.preset.iter().flat_map(|preset| &preset.keys);
        names.filter_map(|name| self.variables.get_key_value(name))
    }

    /// The values of all of the host's variables that the preset names.
    pub fn inherited(&self) -> impl Iterator<Item = &String> {
        self.variables.values()
    }

    pub fn dialect(&self) -> Dialect {
        self.preset.map(|preset| preset.dialect).unwrap_or_default()
    }
}

pub(crate) fn resolve(
    tables: &BTreeMap<String, PeerTable>,
    environment: &Environment,
) -> Result<BTreeMap<String, Agent>, ConfigError> {
    let resolve_one = |name: &String| {
        let table = tables.get(name).cloned().unwrap_or_default();
        let preset = PRESETS.get(name).filter(|_| table.command.is_none());
        let kind = if preset.is_some() { PeerKind::Preset } else { PeerKind::Agent };
        let table = table.resolve(kind, name, environment)?;
        let named = preset.into_iter().flat_map(|it| {
            let lists = [&it.keys, &it.key_variables, &it.variables];
            lists.into_iter().flatten().chain(it.key_settings.values())
        });
        let agent = Agent {
            name: name.clone(),
            preset,
            is_in_config: tables.contains_key(name),
            variables: named
                .filter_map(|it| Some((it.clone(), environment.trimmed(it)?)))
                .collect(),
            search_path: SearchPath::new(table.env.get("PATH"), environment),
            table,
        };
        Ok((name.clone(), agent))
    };
    PRESETS.keys().chain(tables.keys()).map(resolve_one).collect()
}

#[cfg(test)]
mod tests;
