//! Asking an MCP client for approvals with an elicitation form.

use futures::StreamExt;

use crate::support::*;

#[tokio::test]
async fn a_client_of_2026_is_asked_in_round_trips_that_survive_a_restart() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    let (session, client) = (host.asking().await, host.client.offering(json!({"elicitation": {}})));
    let arguments = json!({"session_id": session.id, "text": writing(&["yes", "no", "undecided"])});
    let mut params = json!({"name": "session_prompt", "arguments": arguments});
    let mut result = client.request("tools/call", params.clone()).await;
    for (path, response) in [
        ("yes", form_answer(true)),
        ("no", json!({"action": "decline"})),
        ("undecided", json!({"action": "cancel"})),
    ] {
        assert_eq!(result["resultType"], "input_required", "{result}");
        let (id, request) = result["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert_has!(request["params"]["message"], path);
        host.crash().await;
        (params["inputResponses"], params["requestState"]) =
            (json!({id: response}), result["requestState"].clone());
        result = client.request("tools/call", params.clone()).await;
    }
    assert_eq!(result["structuredContent"]["stop_reason"], "needs_approval");
    assert_eq!(shell(&session.root, "ls"), "yes\n");
}

#[tokio::test]
async fn an_earlier_client_is_asked_by_elicitation_on_http_and_stdio() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().model(&model).flags(&["--mcp-mode", "stateful"]).start().await;
    let (session, offers) = (host.asking().await, json!({"elicitation": {"form": {}}}));
    let prompt = |path| json!({"name": "session_prompt", "arguments": {"session_id": session.id, "text": writing(&[path])}});

    let client = host.client.offering(offers.clone()).initialize(LEGACY).await.0;
    let mut messages = client.stream("tools/call", prompt("http")).await;
    let question = messages.next().await.unwrap();
    assert_eq!(question["method"], "elicitation/create");
    client
        .notify(json!({"jsonrpc": "2.0", "id": question["id"], "result": form_answer(true)}))
        .await;
    assert_eq!(
        messages.next().await.unwrap()["result"]["structuredContent"]["stop_reason"],
        "end_turn"
    );

    let bridge = Bridge::offering(&host.setup, &[], offers).await;
    bridge.send(json!({"id": "call", "method": "tools/call", "params": prompt("stdio")})).await;
    let question = bridge.next().await;
    bridge.send(json!({"id": question["id"], "result": form_answer(true)})).await;
    assert_eq!(bridge.next().await["result"]["structuredContent"]["stop_reason"], "end_turn");
    assert_eq!(shell(&session.root, "ls"), "http\nstdio\n");
}

#[tokio::test]
async fn a_form_is_withdrawn_when_someone_else_decides_or_the_wait_is_over() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.asking().await;
    let turn = session.prompt(&writing(&["made"])).await;
    let bridge = Bridge::offering(&host.setup, &[], json!({"elicitation": {}})).await;
    let brief =
        bridge.call("session_wait", json!({"session_id": session.id, "wait_seconds": 0.1})).await;
    assert_eq!(brief["stop_reason"], "needs_approval");

    let params = json!({"name": "session_wait", "arguments": {"session_id": session.id}});
    bridge.send(json!({"id": "wait", "method": "tools/call", "params": params})).await;
    let form = bridge.until(|message| message["method"] == "elicitation/create").await;
    session.approve(&turn, true).await;
    assert_eq!(bridge.next().await["params"]["requestId"], form["id"]);
    assert_eq!(bridge.next().await["result"]["structuredContent"]["stop_reason"], "end_turn");
}
