use crate::support::*;

#[tokio::test]
async fn metrics_count_calls_turns_and_tokens() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    session.prompt("hello").await;
    session.fails("read_file", json!({"path": "missing"}), "not_found").await;
    // Run a second turn, because a turn is counted only just after its end is logged, but always
    // before the next turn begins.
    session.prompt("again").await;
    let metrics = host.client.metrics().await;
    assert_has!(metrics, "wharf_call_seconds_count{tool=\"session_prompt\"} 2\n");
    assert_has!(metrics, "wharf_call_failures_total{tool=\"read_file\",code=\"not_found\"} 1\n");
    assert_has!(metrics, "wharf_turns_total{stop_reason=\"end_turn\"}");
    assert_has!(metrics, "wharf_tokens_total{kind=\"output\"}");
}

#[tokio::test]
async fn log_lines_are_json_with_request_session_and_turn_ids_and_no_secrets() {
    let model = Model::start(Wire::Chat).await;
    let setup =
        Setup::new().model(&model).env("WHARF_LOG", "trace").env("WHARF_LOG_FORMAT", "json");
    let id = setup.json(&["new", "--scratch"]).await["session_id"].take();
    let client = setup.client();
    let call = json!({"name": "session_prompt", "arguments": {"session_id": id, "text": "a private task"}});
    let response = client
        .prepare("tools/call", call)
        .header("x-request-id", "from-proxy")
        .send()
        .await
        .unwrap();
    assert_eq!(response.headers()["x-request-id"], "from-proxy");
    assert_has!(response.text().await.unwrap(), "end_turn");
    setup.stdout(&["stop"]).await;

    let log = std::fs::read_to_string(setup.home().join("host.log")).unwrap();
    let lines: Vec<Value> = log.lines().filter_map(|line| line.parse().ok()).collect();
    let spans = |message: &str| {
        lines.iter().rfind(|line| line["message"] == message).unwrap()["spans"].clone()
    };
    assert_eq!(spans("call")[0]["request_id"], "from-proxy");
    assert_eq!(spans("call")[1]["session_id"], id);
    assert_eq!(spans("turn ended")[0]["turn_id"], "turn_1");
    assert!(
        [model::KEY, &setup.token(), "a private task"].iter().all(|secret| !log.contains(secret))
    );
}
