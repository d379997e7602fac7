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

#[tokio::test]
async fn schemas_that_providers_refuse_are_rewritten_or_left_out_with_a_notice() {
    let untyped = json!({"name": "untyped", "inputSchema": {}});
    let scalar = json!({"name": "scalar", "inputSchema": {"type": "string"}});
    let server = StandIn::start([untyped, scalar, tool("twice"), tool("twice")]).await;
    for wire in Wire::ALL {
        let model = Model::start(wire).await;
        let host = Setup::new().model(&model).config(&server.table("s")).start().await;
        let turn = host.scratch().await.prompt("hi").await;
        assert_eq!(turn["stop_reason"], "end_turn", "{turn}");
        assert_eq!(schema(&model, "untyped"), json!({"type": "object", "properties": {}}));
        assert_eq!(offered(&model), ["s__twice", "s__untyped"]);
        assert_has!(model.last().dialogue(), "scalar (its input is not an object)");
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

#[tokio::test]
async fn too_many_tools_are_cut_from_the_largest_server_unless_the_config_picks() {
    let large = StandIn::start((0..200).map(|at| tool(&format!("t{at:03}")))).await;
    let small = StandIn::start([tool("one"), tool("two")]).await;
    let model = Model::start(Wire::Chat).await;
    let config = small.table("small") + &large.table("large");
    let host = Setup::new().model(&model).config(&config).start().await;
    host.scratch().await.prompt("hi").await;
    assert_eq!(model.last().tools.len(), 128);
    assert!(offered(&model).ends_with(&["small__one".into(), "small__two".into()]));
    assert_has!(model.last().dialogue(), "at most 128 tools");

    let config = config + "tools = ['t199', 't007', 'typo']";
    let host = Setup::new().model(&model).config(&config).start().await;
    let session = host.scratch().await;
    session.prompt("hi").await;
    assert_eq!(offered(&model), ["large__t007", "large__t199", "small__one", "small__two"]);
    assert_has!(model.last().dialogue(), "names them: typo.");
    let turn = session.prompt(&script(json!([[["mcp__large__t000", {}]]]))).await;
    assert_has!(turn["final_text"], "mcp__large__t000");
}

#[tokio::test]
async fn a_changed_list_is_picked_up_and_a_reordered_one_changes_no_request() {
    let with = |properties| json!({"name": "b", "inputSchema": {"properties": properties}});
    let server = StandIn::start([tool("a"), with(json!({"x": {}, "y": {}}))]).await;
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().model(&model).config(&server.table("s")).start().await;
    let session = host.scratch().await;
    session.prompt("first").await;
    let first = model.last().body["tools"].to_string();

    server.set_tools([with(json!({"y": {}, "x": {}})), tool("a")]);
    session.prompt("second").await;
    assert_eq!(model.last().body["tools"].to_string(), first);

    server.set_tools([tool("c"), tool("a")]);
    let turn = session.prompt(&script(json!([[["mcp__s__c", {"n": 1}]]]))).await;
    assert_eq!(offered(&model), ["s__a", "s__c"]);
    assert_eq!(turn["final_text"], r#"done: {"n":1}"#);
}

#[tokio::test]
async fn a_tool_that_a_call_adds_is_offered_in_the_same_turn() {
    let server = StandIn::start([tool("enable")]).await;
    let model = Model::start(Wire::Anthropic).await;
    let host = Setup::new().model(&model).config(&server.table("s")).start().await;
    let (session, held) = (host.scratch().await, model.hold());
    session.begin(&script(json!([[["mcp__s__enable", {}]], [["mcp__s__new", {"n": 1}]]]))).await;
    model.request(1).await;
    server.set_tools([tool("enable"), tool("new")]);
    drop(held);
    assert_eq!(session.wait().await["final_text"], r#"done: {"n":1}"#);
}

#[tokio::test]
async fn a_tool_that_the_provider_still_refuses_is_left_out_for_the_turn() {
    let (first, second) =
        (StandIn::start([tool("a"), tool("b")]).await, StandIn::start([tool("c")]).await);
    let model = Model::start(Wire::Chat).await;
    let host =
        Setup::new().model(&model).config(&(first.table("s") + &second.table("t"))).start().await;
    let session = host.scratch().await;
    for (message, kept) in [("Bad function 'mcp__s__b'", &["s__a", "t__c"][..]), ("No", &["t__c"])]
    {
        model.refuse(400, message, |request| request.tools.iter().any(|it| it == "mcp__s__b"));
        let turn = session.prompt(&writing(&["a", "b"])).await;
        assert_eq!((text(&turn["stop_reason"]), list(&turn["warnings"]).len()), ("end_turn", 1));
        assert_eq!(offered(&model), kept);
    }
    model.refuse(400, "", |_| false);
    session.prompt("mended").await;
    assert_eq!(offered(&model).len(), 3);
}
