use crate::support::*;

fn with_tasks(host: &Host, mut capabilities: Value) -> Client {
    capabilities["extensions"] = json!({"io.modelcontextprotocol/tasks": {}});
    host.client.offering(capabilities)
}

async fn begin(client: &Client, session: &Session, prompt: &str) -> Value {
    let task =
        client.result("session_prompt", json!({"session_id": session.id, "text": prompt})).await;
    assert_eq!((text(&task["resultType"]), text(&task["status"])), ("task", "working"));
    json!({"taskId": task["taskId"]})
}

#[tokio::test]
async fn a_task_is_a_turn_and_outlives_the_host() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let (session, client, _held) =
        (host.scratch().await, with_tasks(&host, json!({})), model.hold());
    let task = begin(&client, &session, "go").await;
    model.request(1).await;
    assert_eq!(client.request("tasks/get", task.clone()).await["status"], "working");
    host.crash().await;
    let report = session.wait().await;
    session.prompt("a later turn").await;
    let done = client.request("tasks/get", task).await;
    assert_eq!(
        (text(&done["status"]), &done["result"]["structuredContent"]),
        ("completed", &report)
    );
    assert_eq!(
        client.response("tasks/get", json!({"taskId": "nothing"})).await["error"]["code"],
        -32602
    );
}

#[tokio::test]
async fn cancelling_a_task_cancels_its_turn_and_no_other() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (session, client) = (host.scratch().await, with_tasks(&host, json!({})));
    let _held = [model.hold(), model.hold()];
    let task = begin(&client, &session, "first").await;
    client.request("tasks/cancel", task.clone()).await;
    assert_eq!(client.request("tasks/get", task.clone()).await["status"], "cancelled");
    begin(&client, &session, "second").await;
    client.request("tasks/cancel", task).await;
    assert_eq!(session.status().await["busy"], true);
}

#[tokio::test]
async fn a_task_asks_for_its_approvals_and_a_client_with_no_forms_gets_a_plain_result() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let (session, client) = (host.asking().await, with_tasks(&host, json!({"elicitation": {}})));
    let mut task = begin(&client, &session, &writing(&["made"])).await;
    let id = session.wait().await["approval"]["approval_id"].take();
    let waiting = client.request("tasks/get", task.clone()).await;
    assert_eq!(waiting["inputRequests"][text(&id)]["method"], "elicitation/create");
    task["inputResponses"] = json!({text(&id): form_answer(true)});
    client.request("tasks/update", task).await;
    assert_eq!(session.wait().await["stop_reason"], "end_turn");

    let formless = session.by(&with_tasks(&host, json!({})));
    let turn = formless.call("session_prompt", json!({"text": writing(&["other"])})).await;
    assert_eq!(turn["stop_reason"], "needs_approval");
}
