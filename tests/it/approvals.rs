use crate::support::*;

#[tokio::test]
async fn an_approval_is_visible_and_outlasts_any_number_of_restarts() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.asking().await;
    let calls = json!([[["list_files", {}], ["run_command", {"command": "echo ran >> runs"}]]]);
    let turn = session.prompt(&script(calls)).await;
    assert_eq!(turn["stop_reason"], "needs_approval");
    assert_eq!(turn["approval"]["arguments"], json!({"command": "echo ran >> runs"}));
    for _ in 0..4 {
        host.crash().await;
    }
    assert_eq!(session.status().await["pending_approval"], turn["approval"]);
    assert_eq!(
        host.call("session_list", json!({})).await["sessions"][0]["pending_approval"],
        turn["approval"]
    );
    assert_has!(
        session.fails("session_prompt", json!({"text": "hi"}), "session_busy").await,
        "session_approve"
    );
    session.write("direct", "needs no approval").await;
    assert!(!session.root.join("runs").exists());

    assert_eq!(session.approve(&turn, true).await["stop_reason"], "end_turn");
    let again = json!({"approval_id": turn["approval"]["approval_id"], "allow": true});
    session.fails("session_approve", again, "not_found").await;
    assert_eq!(session.file("runs"), "ran\n");
}

#[tokio::test]
async fn a_denial_is_told_to_the_model_and_remember_covers_one_tool_in_one_session() {
    let (mut host, model) = Host::with_model(Wire::Responses).await;
    let session = host.asking().await;
    let first = session.prompt(&writing(&["denied", "allowed", "remembered"])).await;
    let remember = async |turn: &Value, allow: bool| {
        let id = &turn["approval"]["approval_id"];
        let decision = json!({"approval_id": id, "allow": allow, "remember": true});
        session.call("session_approve", decision).await
    };
    let second = remember(&first, false).await;
    assert_has!(model.last().results()[0], "Denied");
    assert_eq!(remember(&second, true).await["stop_reason"], "end_turn");
    host.crash().await;
    assert_eq!(session.prompt(&writing(&["later"])).await["stop_reason"], "end_turn");
    assert_eq!(shell(&session.root, "ls"), "allowed\nlater\nremembered\n");

    let other_tool = script(json!([[["delete_file", {"path": "later"}]]]));
    assert_eq!(session.prompt(&other_tool).await["stop_reason"], "needs_approval");
    assert_eq!(host.asking().await.prompt(&writing(&["a"])).await["stop_reason"], "needs_approval");
    session.call("session_cancel", json!({})).await;
    assert_eq!(session.prompt("next").await["final_text"], "echo: next");
}

#[tokio::test]
async fn a_read_only_session_refuses_writes_from_turns_and_callers() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let cwd = host.setup.folder("repo", "echo text > file");
    let session = host.open(json!({"cwd": cwd, "approval": "read_only"})).await;
    session.fails("delete_file", json!({"path": "file"}), "forbidden").await;
    assert_has!(session.prompt(&writing(&["file"])).await["final_text"], "read_only");
    assert_eq!(session.call("read_file", json!({"path": "file"})).await["content"], "text\n");
}

#[tokio::test]
async fn an_approval_shows_all_that_will_run() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let command = format!("#{0}\nrm -r important\n#{0}", "x".repeat(30_000));
    let turn = host.asking().await.prompt(&running(&command)).await;
    assert!(turn["approval"]["arguments"]["command"] == command);
}

#[tokio::test]
async fn the_reason_for_a_denial_reaches_the_model() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.asking().await;
    let id = session.prompt(&writing(&["a"])).await["approval"]["approval_id"].take();
    let allowing = json!({"approval_id": id, "allow": true, "reason": "x"});
    assert_has!(session.fails("session_approve", allowing, "invalid_argument").await, "denial");
    let said = host.setup.stdout(&["approve", &session.id, "--deny", "--reason", "Use b."]).await;
    assert_has!(said, "They say: Use b.");
    assert!(!session.root.join("a").exists());
}
