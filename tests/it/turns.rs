use futures::StreamExt;

use crate::support::*;

#[tokio::test]
async fn a_turn_reaches_no_other_session_and_no_session_tool() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (session, other) = (host.scratch().await, host.scratch().await);
    other.write("secret", "theirs").await;
    let calls = json!([[
        ["session_list", {}],
        ["session_close", {"session_id": other.id, "delete": true}],
        ["read_file", {"session_id": other.id, "path": "secret"}],
        ["read_file", {"path": other.root.join("secret")}],
        ["make_coffee", {}],
    ]]);
    assert_eq!(session.prompt(&script(calls)).await["stop_reason"], "end_turn");
    let request = model.last();
    let codes = request
        .results()
        .into_iter()
        .map(|result| result.parse::<Value>().unwrap()["error"].take());
    let codes = Value::from_iter(codes);
    assert_eq!(
        each(&codes, "code"),
        ["not_found", "not_found", "invalid_argument", "outside_workspace", "not_found"]
    );
    assert!(request.tools.iter().all(|tool| !tool.starts_with("session_")));
    assert!(!request.body["tools"].to_string().contains("session_id"));
    assert_eq!(other.file("secret"), "theirs");
    assert_eq!(session.prompt("still there?").await["stop_reason"], "end_turn");
}

#[tokio::test]
async fn the_agent_is_briefed_and_told_of_direct_changes_once() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let cwd = host.setup.folder("repo", "echo 'Use tabs.' > AGENTS.md");
    let session = host.open(json!({"cwd": cwd, "system": "Answer in French."})).await;
    session.write("notes.txt", "private words").await;
    session.prompt("one").await;
    session.prompt("two").await;
    let request = model.last();
    for part in ["Use tabs.", "Answer in French.", cwd.to_str().unwrap()] {
        assert_has!(request.system, part);
    }
    assert_has!(request.dialogue()[0], r#"write_file {"path":"notes.txt"}"#);
    assert_eq!(request.prompt().1, "two");
}

#[tokio::test]
async fn a_turn_outlives_the_request_that_began_it() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;

    let held = model.hold();
    tokio::select! {
        _ = session.prompt("disconnected") => panic!("it was held"),
        _ = model.request(1) => {}
    }
    drop(held);
    let fresh = host.setup.client();
    let wait = json!({"session_id": session.id});
    assert_eq!(fresh.call("session_wait", wait.clone()).await["final_text"], "echo: disconnected");

    let (bridge, held) = (Bridge::start(&host.setup, &[]).await, model.hold());
    let params = json!({"name": "session_prompt", "arguments": {"session_id": session.id, "text": "cancelled"}});
    bridge.send(json!({"id": 1, "method": "tools/call", "params": params})).await;
    model.request(2).await;
    bridge.send(json!({"method": "notifications/cancelled", "params": {"requestId": 1}})).await;
    bridge.close().await;
    drop(held);
    assert_eq!(fresh.call("session_wait", wait).await["final_text"], "echo: cancelled");
}

#[tokio::test]
async fn an_earlier_turn_can_be_asked_for() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    session.fails("session_wait", json!({}), "not_found").await;
    let first = session.prompt("one").await;
    session.prompt("two").await;
    assert_eq!(session.call("session_wait", json!({"turn_id": first["turn_id"]})).await, first);
    session.fails("session_wait", json!({"turn_id": "turn_2"}), "not_found").await;
}

#[tokio::test]
async fn cancel_drops_the_model_request_and_the_next_is_valid() {
    for wire in Wire::ALL {
        let (host, model) = Host::with_model(wire).await;
        let (session, mut held) = (host.scratch().await, model.hold());
        session.begin("never mind").await;
        model.request(1).await;
        assert_eq!(session.call("session_cancel", json!({})).await["cancelled"], true);
        soon("the request to be dropped", held.closed()).await;
        assert_eq!(session.wait().await["stop_reason"], "cancelled");
        assert_eq!(session.call("session_cancel", json!({})).await["cancelled"], false);
        assert_eq!(session.prompt("next").await["final_text"], "echo: next");
    }
}

#[tokio::test]
async fn cancel_ends_the_commands_tree_and_runs_no_later_call() {
    for wire in Wire::ALL {
        let (host, model) = Host::with_model(wire).await;
        let session = host.scratch().await;
        let mut gate = Gate::new(&session.root);
        let command =
            format!("trap '' TERM; {}; (setsid sleep 999 &); sleep 999 | cat", Gate::ENTER);
        let calls = json!([[["run_command", {"command": command}], ["write_file", {"path": "late", "content": ""}]]]);
        session.begin(&script(calls)).await;
        gate.reached().await;
        session.call("session_cancel", json!({})).await;
        gate.all_ended().await;
        assert_eq!(session.prompt("next").await["final_text"], "echo: next");
        assert_has!(model.last().results()[1], "Not run");
        assert!(!session.root.join("late").exists());
    }
}

#[tokio::test]
async fn steering_joins_the_turn_even_as_the_model_finishes() {
    for wire in Wire::ALL {
        let (host, model) = Host::with_model(wire).await;
        let (session, held) = (host.scratch().await, model.hold());
        let turn = session.begin("paint it").await;
        model.request(1).await;
        assert_eq!(
            session.call("session_steer", json!({"text": "in blue"})).await["turn_id"],
            turn["turn_id"]
        );
        drop(held);
        assert_eq!(session.wait().await["final_text"], "echo: in blue");
        assert_eq!(model.last().dialogue(), ["paint it", "echo: paint it", "in blue"]);
        session.fails("session_steer", json!({"text": "too late"}), "invalid_argument").await;
    }
}

#[tokio::test]
async fn wait_any_returns_when_the_first_settles() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (slow, quick) = (host.scratch().await, host.scratch().await);
    let (_slow_held, quick_held) = (model.hold(), model.hold());
    slow.begin("slow").await;
    model.request(1).await;
    quick.begin("quick").await;
    let both = json!([slow.id, quick.id]);
    let none = host.call("session_wait_any", json!({"session_ids": both, "wait_seconds": 0})).await;
    assert_eq!(none, json!({"settled": [], "running": both}));

    let params = json!({"name": "session_wait_any", "arguments": {"session_ids": both}, "_meta": {"progressToken": 1}});
    let waiting = host.client.stream("tools/call", params).await;
    drop(quick_held);
    let one =
        waiting.collect::<Vec<_>>().await.pop().unwrap()["result"]["structuredContent"].take();
    assert_eq!(
        (each(&one["settled"], "final_text"), &one["running"]),
        (vec!["echo: quick"], &json!([slow.id]))
    );
}

#[tokio::test]
async fn a_key_makes_one_session_and_one_turn_also_across_a_restart() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let new = json!({"scratch": true, "idempotency_key": "open"});
    let (session, twin) = tokio::join!(host.open(new.clone()), host.open(new.clone()));
    let prompt = json!({"text": "once", "idempotency_key": "ask"});
    let ask = || session.call("session_prompt", prompt.clone());
    let (first, racing) = tokio::join!(ask(), ask());
    session.prompt("something else").await;
    host.crash().await;

    assert_eq!([&twin.id, &host.open(new).await.id], [&session.id; 2]);
    assert_eq!([&racing, &ask().await], [&first; 2]);
    assert_eq!(model.requests().len(), 2);
    session
        .fails(
            "session_prompt",
            json!({"text": "other", "idempotency_key": "ask"}),
            "invalid_argument",
        )
        .await;
    host.fails(
        "session_new",
        json!({"scratch": true, "name": "x", "idempotency_key": "open"}),
        "invalid_argument",
    )
    .await;
}

#[tokio::test]
async fn the_limits_of_steps_and_tokens_end_an_endless_turn() {
    for (limit, stop_reason, requests) in
        [("steps = 3", "max_steps", 3), ("turn_tokens = 10", "max_tokens", 1)]
    {
        let model = Model::start(Wire::Chat).await;
        let host = Setup::new().model(&model).config(&format!("limits.{limit}")).start().await;
        model.queue((0..9).map(|_| Answer::call("list_files", "{}")));
        assert_eq!(host.scratch().await.prompt("loop").await["stop_reason"], stop_reason);
        assert_eq!(model.requests().len(), requests);
    }
}
