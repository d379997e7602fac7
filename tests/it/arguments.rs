use crate::support::*;

#[tokio::test]
async fn arguments_are_read_by_the_type_in_the_schema() {
    let host = Host::start().await;
    let session =
        host.open(json!({"scratch": "true", "cwd": "", "name": null, "env": "[\"A=1\"]"})).await;
    assert_eq!(session.output("echo $A").await, "1\n");
    session.write("n", "1\n2\n3\n").await;
    let read = session
        .call("read_file", json!({"path": "n", "offset": "2", "limit": 1.0, "cursor": ""}))
        .await;
    assert_eq!(read["content"], "2\n");

    for content in ["20", "true", "[\"a\"]", "null", ""] {
        session.write("t", content).await;
        assert_eq!(session.file("t"), content);
    }
    session.call("edit_file", json!({"path": "n", "old_text": "2\n", "new_text": ""})).await;
    assert_eq!(session.file("n"), "1\n3\n");
}

#[tokio::test]
async fn mistakes_are_answered_with_what_is_valid() {
    let host = Host::start().await;
    let session = host.open(json!({"scratch": true, "name": "billing-api"})).await;
    let invalid = "invalid_argument";
    for (tool, arguments, code, said) in [
        ("read_file", json!({"file_path": "a"}), invalid, "path"),
        ("read_file", json!({}), invalid, "needs the argument path"),
        (
            "read_file",
            json!({"path": "a", "limit": "lots"}),
            invalid,
            "limit must be a whole number",
        ),
        ("git", json!({"args": "status"}), invalid, "args must be a list"),
        ("read_flie", json!({}), "not_found", "The tools: read_file"),
    ] {
        assert_has!(session.fails(tool, arguments, code).await, said);
    }
    for (tool, arguments, code, said) in [
        ("session_status", json!({"session_id": "biling-api"}), "session_not_found", "billing-api"),
        ("session_status", json!({}), "session_required", "session_list"),
        ("session_new", json!({"scratch": true, "approval": "never"}), invalid, "read_only"),
        ("session_new", json!({"scratch": true, "env": ["nothing"]}), invalid, "KEY=value"),
        ("session_new", json!({"scratch": true, "model": "big"}), invalid, "no model"),
    ] {
        assert_has!(host.fails(tool, arguments, code).await, said);
    }
}

#[tokio::test]
async fn schemas_suit_strict_clients_and_stay_small() {
    fn check(schema: &Value, place: &str) {
        assert!(schema["type"].is_string(), "{place}: {schema}");
        for key in ["$ref", "$defs", "anyOf", "oneOf", "allOf", "format"] {
            assert!(schema.get(key).is_none(), "{place} has {key}");
        }
        let fields = schema["properties"].as_object().into_iter().flatten();
        fields.for_each(|(name, field)| check(field, &format!("{place}.{name}")));
        schema.get("items").inspect(|items| check(items, place));
    }
    let host = Host::start().await;
    let mut listed = host.client.request("tools/list", json!({})).await;
    for tool in listed["tools"].as_array_mut().unwrap() {
        let output = tool.as_object_mut().unwrap().remove("outputSchema").unwrap();
        for schema in [&tool["inputSchema"], &output] {
            assert_eq!(schema["type"], "object");
            check(schema, text(&tool["name"]));
        }
        let mut fields = tool["inputSchema"]["properties"].as_object().unwrap().values();
        assert!(fields.all(|field| text(&field["description"]).len() > 8), "{tool}");
        let reads = tool["annotations"]["readOnlyHint"].as_bool().unwrap();
        assert!(reads || !text(&tool["name"]).starts_with("read"), "{tool}");
        assert!(!reads || !text(&tool["name"]).starts_with("write"), "{tool}");
    }
    // A model is shown these fields. The annotations are for its client.
    let shown = list(&listed["tools"]).iter().map(|tool| {
        json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]})
    });
    let bytes = Value::from_iter(shown).to_string().len();
    assert!(bytes < 20_000, "{bytes} bytes");
}
