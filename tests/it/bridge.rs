use std::collections::HashSet;

use futures::future::join_all;

use crate::support::*;

#[tokio::test]
async fn one_bridge_outlives_its_default_session_and_the_host() {
    let mut host = Host::start().await;
    let old = host.open_on("old", "echo first > note").await;
    let bridge = Bridge::start(&host.setup, &["--session", "old"]).await;
    assert_eq!(bridge.call("read_file", json!({"path": "note"})).await["content"], "first\n");

    old.call("session_close", json!({"delete": true})).await;
    host.open_on("new", "echo second > note").await;
    let port = host.setup.daemon()["port"].clone();
    while host.setup.daemon()["port"] == port {
        host.crash().await;
    }
    assert_has!(
        bridge.fails("read_file", json!({"path": "note"}), "session_not_found").await,
        "new"
    );
    let read = bridge.call("read_file", json!({"session_id": "new", "path": "note"})).await;
    assert_eq!(read["content"], "second\n");

    bridge.call("session_new", json!({"cwd": "old", "name": "old"})).await;
    assert_eq!(bridge.call("read_file", json!({"path": "note"})).await["content"], "first\n");
}

#[tokio::test]
async fn a_session_is_optional_only_with_a_default() {
    let host = Host::start().await;
    let direct = host.client.request("tools/list", json!({})).await["tools"].take();
    let plain = Bridge::start(&host.setup, &[]).await;
    assert_eq!(plain.request("tools/list", json!({})).await["tools"], direct);
    plain.fails("session_status", json!({}), "session_required").await;

    let defaulted = Bridge::start(&host.setup, &["--session", "main"]).await;
    let tools = defaulted.request("tools/list", json!({})).await["tools"].take();
    let read = list(&tools).iter().find(|tool| tool["name"] == "read_file").unwrap();
    assert_eq!(read["inputSchema"]["required"], json!(["path"]));
}

#[tokio::test]
async fn ten_bridges_that_start_at_once_share_one_host_which_outlives_them() {
    let setup = Setup::new();
    let bridges = join_all((0..10).map(|_| Bridge::start(&setup, &[]))).await;
    let made = bridges.iter().map(|bridge| bridge.call("session_new", json!({"scratch": true})));
    let made = join_all(made).await;
    assert_eq!(made.iter().map(|it| text(&it["name"])).collect::<HashSet<_>>().len(), 10);
    for bridge in bridges {
        assert!(bridge.close().await.success());
    }
    let client = Client::new(text(&setup.daemon()["url"]), &setup.token());
    assert_eq!(list(&client.call("session_list", json!({})).await["sessions"]).len(), 10);
    let log = std::fs::read_to_string(setup.home().join("host.log")).unwrap();
    assert_eq!((log.matches("is ready").count(), log.contains("already")), (1, false), "{log}");
}

#[tokio::test]
async fn a_bridge_replaces_a_host_that_a_bridge_started() {
    let setup = Setup::new();
    let bridge = Bridge::start(&setup, &[]).await;
    bridge.call("session_new", json!({"scratch": true, "name": "kept"})).await;
    let first = setup.daemon()["pid"].clone();
    let lock = setup.home().join("host.lock");
    shell(&setup.home(), &format!("kill -9 {first}"));
    let lock = std::fs::OpenOptions::new().append(true).open(lock).unwrap();
    rustix::fs::fcntl_lock(&lock, rustix::fs::FlockOperation::LockExclusive).unwrap();
    drop(lock);
    bridge.call("session_status", json!({"session_id": "kept"})).await;
    assert_ne!(setup.daemon()["pid"], first);
}

#[tokio::test]
async fn a_host_that_was_started_by_hand_is_not_replaced_and_its_port_gets_no_token() {
    let mut host = Host::start().await;
    let port = host.setup.daemon()["port"].to_string();
    let bridges = [
        Bridge::start(&host.setup, &[]).await,
        Bridge::start(&host.setup, &["--port", &port]).await,
    ];
    for bridge in &bridges {
        bridge.call("session_list", json!({})).await;
    }
    host.kill().await;
    let squatter = std::net::TcpListener::bind(format!("127.0.0.1:{port}"));
    for bridge in &bridges {
        assert_has!(bridge.fails("session_list", json!({}), "unavailable").await, "wharf serve");
    }
    // Another test's host may have been given the port first.
    if let Ok(squatter) = squatter {
        squatter.set_nonblocking(true).unwrap();
        assert!(squatter.accept().is_err());
    }
    assert_eq!(host.setup.run(&["stop"]).await, (true, "No host is running.\n".into()));
    bridges[0].call("session_list", json!({})).await;
}

#[tokio::test]
async fn a_url_takes_its_token_from_the_environment_only() {
    let host = Host::start().await;
    let url = format!("{}/mcp", host.client.url());
    let without = Bridge::start(&host.setup, &["--url", &url]).await;
    assert_has!(without.fails("session_list", json!({}), "unavailable").await, "WHARF_TOKEN");
    let wrong = Bridge::start(&Setup::new().env("WHARF_TOKEN", "wrong"), &["--url", &url]).await;
    wrong.fails("session_list", json!({}), "unauthorized").await;
    let elsewhere = Setup::new().env("WHARF_TOKEN", &host.setup.token());
    Bridge::start(&elsewhere, &["--url", &url]).await.call("session_list", json!({})).await;
}

#[tokio::test]
async fn a_host_that_cannot_start_says_why_through_the_bridge() {
    let setup = Setup::new().config("prot = 1");
    let bridge = Bridge::start(&setup, &[]).await;
    assert_has!(bridge.fails("session_list", json!({}), "unavailable").await, "line 1");
    let _setup = setup.config("");
    bridge.call("session_list", json!({})).await;
}

#[tokio::test]
async fn a_call_that_may_have_arrived_is_not_sent_again() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let (session, _held) = (host.scratch().await, model.hold());
    let bridge = Bridge::start(&host.setup, &[]).await;
    let prompt = json!({"session_id": session.id, "text": "once"});
    let (why, ()) = tokio::join!(bridge.fails("session_prompt", prompt, "unavailable"), async {
        model.request(1).await;
        host.crash().await;
    });
    assert_has!(why, "not sent again");
    session.wait().await;
    assert_eq!(model.last().dialogue(), ["once"]);
}

#[tokio::test]
async fn commands_get_the_path_of_the_bridge() {
    let host = Host::start().await;
    let tools = host.setup.folder("repo/tools", "echo 'echo mine' > only-here; chmod +x only-here");
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let setup =
        Setup::new().env("WHARF_HOME", host.setup.home().to_str().unwrap()).env("PATH", &path);
    let bridge = Bridge::start(&setup, &["--session", "a"]).await;
    bridge.call("session_new", json!({"cwd": host.setup.path("repo"), "name": "a"})).await;
    assert_eq!(
        bridge.call("run_command", json!({"command": "only-here"})).await["output"],
        "mine\n"
    );
}

#[tokio::test]
async fn large_requests_and_images_pass_through() {
    let host = Host::start().await;
    host.open_on("a", r"printf '\x89PNG\r\n' > dot.png").await;
    let bridge = Bridge::start(&host.setup, &["--session", "a"]).await;
    let image = bridge.result("read_file", json!({"path": "dot.png"})).await["content"][1].take();
    assert_eq!(image, json!({"type": "image", "data": "iVBORw0K", "mimeType": "image/png"}));
    bridge
        .fails("write_file", json!({"path": "b", "content": "x".repeat(17 << 20)}), "too_large")
        .await;
    bridge.fails("no such tool ✓", json!({}), "not_found").await;
}

#[tokio::test]
async fn a_message_that_cannot_be_read_is_answered_under_its_id() {
    let host = Host::start().await;
    let bridge = Bridge::start(&host.setup, &[]).await;
    bridge
        .send_line(
            r#"{"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "\ud83d"}, "id": 5}"#,
        )
        .await;
    let refusal = bridge.next().await;
    assert_eq!([&refusal["id"], &refusal["error"]["code"]], [5, -32700]);
    bridge.call("session_list", json!({})).await;
}

#[tokio::test]
async fn a_turn_is_kept_for_a_host_that_has_its_model() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let (session, _held) = (host.scratch().await, model.hold());
    session.begin("work").await;
    model.request(1).await;
    host.terminate().await;

    let bare = Setup::new().env("WHARF_HOME", host.setup.home().to_str().unwrap());
    let (bridge, wait) = (Bridge::start(&bare, &[]).await, json!({"session_id": session.id}));
    assert_has!(bridge.fails("session_wait", wait.clone(), "unavailable").await, "wharf serve");
    bare.run(&["stop"]).await;
    assert_has!(bridge.fails("session_wait", wait.clone(), "model_not_configured").await, "held");
    assert_has!(bridge.call("session_status", wait.clone()).await["last_turn"]["activity"], "held");
    // If the shell sets a model, `wharf restart` passes it to a host that a bridge started.
    assert!(host.setup.run(&["restart"]).await.0);
    assert_eq!(bridge.call("session_wait", wait).await["final_text"], "echo: work");
}
