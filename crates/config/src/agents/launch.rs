//! Working out how to start an agent, from its preset and its table.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::preset::Preset;
use super::{Agent, Installed};

/// The facts about a session that decide how its agent is started.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    /// The agent's home in this session.
    pub home: &'a Path,
    /// The folder of the login that the agent uses in place of a key.
    pub login: Option<&'a Path>,
    /// Whether the session may have to refuse a call, or ask about it.
    pub needs_questions: bool,
    /// False in a pod, where the program comes from the image.
    pub is_on_this_machine: bool,
}

#[derive(Default)]
pub struct Launch {
    /// The words that run the program, without its arguments.
    pub command: Vec<String>,
    pub args: Vec<String>,
    /// The arguments with which the program signs in.
    pub login_args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The files to put in the agent's home.
    pub home_files: Vec<(PathBuf, Vec<u8>)>,
    /// The files to put in the login's folder.
    pub login_files: Vec<(PathBuf, Vec<u8>)>,
}

impl Agent {
    /// This reads the disk. The error is a sentence.
    pub fn launch(&self, circumstances: Circumstances) -> Result<Launch, String> {
        let table = &self.table;
        let mut launch = match self.preset {
            Some(preset) => self.launch_preset(preset, circumstances)?,
            None => Launch {
                command: table.command.iter().cloned().collect(),
                read: table
                    .command
                    .iter()
                    .filter_map(|it| Path::new(it).canonicalize().ok())
                    .collect(),
                ..Launch::default()
            },
        };
        launch.args.extend_from_slice(&table.args);
        launch.env.extend(table.env.clone());
        launch.read.extend_from_slice(&table.read);
        launch.write.extend_from_slice(&table.write);
        for (inside, from) in &table.files {
            let content = std::fs::read(from).map_err(|it| format!("{}: {it}.", from.display()))?;
            launch.home_files.push((inside.clone(), content));
        }
        Ok(launch)
    }

    fn launch_preset(&self, preset: &Preset, it: Circumstances) -> Result<Launch, String> {
        let (command, read) = match it.is_on_this_machine {
            true => self.installed().map(|Installed { command, needs, .. }| (command, needs))?,
            false => (vec![preset.command.clone()], Vec::new()),
        };
        let shell_text = shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default();
        let password = wharfd_protocol::random_hex() + &wharfd_protocol::random_hex();
        let fill_in = |value: &str| {
            value
                .replace("{state}", &it.login.unwrap_or(it.home).to_string_lossy())
                .replace("{home}", &it.home.to_string_lossy())
                .replace("{command}", &shell_text)
                .replace("{password}", &password)
        };
        let (args, login_args) = (preset.args.clone(), preset.login.args.clone());
        let mut launch = Launch { command, args, login_args, read, ..Launch::default() };

        let (mut settings, mut inherited) = (Map::new(), Vec::from_iter(&preset.variables));
        if it.login.is_none() {
            inherited.extend(preset.keys.iter().chain(&preset.key_variables));
            settings.extend(preset.key_settings.iter().filter_map(|(key, variable)| {
                Some((key.clone(), self.variables.get(variable)?.clone().into()))
            }));
        }
        let inherited = inherited.into_iter().filter_map(|it| self.variables.get_key_value(it));
        launch.env.extend(inherited.map(|(name, value)| (name.clone(), value.clone())));

        let credentials = if it.login.is_some() { &preset.with_login } else { &preset.with_key };
        let asking = it.needs_questions.then_some(&preset.asking);
        for layer in [&preset.always, credentials].into_iter().chain(asking) {
            launch.env.extend(layer.env.iter().map(|(name, it)| (name.clone(), fill_in(it))));
            let files = layer.files.iter().map(|(path, text)| (path.clone(), text.clone().into()));
            launch.home_files.extend(files);
            merge(&mut settings, &layer.settings);
        }
        merge(&mut settings, &self.table.settings);
        let text = match preset.settings_file.extension().is_some_and(|it| it == "toml") {
            true => toml::to_string(&settings).map_err(|error| format!("settings: {error}."))?,
            false => Value::from(settings).to_string(),
        };
        let files =
            if it.login.is_some() { &mut launch.login_files } else { &mut launch.home_files };
        files.push((preset.settings_file.clone(), text.into()));
        Ok(launch)
    }
}

/// Tables are merged key by key. Any other value replaces the earlier one.
fn merge(settings: &mut Map<String, Value>, more: &Map<String, Value>) {
    for (key, value) in more {
        match (settings.get_mut(key), value) {
            (Some(Value::Object(earlier)), Value::Object(later)) => merge(earlier, later),
            _ => _ = settings.insert(key.clone(), value.clone()),
        }
    }
}
