use serde_json::json;

use super::*;

#[test]
fn a_prompts_blocks_become_one_text_or_are_rejected() {
    let text = |text| json!({"type": "text", "text": text});
    let link = json!({"type": "resource_link", "uri": "file:///a"});
    let embedded = json!({"type": "resource", "resource": {"uri": "u", "text": "body"}});
    for (blocks, expected) in [
        (json!([text("see"), link, text(" now")]), Some("see file:///a now")),
        (json!([text("a"), embedded]), Some("a\n\n<context uri=\"u\">\nbody\n</context>\n\n")),
        (json!([{"type": "image", "uri": "file:///a", "data": "AA=="}]), Some("[An image]")),
        (json!([{"type": "audio", "data": "AA=="}]), None),
        (json!("not a list"), None),
    ] {
        let result =
            parse(json!({"prompt": blocks})).and_then(Prompt::into_request).map(|it| it.text);
        assert_eq!(result.as_deref().map_err(|it| it.code), expected.ok_or(Code::InvalidArgument));
    }
}

#[test]
fn an_editors_servers_become_addresses_by_name() {
    let pairs = json!([{"name": "K", "value": "v"}]);
    let params = json!({"cwd": "/w", "mcpServers": [
        {"name": "a", "command": "run", "args": ["-x"], "env": pairs},
        {"name": "b", "type": "http", "url": "http://b", "headers": pairs, "args": null},
    ]});
    let request = SessionSetServers::from(parse::<NewSession>(params).unwrap().servers);
    let expected = json!({
        "a": {"command": "run", "args": ["-x"], "env": {"K": "v"}, "url": null, "headers": {}},
        "b": {"command": null, "args": [], "env": {}, "url": "http://b", "headers": {"K": "v"}},
    });
    assert_eq!(json!(request.servers), expected);
}

#[test]
fn parameters_may_be_left_out() {
    assert!(parse::<ListSessions>(Value::Null).unwrap().cwd.is_none());
    assert!(parse::<McpServers>(json!({"sessionId": "s"})).unwrap().mcp_servers.is_none());
    assert_eq!(session_id(&Value::Null), "");
}
