//! The tools, with their arguments and results.

use super::{members, without_descriptions};
use crate::releases::kubernetes::{self, TEMPLATE};
use crate::support::*;

pub async fn listed(setup: Setup) -> Value {
    let listed = setup.start().await.client.request("tools/list", json!({})).await;
    let tools = list(&listed["tools"]).iter().map(|tool| {
        let [input, output] =
            ["inputSchema", "outputSchema"].map(|schema| without_descriptions(&tool[schema]));
        (text(&tool["name"]), json!({"input": input, "output": output}))
    });
    tools.collect()
}

/// Reads the tools that only Wharf's own clients call. The host serves no schema for them, so each
/// is called with the fewest and with the most arguments, and a schema is derived from its result.
pub async fn unlisted(setup: Setup) -> Value {
    let model = Model::start(Wire::Chat).await;
    let setup = kubernetes::start(setup, async |_, _| None).await;
    let host = setup.model(&model).config(TEMPLATE).start().await;
    let mut found = json!({});
    let mut call = async |case: &str, arguments: Value| {
        let result = host.result(case.split(' ').next().unwrap(), arguments).await;
        match result.get("structuredContent") {
            Some(output) => found[case] = json!({"output": schema_of(output)}),
            None => println!("{case} failed: {result}"),
        }
    };
    call("host_whoami", json!({})).await;
    call("host_templates", json!({})).await;
    call("host_diagnose", json!({"variables": {"WHARF_MODEL": "a hash"}})).await;

    let session = host.scratch().await;
    let id = &session.id;
    let terminal = session.terminal("echo ready; head -n 2", "ready").await;
    let of_terminal = |mut arguments: Value| {
        (arguments["session_id"], arguments["terminal_id"]) = (json!(id), json!(terminal.id));
        arguments
    };
    call("terminal_view", of_terminal(json!({}))).await;
    call("terminal_view after a frame", of_terminal(json!({"after": 0}))).await;
    call("terminal_type", of_terminal(json!({}))).await;
    let keys = json!({"input": b"bye\r", "rows": 10, "cols": 40});
    call("terminal_type with keys and a size", of_terminal(keys)).await;
    terminal.call("terminal_send", json!({"keys": ["C-d"]})).await;
    terminal.ended().await;
    call("terminal_view of a program that has ended", of_terminal(json!({}))).await;

    call("session_follow", json!({"session_id": id})).await;
    let speak = model.speak();
    session.begin("hello").await;
    speak(Some("Hel"));
    let follow = json!({"session_id": id, "cursor": "0", "wait_seconds": 0});
    until("live text", async || {
        let followed = host.result("session_follow", follow.clone()).await;
        followed["isError"] == true || followed["structuredContent"]["text"].is_object()
    })
    .await;
    call("session_follow during a reply", follow).await;
    speak(None);
    session.wait().await;

    // No turn follows, so neither server is started or reached.
    let servers = json!({
        "local": {"command": "true", "args": ["a"], "env": {"A": "1"}},
        "remote": {"url": "http://127.0.0.1/mcp", "headers": {"a": "1"}},
    });
    call("session_set_servers", json!({"session_id": id, "servers": servers})).await;
    found
}

/// The schema of one result. A list of objects is described by the fields that they all have.
fn schema_of(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let properties: Value = members(value).map(|(key, it)| (key, schema_of(it))).collect();
            let required = Vec::from_iter(fields.keys());
            json!({"type": "object", "required": required, "properties": properties})
        }
        Value::Array(items) => match items.first().cloned() {
            Some(mut common) => {
                if let Value::Object(fields) = &mut common {
                    fields.retain(|key, _| items.iter().all(|item| item.get(key).is_some()));
                }
                json!({"type": "array", "items": schema_of(&common)})
            }
            None => json!({"type": "array"}),
        },
        Value::Number(number) if number.is_f64() => json!({"type": "number"}),
        Value::Number(_) => json!({"type": "integer"}),
        Value::String(_) => json!({"type": "string"}),
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::Null => json!({"type": "null"}),
    }
}
