//! The keys of `config.toml`, with their types.
//!
//! `wharf serve --check` reads the file and starts nothing. It stops at the first fault and gives
//! its line. So a value is accepted if the fault is an unknown key that was put after it, and the
//! complaint about that key lists the table's known ones.

use super::{candidates, members};
use crate::support::*;

/// It comes last both in the file and in order of name.
const UNKNOWN: &str = "zzzz";

pub async fn read(setup: &Setup, known: &Value) -> Value {
    let schema = table_schema(setup, "", &known["config.toml"]["input"]).await;
    json!({"config.toml": {"input": schema}})
}

/// What the host says of a file that has these lines in the table at `path`.
async fn complaint(setup: &Setup, path: &str, lines: &str) -> String {
    let header = if path.is_empty() { String::new() } else { format!("[{path}]") };
    std::fs::write(setup.home().join("config.toml"), format!("{header}\n{lines}")).unwrap();
    setup.run(&["serve", "--check"]).await.1
}

/// The complaint about an unknown key after these lines, if that is the first fault.
async fn reaches_unknown_key(setup: &Setup, path: &str, lines: &str) -> Result<String, String> {
    let said = complaint(setup, path, &format!("{lines}{UNKNOWN} = 0\n")).await;
    let line = format!("line {}", lines.lines().count() + 2);
    if said.contains(UNKNOWN) && said.contains(&line) { Ok(said) } else { Err(said) }
}

fn quoted(said: &str) -> impl Iterator<Item = &str> {
    said.split('`').skip(1).step_by(2).filter(|word| *word != UNKNOWN)
}

/// Describes the table at `path`, or returns null if that is no table with fixed keys.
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

    // An enum complains in the same way, of an unknown variant, but none of its words is a key.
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

/// Describes a key, and gives a value that it takes. Returns nothing if it takes none.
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

    // It is a table whose keys the user chooses, or it takes only some strings.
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
