//! Reads a logged tool call's arguments for display.
//!
//! These arguments are as a model or an outside agent wrote them. They may belong to a tool that is
//! not Wharf's, or be invalid, so they cannot be parsed as one of the protocol's requests.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use wharfd_protocol::Object;

/// The arguments that best describe a call, in order of preference.
const TITLE_ARGUMENTS: [&str; 7] =
    ["title", "command", "args", "pattern", "path", "from", "terminal_id"];
const MAX_SUBJECT_CHARS: usize = 120;

/// Describes a call in one line: the tool's name and its main argument.
pub fn call_title(tool: &str, arguments: &Object) -> String {
    let subject = match TITLE_ARGUMENTS.iter().find_map(|name| arguments.get(*name)) {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(words)) => {
            words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
        }
        _ if arguments.is_empty() => return tool.into(),
        _ => json!(arguments).to_string(),
    };
    let subject = subject.trim();
    let line = format!("{:.MAX_SUBJECT_CHARS$}", subject.lines().next().unwrap_or_default());
    format!("{tool} {line}{}", if line.len() < subject.len() { "…" } else { "" })
}

/// The arguments by which a call names or changes a file. One of the wrong type counts as missing.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct FileArguments {
    #[serde(deserialize_with = "text")]
    pub path: Option<String>,
    /// The whole new content, for `write_file`.
    #[serde(deserialize_with = "text")]
    pub content: Option<String>,
    #[serde(deserialize_with = "text")]
    pub old_text: Option<String>,
    #[serde(deserialize_with = "text")]
    pub new_text: Option<String>,
    /// An outside agent's call may change several files.
    #[serde(deserialize_with = "list")]
    edits: Vec<FileArguments>,
}

impl FileArguments {
    /// The names of the arguments that a diff can be shown in place of.
    pub const DIFF_ARGUMENTS: [&str; 3] = ["edits", "old_text", "new_text"];

    pub fn parse(arguments: &Object) -> Self {
        Self::deserialize(arguments).unwrap_or_default()
    }

    /// Each of the call's `edits`, and then the call's own arguments.
    pub fn files(&self) -> impl Iterator<Item = &Self> {
        self.edits.iter().chain([self])
    }
}

fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(String::deserialize(Value::deserialize(input)?).ok())
}

fn list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<FileArguments>, D::Error> {
    let Value::Array(items) = Value::deserialize(input)? else { return Ok(Vec::new()) };
    Ok(items.iter().filter_map(Value::as_object).map(FileArguments::parse).collect())
}
