//! The `[commands]` table: which of an agent's commands run unasked, need approval, or never run.

use std::fmt;

use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommandRules {
    pub allow: Vec<CommandPrefix>,
    pub ask: Vec<CommandPrefix>,
    pub deny: Vec<CommandPrefix>,
}

/// The first words of a command, such as `git push`. There is at least one.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct CommandPrefix(Vec<String>);

impl CommandPrefix {
    pub fn words(&self) -> &[String] {
        &self.0
    }
}

impl TryFrom<String> for CommandPrefix {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let words =
            shlex::split(&text).filter(|it| !it.is_empty() && !text.contains(['*', ';', '|', '&']));
        words.map(Self).ok_or_else(|| {
            format!("{text:?} must be the first words of one command, such as \"git push\", with no wildcard")
        })
    }
}

impl fmt::Display for CommandPrefix {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}
