use crate::support::*;

#[tokio::test]
async fn a_waiting_call_reports_progress_or_else_sends_heartbeats() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().model(&model).config("limits.heartbeat_seconds = 1").start().await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    let prompt = running(Gate::WAIT);
    let arguments = json!({"session_id": session.id, "text": prompt});
    let params =
        json!({"name": "session_prompt", "arguments": arguments, "_meta": {"progressToken": "p"}});
    let bridge = Bridge::start(&host.setup, &[]).await;
    bridge.send(json!({"id": 1, "method": "tools/call", "params": params})).await;

    let is_running = |message: &Value| message["params"]["message"] == "step 1: run_command";
    let (first, beat) = (bridge.until(is_running).await, bridge.until(is_running).await);
    assert_eq!(beat["params"]["progressToken"], "p");
    assert!(beat["params"]["progress"].as_f64() > first["params"]["progress"].as_f64());

    // Without a progress token there are no notifications, but heartbeats still keep a proxy from
    // closing the connection.
    let wait = json!({"name": "session_wait", "arguments": {"session_id": session.id}});
    let mut silent = host.client.prepare("tools/call", wait).send().await.unwrap();
    assert_eq!(silent.chunk().await.unwrap().unwrap(), ":\n\n");
    gate.open().await;
    assert_has!(silent.text().await.unwrap(), "end_turn");
    assert_has!(bridge.until(|message| message["id"] == 1).await, "end_turn");
}
