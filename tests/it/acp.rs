use crate::support::*;

async fn editor(setup: &Setup, flags: &[&str]) -> Bridge {
    let editor = Bridge::spawn(setup, "acp", flags);
    let hello =
        editor.request("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})).await;
    assert_eq!(hello["agentCapabilities"]["loadSession"], true);
    editor
}

async fn begin(editor: &Bridge, session: &Value, text: &str) {
    let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
    editor.send(json!({"id": "asked", "method": "session/prompt", "params": params})).await;
}

/// The updates up to the response, and the response.
async fn finish(editor: &Bridge) -> (Vec<Value>, Value) {
    let mut updates = Vec::new();
    loop {
        match editor.next().await {
            response if response["id"] == "asked" => return (updates, response),
            message => updates.push(message["params"]["update"].clone()),
        }
    }
}

fn said(updates: &[Value], kind: &str) -> String {
    updates
        .iter()
        .filter(|it| it["sessionUpdate"] == kind)
        .map(|it| text(&it["content"]["text"]))
        .collect()
}

#[tokio::test]
async fn an_editor_sees_a_diff_allows_it_and_cancels() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (repo, editor) = (
        host.setup.folder("repo", "echo old > a"),
        editor(&host.setup, &["--approval", "ask"]).await,
    );
    let session =
        editor.request("session/new", json!({"cwd": repo, "mcpServers": []})).await["sessionId"]
            .take();
    begin(
        &editor,
        &session,
        &script(json!([[["edit_file", {"path": "a", "old_text": "old", "new_text": "new"}]]])),
    )
    .await;
    let asked = editor.until(|it| it["method"] == "session/request_permission").await;
    let diff =
        json!([{"type": "diff", "path": repo.join("a"), "oldText": "old", "newText": "new"}]);
    assert_eq!(asked["params"]["toolCall"]["content"], diff);
    editor.send(json!({"id": asked["id"], "result": {"outcome": {"outcome": "selected", "optionId": "allow_once"}}})).await;
    let (updates, response) = finish(&editor).await;
    assert_eq!(response["result"]["stopReason"], "end_turn");
    assert!(updates.iter().any(|it| it["status"] == "completed"));
    assert_eq!(shell(&repo, "cat a"), "new\n");

    let say = model.speak();
    say(Some("so far"));
    begin(&editor, &session, "talk").await;
    editor.until(|it| it["params"]["update"]["content"]["text"] == "so far").await;
    editor.send(json!({"method": "session/cancel", "params": {"sessionId": session}})).await;
    assert_eq!(finish(&editor).await.1["result"]["stopReason"], "cancelled");

    model.queue([Answer::error(401, "bad key")]);
    begin(&editor, &session, "fail").await;
    assert_has!(finish(&editor).await.1["error"]["message"], "bad key");
    assert!(editor.close().await.success());
}

#[tokio::test]
async fn a_session_begun_over_mcp_goes_on_from_the_cli_rest_and_acp() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "").await;
    host.scratch().await;
    session.prompt("one").await;
    assert_eq!(host.setup.stdout(&["prompt", "repo", "two"]).await, "echo: two\n");
    host.client.rest("POST /api/sessions/repo/prompt", json!({"text": "three"})).await;

    let editor = editor(&host.setup, &[]).await;
    let listed = editor.request("session/list", json!({"cwd": session.root})).await;
    assert_eq!(each(&listed["sessions"], "sessionId"), [&session.id]);
    let params = json!({"sessionId": session.id, "cwd": session.root, "mcpServers": []});
    editor.send(json!({"id": "asked", "method": "session/load", "params": params})).await;
    let replayed = finish(&editor).await.0;
    assert_eq!(said(&replayed, "user_message_chunk"), "onetwothree");
    assert_eq!(said(&replayed, "agent_message_chunk"), "echo: oneecho: twoecho: three");
    begin(&editor, &json!(session.id), "four").await;
    assert_eq!(said(&finish(&editor).await.0, "agent_message_chunk"), "echo: four");
    assert_eq!(
        model.last().dialogue(),
        ["one", "echo: one", "two", "echo: two", "three", "echo: three", "four"]
    );
}

#[tokio::test]
async fn an_editor_that_returns_joins_the_turn_that_waits_for_it() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open(json!({"scratch": true, "approval": "ask"})).await;
    let turn = session.prompt(&script(json!([[["run_command", {"command": "touch ran"}]]]))).await;
    let editor = editor(&host.setup, &[]).await;
    editor.request("session/resume", json!({"sessionId": session.id, "cwd": session.root})).await;
    begin(&editor, &json!(session.id), "go on").await;
    editor.until(|it| it["method"] == "session/request_permission").await;
    session
        .call(
            "session_approve",
            json!({"approval_id": turn["approval"]["approval_id"], "allow": false}),
        )
        .await;
    assert_eq!(said(&finish(&editor).await.0, "agent_message_chunk"), "echo: go on");
    assert!(!session.root.join("ran").exists());
}

#[tokio::test]
async fn the_agent_gets_the_editors_mcp_servers_and_their_secrets_stay_out_of_the_log() {
    let ((host, _model), other) = (Host::with_model(Wire::Chat).await, Host::start().await);
    other.open_on("elsewhere", "").await;
    let header =
        json!({"name": "Authorization", "value": format!("Bearer {}", other.setup.token())});
    let server = json!({"type": "http", "name": "other", "url": other.client.url() + "/mcp", "headers": [header]});
    let editor = editor(&host.setup, &[]).await;
    let params = json!({"cwd": host.setup.folder("repo", ""), "mcpServers": [server]});
    let session = editor.request("session/new", params).await["sessionId"].take();
    begin(&editor, &session, &script(json!([[["mcp__other__session_list", {}]]]))).await;
    assert_has!(said(&finish(&editor).await.0, "agent_message_chunk"), "elsewhere");
    assert!(!shell(&host.setup.home(), "cat sessions/*.jsonl").contains(&other.setup.token()));
}
