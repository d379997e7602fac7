use reqwest::Method;

use crate::support::*;

async fn stateful(config: &str) -> Host {
    Setup::new().config(config).flags(&["--mcp-mode", "stateful"]).start().await
}

async fn ping(client: &Client) -> u16 {
    client.prepare("ping", json!({})).send().await.unwrap().status().into()
}

#[tokio::test]
async fn two_clients_that_start_at_once_both_work() {
    for host in [Host::start().await, stateful("").await] {
        let ((one, _), (two, _)) =
            tokio::join!(host.client.initialize(LEGACY), host.client.initialize(LEGACY));
        one.call("session_new", json!({"scratch": true, "name": "shared"})).await;
        let (first, second) = tokio::join!(
            one.call("write_file", json!({"session_id": "shared", "path": "a", "content": "1"})),
            two.call("write_file", json!({"session_id": "shared", "path": "b", "content": "22"})),
        );
        assert_eq!([&first["bytes"], &second["bytes"]], [1, 2]);
    }
}

#[tokio::test]
async fn closing_one_transport_session_frees_it_and_leaves_the_other() {
    let host = stateful("").await;
    let (one, two) =
        (host.client.initialize(LEGACY).await.0, host.client.initialize(LEGACY).await.0);
    let id = one.transport_session.clone().unwrap();
    assert_eq!((id.len(), &id[14..15]), (36, "7"), "not a UUIDv7: {id}");
    one.call("session_new", json!({"scratch": true, "name": "kept"})).await;

    assert_eq!(one.http(Method::DELETE).send().await.unwrap().status(), 204);
    assert_eq!((ping(&one).await, ping(&two).await), (404, 200));
    assert_eq!(two.call("session_status", json!({"session_id": "kept"})).await["name"], "kept");
    // Revision 2026 has no transport sessions, and still works in stateful mode.
    host.call("session_list", json!({})).await;
}

#[tokio::test]
async fn at_the_cap_bare_handshakes_go_before_clients_that_work() {
    let host = stateful("limits.transport_sessions = 3").await;
    let worker = host.client.initialize(LEGACY).await.0;
    worker.call("session_list", json!({})).await;
    let idle = host.client.initialize(LEGACY).await.0;
    for _ in 0..5 {
        host.client.initialize(LEGACY).await;
    }
    assert_eq!((ping(&worker).await, ping(&idle).await), (200, 404));
}

#[tokio::test]
async fn an_idle_transport_session_expires() {
    let host = stateful("limits.transport_idle_seconds = 1").await;
    let client = host.client.initialize(LEGACY).await.0;
    // Poll with a refused method, which looks the transport session up but does not count as
    // activity.
    let probe = async || client.http(Method::PUT).send().await.unwrap().status();
    soon("the expiry", async { while probe().await == 405 {} }).await;
    assert_eq!(ping(&client).await, 404);
}

#[tokio::test]
async fn a_client_that_reads_only_json_works_too() {
    let host = stateful("").await;
    let id = host.client.initialize(LEGACY).await.0.transport_session.unwrap();
    let request = host.client.bare(Method::POST, "/mcp").bearer_auth(host.setup.token());
    let request = request.header("accept", "application/json").header("mcp-session-id", id);
    let response = request.json(&json!({"jsonrpc": "2.0", "id": 7, "method": "ping"})).send().await;
    assert_eq!(response.unwrap().json::<Value>().await.unwrap()["id"], 7);
}
