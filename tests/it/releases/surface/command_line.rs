//! Reads the CLI's commands, with their flags and arguments.
//!
//! The names come from the help text. A value's type is found by passing samples followed by `-h`:
//! the parser refuses an invalid sample before it reaches `-h`, and no command is run.

use super::{candidates, members};
use crate::support::*;

/// What the help does not list: aliases, and the commands that one version of Wharf runs on
/// another, in a pod or when a host restarts.
const HIDDEN: &[&str] =
    &["list", "token ls", "work", "idle 900", "serve --check", "serve --detached"];

pub async fn read(setup: &Setup, known: &Value) -> Value {
    let (mut found, mut unread) = (json!({}), vec![Vec::<String>::new()]);
    while let Some(words) = unread.pop() {
        let command: Vec<_> = words.iter().map(String::as_str).collect();
        let name = [&["wharf"], &*command].concat().join(" ");
        // Skip a command that is newer than the release, because there is nothing to stay
        // compatible with.
        if !known.is_null() && known.get(&name).is_none() {
            continue;
        }
        let help = setup.stdout(&[&*command, &["-h"]].concat()).await;
        let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap();
        let (mut properties, mut required) = (json!({}), Vec::new());
        // The arguments that must come before the next positional argument.
        let mut before = command.clone();
        for entry in entries(&help) {
            let (syntax, _) = entry.split_once("  ").unwrap_or((&entry, ""));
            let flags: Vec<_> = syntax.split([',', ' ']).filter(|it| it.starts_with('-')).collect();
            let (key, probe) = match flags.last() {
                Some(flag) => (flag.to_string(), [&*command, &[*flag]].concat()),
                None if syntax.starts_with(['<', '[']) => {
                    let probe = before.clone();
                    before.push("7");
                    (format!("argument {}", before.len() - command.len()), probe)
                }
                None => {
                    unread.extend((syntax != "help").then(|| [&*words, &[syntax.into()]].concat()));
                    continue;
                }
            };
            properties[&key] = if syntax.contains(['<', '[']) {
                let known = &known[&name]["input"]["properties"][&key];
                value_schema(setup, &probe, &entry, known).await
            } else {
                json!({"type": "boolean"})
            };
            if let [short, long] = flags[..] {
                properties[short] = json!({"const": long});
            }
            if let Some(variable) = bracketed(&entry, "[env: ") {
                let variable = variable.split('=').next().unwrap();
                properties[format!("${variable}")] = json!({"const": key});
            }
            if syntax.starts_with('<') || usage.split(' ').any(|word| word == key) {
                required.push(key);
            }
        }
        assert!(members(&properties).next().is_some(), "cannot read this help: {help}");
        found[name] = json!({"input": {"required": required, "properties": properties}});
    }
    for hidden in HIDDEN {
        if parses(setup, &hidden.split(' ').collect::<Vec<_>>()).await {
            found[format!("wharf {hidden}")] = json!({});
        }
    }
    found
}

/// Each command, argument and flag of a help page, with its description on the same line.
fn entries(help: &str) -> Vec<String> {
    let (mut entries, mut is_listing) = (Vec::<String>::new(), false);
    for line in help.lines().skip_while(|line| !line.starts_with("Usage:")) {
        match line.len() - line.trim_start().len() {
            0 => is_listing = line.ends_with(':') || (is_listing && line.is_empty()),
            _ if !is_listing => {}
            1..=6 => entries.push(line.trim().into()),
            _ => *entries.last_mut().unwrap() += &format!("  {}", line.trim()),
        }
    }
    entries
}

fn bracketed<'a>(entry: &'a str, opening: &str) -> Option<&'a str> {
    entry.split_once(opening)?.1.split([']', '>']).next()
}

async fn parses(setup: &Setup, words: &[&str]) -> bool {
    setup.run(&[words, &["-h"]].concat()).await.0
}

/// Describes the values that may follow `probe`. A value that may be repeated also has the type
/// `array`.
async fn value_schema(setup: &Setup, probe: &[&str], entry: &str, known: &Value) -> Value {
    let accepts = async |value: &str| parses(setup, &[probe, &[value]].concat()).await;
    let (mut schema, mut types) = (json!({}), Vec::new());
    if accepts("word").await {
        types.extend(["string", "integer"]);
        let is_repeatable = match probe.last().filter(|word| word.starts_with('-')) {
            Some(flag) => parses(setup, &[probe, &["word", flag, "word"]].concat()).await,
            None => entry.split("  ").next().unwrap().ends_with("..."),
        };
        types.extend(is_repeatable.then_some("array"));
    } else if accepts("7").await {
        types.push("integer");
    } else {
        let listed = bracketed(entry, "[possible values: ").or(bracketed(entry, "<"));
        let listed = listed.unwrap_or_default().split(['|', ',']).map(str::trim);
        let mut words = Vec::new();
        for word in candidates(listed, known) {
            words.extend(accepts(word).await.then_some(word));
        }
        types.push("string");
        schema["enum"] = words.into();
    }
    schema["type"] = types.into();
    schema
}
