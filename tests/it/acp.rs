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

/// Reads until the response arrives. Returns the updates that came before it, and the response.
async fn finish(editor: &Bridge) -> (Vec<Value>, Value) {
    let mut updates = Vec::new();
    loop {
        match editor.next().await {
            response if response["id"] == "asked" => return (updates, response),
            message => updates.push(message["params"]["update"].clone()),
        }
    }
}

async fn question(editor: &Bridge) -> Value {
    editor.until(|it| it["method"] == "session/request_permission").await
}

async fn allow(editor: &Bridge, asked: &Value) {
    let outcome = json!({"outcome": "selected", "optionId": "allow_once"});
    editor.send(json!({"id": asked["id"], "result": {"outcome": outcome}})).await;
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
    let asked = question(&editor).await;
    let diff =
        json!([{"type": "diff", "path": repo.join("a"), "oldText": "old", "newText": "new"}]);
    assert_eq!(asked["params"]["toolCall"]["content"], diff);
    allow(&editor, &asked).await;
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
    let session = host.asking().await;
    let turn = session.prompt(&running("touch ran")).await;
    let editor = editor(&host.setup, &[]).await;
    editor.request("session/resume", json!({"sessionId": session.id, "cwd": session.root})).await;
    begin(&editor, &json!(session.id), "go on").await;
    question(&editor).await;
    session.approve(&turn, false).await;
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

#[tokio::test]
async fn a_cancel_ends_the_prompt_just_before_it_and_no_later_one() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (session, editor) = (json!(host.scratch().await.id), editor(&host.setup, &[]).await);
    let cancel = json!({"method": "session/cancel", "params": {"sessionId": session}});
    editor.send(cancel.clone()).await;
    begin(&editor, &session, "one").await;
    assert_eq!(finish(&editor).await.1["result"]["stopReason"], "end_turn");
    let _held = model.hold();
    begin(&editor, &session, "two").await;
    editor.send(cancel).await;
    assert_eq!(finish(&editor).await.1["result"]["stopReason"], "cancelled");
}

#[tokio::test]
async fn an_editor_gets_back_to_an_outside_agents_approval() {
    let host = Setup::new().config(&puppet::agent("puppet")).start().await;
    let script = "if [[ $line = *next* ]]; then say next; else ask a; hear; fi";
    let (session, editor) =
        (puppet::session(&host, "ask", script).await, editor(&host.setup, &[]).await);
    session.prompt("one").await;
    editor.request("session/load", json!({"sessionId": session.id})).await;
    allow(&editor, &question(&editor).await).await;
    editor.until(|it| it["params"]["update"]["content"]["text"] == "yes ").await;
    assert_eq!(session.wait().await["stop_reason"], "end_turn");

    session.prompt("two").await;
    begin(&editor, &json!(session.id), "next").await;
    allow(&editor, &question(&editor).await).await;
    assert_eq!(said(&finish(&editor).await.0, "agent_message_chunk"), "yes next");
}

#[tokio::test]
async fn the_blocks_of_a_prompt_do_not_run_together() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (session, editor) = (host.scratch().await, editor(&host.setup, &[]).await);
    let words = |text| json!({"type": "text", "text": text});
    let link = |uri| json!({"type": "resource_link", "name": "it", "uri": uri});
    let prompt = [words("compare"), link("file:///a"), link("file:///b"), words(" now")];
    editor.request("session/prompt", json!({"sessionId": session.id, "prompt": prompt})).await;
    assert_eq!(model.last().dialogue(), ["compare file:///a file:///b now"]);
}

#[tokio::test]
async fn only_a_new_file_is_shown_as_new() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let editor = editor(&host.setup, &[]).await;
    let write = |content| script(json!([[["write_file", {"path": "a", "content": content}]]]));
    let asking = json!(host.asking().await.id);
    for (old, new) in [(None, "one"), (Some("one"), "two")] {
        begin(&editor, &asking, &write(new)).await;
        let asked = question(&editor).await;
        let diff = &asked["params"]["toolCall"]["content"][0];
        assert_eq!((&diff["oldText"], &diff["newText"]), (&json!(old), &json!(new)));
        allow(&editor, &asked).await;
        finish(&editor).await;
    }
    let free = json!(host.scratch().await.id);
    for (new, kind) in [("one", "diff"), ("two", "content")] {
        begin(&editor, &free, &write(new)).await;
        let updates = finish(&editor).await.0;
        let shown =
            json!(Vec::from_iter(updates.iter().flat_map(|it| it["content"].as_array()).flatten()));
        assert_eq!(each(&shown, "type"), [kind]);
        assert_has!(shown, new);
    }
}

#[tokio::test]
async fn a_session_whose_servers_are_refused_is_not_kept() {
    let host = Host::start().await;
    let editor = editor(&host.setup, &[]).await;
    let params = json!({"cwd": host.setup.folder("repo", ""), "mcpServers": [{"name": "bare"}]});
    editor.send(json!({"id": "asked", "method": "session/new", "params": params})).await;
    assert_eq!(finish(&editor).await.1["error"]["code"], -32602);
    let listed = host.setup.json(&["ls", "--all"]).await;
    assert_eq!(listed["sessions"], json!([]));
}

#[tokio::test]
async fn an_answer_that_cannot_be_read_fails_the_prompt_and_leaves_the_approval_open() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open(json!({"scratch": true, "approval": "ask"})).await;
    let editor = editor(&host.setup, &[]).await;
    begin(&editor, &json!(session.id), &writing(&["a"])).await;
    editor.send(json!({"id": question(&editor).await["id"], "result": {"allow": true}})).await;
    assert_has!(finish(&editor).await.1["error"]["message"], "missing field `outcome`");
    assert_eq!(session.wait().await["approval"]["tool"], "write_file");
}

#[tokio::test]
async fn a_request_is_answered_although_stdin_ends_right_after_it() {
    let host = Host::start().await;
    let params = json!({"cwd": host.setup.folder("repo", ""), "mcpServers": []});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "session/new", "params": params});
    let (_, output, _) = host.setup.cli(&["acp"], format!("{request}\n").as_bytes()).await;
    assert_has!(output, "sessionId");
}

#[tokio::test]
async fn servers_that_are_set_during_a_turn_reach_an_outside_agent_in_the_next() {
    let host = Setup::new().config(&puppet::agent("puppet")).start().await;
    let session = puppet::session(&host, "ask", "[ -e load ] || { ask a; hear; }").await;
    let approval_id = session.prompt("one").await["approval"]["approval_id"].take();
    std::fs::write(session.root.join("load"), "echo \"$line\" > loaded; result {}").unwrap();
    let servers = json!({"late": {"command": "cat"}});
    session.call("session_set_servers", json!({"servers": servers})).await;
    session.call("session_approve", json!({"approval_id": approval_id, "allow": true})).await;
    assert_eq!(session.wait().await["stop_reason"], "end_turn");
    session.prompt("two").await;
    assert_has!(shell(&session.root, "cat loaded"), "late");
}

#[tokio::test]
async fn a_prompt_starts_its_turn_although_stdin_ends_right_after_it() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    let params = json!({"sessionId": session.id, "prompt": [{"type": "text", "text": "hi"}]});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "session/prompt", "params": params});
    host.setup.cli(&["acp"], format!("{request}\n").as_bytes()).await;
    assert_eq!(session.wait().await["final_text"], "echo: hi");
}
