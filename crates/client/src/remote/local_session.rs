//! Makes a session on this machine use the caller's folder and `PATH`, and not the host's.

use std::path::Path;

use serde_json::{Value, json};
use wharfd_config::Home;
use wharfd_protocol::Object;

/// Makes `cwd` absolute and adds `path` to `env`, unless the session is for a pod.
///
/// This edits the arguments of `session_new` as JSON, because the MCP bridge passes on whatever a
/// model wrote. The host converts or rejects those, and words the error.
pub(super) fn add_caller_context(arguments: &mut Object, path: Option<String>) {
    if arguments.get("template").and_then(Value::as_str).is_some_and(|name| !name.is_empty()) {
        return;
    }
    if let Some(Value::String(cwd)) = arguments.get_mut("cwd")
        && let Ok(absolute) = std::path::absolute(Home::expand(Path::new(cwd)))
    {
        *cwd = absolute.to_string_lossy().into_owned();
    }
    let env = match arguments.get("env") {
        None | Some(Value::Null) => Some(json!([])),
        Some(Value::String(text)) if text.is_empty() => Some(json!([])),
        Some(Value::String(text)) => text.parse().ok(),
        Some(env) => Some(env.clone()),
    };
    if let (Some(Value::Array(mut env)), Some(path)) = (env, path) {
        // It goes first, so that a `PATH` in the call overrides it.
        env.insert(0, format!("PATH={path}").into());
        arguments.insert("env".into(), env.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_session_gets_the_callers_folder_and_path() {
        let folder = std::env::current_dir().unwrap().join("repo");
        for (given, expected) in [
            (json!({"cwd": "repo"}), json!({"cwd": folder, "env": ["PATH=/p"]})),
            (json!({"env": ["PATH=/q"]}), json!({"env": ["PATH=/p", "PATH=/q"]})),
            (json!({"env": "[\"A=1\"]"}), json!({"env": ["PATH=/p", "A=1"]})),
            (json!({"env": "", "template": ""}), json!({"env": ["PATH=/p"], "template": ""})),
            (json!({"env": "A=1"}), json!({"env": "A=1"})),
            (json!({"template": "rust"}), json!({"template": "rust"})),
        ] {
            let mut arguments = serde_json::from_value(given).unwrap();
            add_caller_context(&mut arguments, Some("/p".into()));
            assert_eq!(Value::Object(arguments), expected);
        }
    }
}
