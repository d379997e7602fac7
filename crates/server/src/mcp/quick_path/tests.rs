use axum::http::Request;
use serde_json::{Value, json};

use super::*;

const REVISION: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

struct Sample {
    method: Method,
    headers: Vec<(&'static str, &'static str)>,
    body: Value,
}

impl Sample {
    fn earlier() -> Self {
        let params = json!({"name": "read_file", "arguments": {"path": "a"}});
        Self {
            method: Method::POST,
            headers: vec![
                ("content-type", "application/json"),
                ("mcp-protocol-version", "2025-06-18"),
            ],
            body: json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}),
        }
    }

    fn modern() -> Self {
        Self::earlier()
            .header("mcp-protocol-version", &[MODERN])
            .header("mcp-method", &["tools/call"])
            .header("mcp-name", &["read_file"])
            .meta(REVISION, json!(MODERN))
            .meta(CAPABILITIES, json!({}))
    }

    /// Replaces all values of a header.
    fn header(mut self, name: &'static str, values: &[&'static str]) -> Self {
        self.headers.retain(|(other, _)| *other != name);
        self.headers.extend(values.iter().map(|value| (name, *value)));
        self
    }

    fn field(mut self, path: &[&str], value: Value) -> Self {
        *path.iter().fold(&mut self.body, |parent, key| &mut parent[key]) = value;
        self
    }

    fn meta(self, key: &str, value: Value) -> Self {
        self.field(&["params", "_meta", key], value)
    }

    fn parse(&self, is_stateful: bool) -> Option<QuickCall> {
        let request = Request::builder().method(&self.method);
        let request =
            self.headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let (parts, ()) = request.body(()).unwrap().into_parts();
        QuickCall::parse(&parts, self.body.to_string().as_bytes(), is_stateful)
    }
}

#[test]
fn valid_calls_take_the_quick_path_unless_they_belong_to_a_transport_session() {
    let (earlier, modern) = (Sample::earlier, Sample::modern);
    for (sample, also_when_stateful) in [
        (earlier(), false),
        (earlier().header("mcp-protocol-version", &["2025-03-26"]), false),
        (earlier().header("mcp-protocol-version", &["2025-11-25"]), false),
        (earlier().meta("progressToken", json!(1)), false),
        (earlier().meta("example.com/vendor", json!({"any": ["thing"]})), false),
        (earlier().field(&["params"], json!({"name": "session_list"})), false),
        (modern(), true),
        (modern().field(&["id"], json!("text")), true),
        (modern().meta(CAPABILITIES, json!({"elicitation": {}})), true),
        (modern().field(&["params", "requestState"], json!("s_1/turn_1#1")), true),
    ] {
        assert!(sample.parse(false).is_some(), "{}", sample.body);
        assert_eq!(sample.parse(true).is_some(), also_when_stateful, "{}", sample.body);
    }
}

#[test]
fn unusual_and_invalid_requests_are_left_to_rmcp() {
    let (earlier, modern) = (Sample::earlier, Sample::modern);
    let encoded = "=?base64?YQ==?=";
    for (why, sample) in [
        ("another verb", Sample { method: Method::PUT, ..earlier() }),
        ("another method", earlier().field(&["method"], json!("prompts/get"))),
        ("another JSON-RPC version", earlier().field(&["jsonrpc"], json!("1.0"))),
        ("a null id", earlier().field(&["id"], Value::Null)),
        ("an unknown field", earlier().field(&["result"], json!({}))),
        ("a batch", Sample { body: json!([earlier().body]), ..earlier() }),
        (
            "fields in an array",
            Sample { body: json!(["2.0", 1, "tools/call", {"name": "a"}]), ..earlier() },
        ),
        ("params in an array", earlier().field(&["params"], json!([null, "read_file", {}]))),
        ("arguments in an array", earlier().field(&["params", "arguments"], json!([]))),
        ("an invalid progress token", earlier().meta("progressToken", json!([]))),
        ("no content type", earlier().header("content-type", &[])),
        ("a charset", earlier().header("content-type", &["application/json; charset=utf-8"])),
        ("no revision", earlier().header("mcp-protocol-version", &[])),
        ("an unknown revision", earlier().header("mcp-protocol-version", &["2020-01-01"])),
        ("two revisions", earlier().header("mcp-protocol-version", &["2025-06-18"; 2])),
        ("two transport sessions", earlier().header(TRANSPORT_SESSION, &["a", "b"])),
        ("a modern header without _meta", earlier().header("mcp-protocol-version", &[MODERN])),
        (
            "capabilities without a revision",
            earlier().meta(CAPABILITIES, json!({"elicitation": {}})),
        ),
        ("an earlier revision in _meta", modern().meta(REVISION, json!("2025-11-25"))),
        (
            "an earlier revision in the header",
            modern().header("mcp-protocol-version", &["2025-11-25"]),
        ),
        ("invalid capabilities", modern().meta(CAPABILITIES, json!(true))),
        ("no method header", modern().header("mcp-method", &[])),
        ("another name in the header", modern().header("mcp-name", &["write_file"])),
        (
            "an encoded name",
            modern().header("mcp-name", &[encoded]).field(&["params", "name"], json!(encoded)),
        ),
    ] {
        assert!(sample.parse(false).is_none(), "{why}");
    }
}

#[test]
fn a_call_keeps_its_progress_token() {
    for token in [json!(7), json!("p")] {
        let call = Sample::earlier().meta("progressToken", token.clone()).parse(false).unwrap();
        assert_eq!(json!(call.progress_token), token);
    }
}

#[test]
fn a_call_gets_forms_and_tasks_if_its_client_offers_them() {
    for (capabilities, forms, tasks) in [
        (json!({}), false, false),
        (json!({"elicitation": {}}), true, false),
        (json!({"elicitation": {"form": {}, "url": {}}}), true, false),
        (json!({"elicitation": {"url": {}}}), false, false),
        (json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}), false, true),
    ] {
        let call = Sample::modern().meta(CAPABILITIES, capabilities.clone()).parse(false).unwrap();
        let features = (call.features.forms.is_some(), call.features.tasks);
        assert_eq!(features, (forms, tasks), "{capabilities}");
    }
}
