//! Which tools of MCP servers a model is offered, and in what form.

use super::stand_in::{StandIn, tool};
use crate::support::*;

/// The names of the servers' tools in the last request, without `mcp__`.
fn offered(model: &Model) -> Vec<String> {
    model.last().tools.iter().filter_map(|it| Some(it.strip_prefix("mcp__")?.into())).collect()
}

/// The schema that the last request had for a tool of the server `s`.
fn schema(model: &Model, name: &str) -> Value {
    let body = model.last().body;
    let mut tools = list(&body["tools"]).iter().map(|it| it.get("function").unwrap_or(it));
    let tool = tools.find(|it| it["name"] == format!("mcp__s__{name}")).expect(name);
    tool.get("input_schema").unwrap_or(&tool["parameters"]).clone()
}

/// Schemas that some provider refuses, and what each becomes.
fn rewrites() -> Vec<(Value, Value)> {
    let object = |properties| json!({"type": "object", "properties": properties});
    let of_x = |from, to| (object(json!({"x": from})), object(json!({"x": to})));
    let (string, empty) = (json!({"type": "string"}), object(json!({})));
    let kind = |name| json!({"const": name});
    let node = |path| object(json!({"next": {"$ref": path}}));
    vec![
        (json!({}), empty.clone()),
        (Value::Null, empty.clone()),
        (json!({"type": ["object", "null"], "properties": [], "required": null}), empty.clone()),
        (json!({"$ref": "#", "not": {"required": ["a"]}, "enum": [{}]}), empty.clone()),
        (
            json!({"oneOf": [
                {"properties": {"kind": kind("a"), "id": string}, "required": ["kind", "id"]},
                {"properties": {"kind": kind("b"), "url": string}, "required": ["kind", "url"]},
            ]}),
            json!({
                "type": "object",
                "properties": {"id": string, "kind": {"anyOf": [kind("a"), kind("b")]}, "url": string},
                "required": ["kind"],
                "description": r#"Give all the arguments of one of these sets: [["id","kind"],["kind","url"]]"#,
            }),
        ),
        (
            json!({"anyOf": [object(json!({"a": string})), {"type": "null"}]}),
            object(json!({"a": string})),
        ),
        (
            json!({
                "allOf": [{"$ref": "#/definitions/A"}, {"required": ["a", "b", "b"]}],
                "definitions": {"A": object(json!({"a": string}))},
            }),
            json!({"type": "object", "properties": {"a": string, "b": {}}, "required": ["a", "b"]}),
        ),
        (
            json!({"$ref": "#/definitions/Node", "definitions": {"Node": node("#/definitions/Node")}}),
            json!({
                "type": "object",
                "properties": {"next": {"$ref": "#/$defs/Node"}},
                "$defs": {"Node": node("#/$defs/Node")},
            }),
        ),
        (
            object(json!({"x": {"type": "str", "required": true}})),
            json!({"type": "object", "properties": {"x": string}, "required": ["x"]}),
        ),
        of_x(json!({"type": "array"}), json!({"type": "array", "items": {}})),
        of_x(
            json!({"anyOf": [{"not": {}}, {"type": ["array", "null"], "items": {"type": "object"}}]}),
            json!({"anyOf": [{"type": ["array", "null"], "items": empty}]}),
        ),
        of_x(
            json!({"type": "array", "items": [string]}),
            json!({
                "type": "array",
                "items": {"anyOf": [string]},
                "description": r#"Its items, in order: [{"type":"string"}]"#,
            }),
        ),
        of_x(
            json!({"type": "string", "description": "A key.", "pattern": "^(?!a)"}),
            json!({"type": "string", "description": "A key.\nMust match the regular expression ^(?!a)"}),
        ),
        of_x(
            json!({"type": "NUMBER", "minimum": 0, "exclusiveMinimum": true, "description": null}),
            json!({"type": "number", "minimum": 0}),
        ),
        of_x(json!({"$ref": "#/$defs/Missing", "type": "any", "enum": [], "allOf": {}}), json!({})),
        of_x(json!(true), json!({})),
    ]
}

#[tokio::test]
async fn schemas_that_providers_refuse_are_rewritten_or_left_out_with_a_notice() {
    let rewrites = rewrites();
    let tools = rewrites.iter().enumerate();
    let tools = tools.map(|(at, (from, _))| json!({"name": format!("t{at}"), "inputSchema": from}));
    let scalar = json!({"name": "scalar", "inputSchema": {"type": "string"}});
    let server = StandIn::start(tools.chain([scalar, tool("twice"), tool("twice")])).await;
    for wire in Wire::ALL {
        let model = Model::start(wire).await;
        let host = Setup::new().model(&model).config(&server.table("s")).start().await;
        let turn = host.scratch().await.prompt("hi").await;
        assert_eq!(turn["stop_reason"], "end_turn", "{turn}");
        for (at, (from, to)) in rewrites.iter().enumerate() {
            assert_eq!(schema(&model, &format!("t{at}")), *to, "{from}");
        }
        assert_eq!(offered(&model).len(), rewrites.len() + 1);
    }
}

#[tokio::test]
async fn an_argument_whose_name_providers_refuse_reaches_the_server_under_that_name() {
    let input = json!({"properties": {"$filter": {}, "top": {}}, "required": ["$filter"]});
    let server = StandIn::start([json!({"name": "find", "inputSchema": input})]).await;
    let model = Model::start(Wire::Anthropic).await;
    let host = Setup::new().model(&model).config(&server.table("s")).start().await;
    let session = host.scratch().await;
    session.prompt("hi").await;
    let shown = schema(&model, "find");
    let calls = json!([[["mcp__s__find", {text(&shown["required"][0]): "new", "top": 3}]]]);
    session.prompt(&script(calls)).await;
    let call = server.message("tools/call").await;
    assert_eq!(call["params"]["arguments"], json!({"$filter": "new", "top": 3}));
}
