//! Reads the keys of `config.toml`, with their types.
//!
//! `wharf serve --check` reads the file and starts nothing. It stops at the first error and reports
//! its line. So the test puts an unknown key after a value: if the error is about that key, the
//! value was accepted. The same error lists the table's valid keys.

use super::{candidates, members};
use crate::support::*;

/// An unknown key that comes last both in the file and in alphabetical order.
const UNKNOWN: &str = "zzzz";

pub async fn read(setup: &Setup, known: &Value) -> Value {
    let schema = table_schema(setup, "", &known["config.toml"]["input"]).await;
    json!({"config.toml": {"input": schema}})
}

/// The host's error for a config file that has these lines in the table at `path`.
async fn complaint(setup: &Setup, path: &str, lines: &str) -> String {
    let header = if path.is_empty() { String::new() } else { format!("[{path}]") };
    std::fs::write(setup.home().join("config.toml"), format!("{header}\n{lines}")).unwrap();
    setup.run(&["serve", "--check"]).await.1
}

/// The error about an unknown key placed after these lines, if that is the first error.
async fn reaches_unknown_key(setup: &Setup, path: &str, lines: &str) -> Result<String, String> {
    let said = complaint(setup, path, &format!("{lines}{UNKNOWN} = 0\n")).await;
    let line = format!("line {}", lines.lines().count() + 2);
    if said.contains(UNKNOWN) && said.contains(&line) { Ok(said) } else { Err(said) }
}

fn quoted(said: &str) -> impl Iterator<Item = &str> {
    said.split('`').skip(1).step_by(2).filter(|word| *word != UNKNOWN)
}

/// Describes the table at `path`, or returns null if it is not a table with fixed keys.
async fn table_schema(setup: &Setup, path: &str, known: &Value) -> Value {
    let Ok(said) = reaches_unknown_key(setup, path, "").await else { return Value::Null };
    let mut keys: Vec<_> = quoted(&said).collect();
    for (key, _) in members(&known["properties"]) {
        keys.extend((!keys.contains(&key.as_str())).then_some(key.as_str()));
    }
    let (mut properties, mut examples) = (json!({}), json!({}));
    for key in keys {
        let known = &known["properties"][key];
        if let Some((schema, example)) = Box::pin(key_schema(setup, path, key, known)).await {
            (properties[key], examples[key]) = (schema, example.into());
        }
    }

    // An enum gives a similar error, about an unknown variant, but the names that it lists are not
    // keys.
    if properties == json!({}) {
        return Value::Null;
    }

    let (mut required, mut lines) = (Vec::new(), String::new());
    while let Some((_, rest)) = complaint(setup, path, &lines).await.split_once("missing field") {
        let key = quoted(rest).next().unwrap();
        lines += &format!("{key} = {}\n", text(&examples[key]));
        required.push(key.to_owned());
    }
    json!({"type": ["object"], "required": required, "properties": properties})
}

/// Describes a key, and gives a value that it accepts. Returns `None` if it accepts no sample.
async fn key_schema(
    setup: &Setup,
    path: &str,
    key: &str,
    known: &Value,
) -> Option<(Value, String)> {
    let inner = if path.is_empty() { key.into() } else { format!("{path}.{key}") };
    if let table @ Value::Object(_) = table_schema(setup, &inner, known).await {
        return Some((table, "{}".into()));
    }
    let attempt =
        async |value: &str| reaches_unknown_key(setup, path, &format!("{key} = {value}\n")).await;
    let samples =
        [("boolean", "true"), ("integer", "2048"), ("array", "['word']"), ("string", "'word'")];
    let (mut types, mut example, mut refusal) = (Vec::new(), None, String::new());
    for (name, sample) in samples {
        match attempt(sample).await {
            Ok(_) => {
                types.push(name);
                example = Some(sample);
            }
            Err(said) => refusal = said,
        }
    }
    if let Some(example) = example {
        return Some((json!({"type": types}), example.into()));
    }

    // The key is either a table whose keys the user chooses, or accepts only certain strings.
    let mut values =
        table_schema(setup, &format!("{inner}.name"), &known["additionalProperties"]).await;
    if values.is_null() && attempt("{ name = 'word' }").await.is_ok() {
        let takes_any = attempt("{ name = { inner = [1] } }").await.is_ok();
        values = if takes_any { json!({}) } else { json!({"type": ["string"]}) };
    }
    if !values.is_null() {
        return Some((json!({"type": ["object"], "additionalProperties": values}), "{}".into()));
    }
    let mut words = Vec::new();
    for word in candidates(quoted(&refusal), known) {
        words.extend(attempt(&format!("{word:?}")).await.is_ok().then_some(word));
    }
    Some((json!({"type": ["string"], "enum": words}), format!("{:?}", words.first()?)))
}
