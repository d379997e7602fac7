use futures::future::join_all;
use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

fn list_tools() -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
}

#[tokio::test]
async fn a_client_of_each_revision_lists_tools_and_gets_an_answer() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let mut clients = vec![host.client.clone()];
    for revision in ["2025-03-26", "2025-06-18", LEGACY] {
        let (client, hello) = host.client.initialize(revision).await;
        assert_eq!(hello["protocolVersion"], revision);
        assert_has!(hello["instructions"], "session_new");
        assert_eq!(client.transport_session, None);
        clients.push(client);
    }
    for client in clients {
        let tools = client.request("tools/list", json!({})).await;
        assert!(each(&tools["tools"], "name").contains(&"session_prompt"));
        let session =
            Session::new(&client, client.call("session_new", json!({"scratch": true})).await);
        let turn = session.prompt("hello").await;
        assert_eq!(
            (text(&turn["stop_reason"]), text(&turn["final_text"])),
            ("end_turn", "echo: hello")
        );
    }
}

#[tokio::test]
async fn every_verb_needs_the_token() {
    for mode in ["stateless", "stateful"] {
        let host = Setup::new().flags(&["--mcp-mode", mode]).start().await;
        let near_miss = format!("Bearer {}x", host.setup.token());
        for verb in ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"] {
            for header in [None, Some("Bearer"), Some("Bearer wrong"), Some(&near_miss)] {
                let request = host.client.bare(verb.parse().unwrap(), "/mcp").json(&list_tools());
                let request =
                    header.iter().fold(request, |it, value| it.header("authorization", *value));
                let response = request.send().await.unwrap();
                assert_eq!(response.status(), 401, "{verb} {header:?}");
                assert_eq!(response.headers()["www-authenticate"], "Bearer");
            }
        }
        for path in ["/healthz", "/readyz"] {
            assert_eq!(host.client.bare(Method::GET, path).send().await.unwrap().status(), 200);
        }
    }
}

#[tokio::test]
async fn wrong_tokens_do_not_lock_out_the_right_one() {
    let host = Host::start().await;
    for _ in 0..300 {
        let refused = host.client.bare(Method::POST, "/mcp").bearer_auth("wrong").send().await;
        assert_eq!(refused.unwrap().status(), 401);
    }
    host.call("session_list", json!({})).await;
}

#[tokio::test]
async fn loose_accept_and_scheme_are_served_as_json() {
    let host = Host::start().await;
    for accept in ["application/json", "*/*", ""] {
        let request = host.client.bare(Method::POST, "/mcp").header("accept", accept);
        let request = request.header("authorization", format!("bearer {}", host.setup.token()));
        let answer: Value = request.json(&list_tools()).send().await.unwrap().json().await.unwrap();
        assert!(answer["result"]["tools"].is_array(), "{accept}: {answer}");
    }
    // Write the request by hand, because an HTTP library would add an `Accept` header.
    let (url, body) = (host.client.url(), list_tools().to_string());
    let address = url.trim_start_matches("http://");
    let request = format!(
        "POST /mcp HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {}\r\nconnection: close\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        host.setup.token(),
        body.len()
    );
    let (mut socket, mut reply) = (TcpStream::connect(address).await.unwrap(), String::new());
    socket.write_all(request.as_bytes()).await.unwrap();
    socket.read_to_string(&mut reply).await.unwrap();
    assert_has!(reply, "content-type: application/json");
    assert_has!(reply, r#""tools":["#);
}

#[tokio::test]
async fn foreign_names_are_refused_with_the_setting_that_admits_them() {
    let config =
        "allowed_hosts = ['wharf.example.com']\nallowed_origins = ['https://app.example.com/']";
    let host = Setup::new().config(config).start().await;
    let own = host.client.url();
    for (header, value, refusal) in [
        ("host", "evil.example.com", Some("allowed_hosts")),
        ("origin", "https://evil.example.com", Some("allowed_origins")),
        ("host", "Wharf.Example.com:443", None),
        ("origin", "https://app.example.com", None),
        ("origin", &own, None),
    ] {
        let request = host.client.prepare("tools/list", json!({})).header(header, value);
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), if refusal.is_some() { 403 } else { 200 }, "{value}");
        assert_has!(response.text().await.unwrap(), refusal.unwrap_or("session_new"));
    }
}

#[tokio::test]
async fn revision_2026_has_its_fields_and_discovery() {
    let host = Host::start().await;
    let tools = host.client.request("tools/list", json!({})).await;
    assert_eq!(tools["resultType"], "complete");
    assert!(tools["ttlMs"].is_u64() && tools["cacheScope"].is_string(), "{tools}");
    let discovered = host.client.request("server/discover", json!({})).await;
    assert_has!(discovered["supportedVersions"], MODERN);
    assert_has!(discovered["instructions"], "session_id");
}

#[tokio::test]
async fn a_batch_is_answered_as_one() {
    let host = Host::start().await;
    let (client, _) = host.client.initialize("2025-03-26").await;
    let batch = json!([
        {"jsonrpc": "2.0", "id": "a", "method": "ping"},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": "b", "method": "tools/list"},
    ]);
    let answers =
        client.http(Method::POST).json(&batch).send().await.unwrap().json().await.unwrap();
    assert_eq!(each(&answers, "id"), ["a", "b"]);
}

#[tokio::test]
async fn a_request_past_the_limit_is_too_large() {
    let host = Host::start().await;
    let session = host.scratch().await;
    session.write("fits", &"x".repeat(15 << 20)).await;
    let arguments =
        json!({"session_id": session.id, "path": "big", "content": "x".repeat(17 << 20)});
    let request =
        host.client.prepare("tools/call", json!({"name": "write_file", "arguments": arguments}));
    let response = request.send().await.unwrap();
    assert_eq!(response.status(), 413);
    assert_has!(response.text().await.unwrap(), "limits.request_bytes");
}

#[tokio::test]
async fn handshakes_that_are_never_closed_leave_memory_flat() {
    for mode in ["stateless", "stateful"] {
        let setup = Setup::new().config("limits.transport_sessions = 100");
        let host = setup.flags(&["--mcp-mode", mode]).start().await;
        let shake = async |count| {
            for _ in 0..count / 10 {
                join_all((0..10).map(|_| host.client.initialize(LEGACY))).await;
            }
        };
        shake(1000).await;
        let before = host.memory("VmRSS");
        shake(9000).await;
        let after = host.memory("VmRSS");
        assert!(after < before + 8, "{mode}: from {before} to {after} MiB");
    }
}

#[tokio::test]
async fn status_and_cancel_answer_while_500_calls_wait() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (session, _held) = (host.scratch().await, model.hold());
    session.begin("work").await;
    // The first progress notification shows that the call has arrived and is waiting.
    let arguments = json!({"session_id": session.id, "wait_seconds": 100});
    let params =
        json!({"name": "session_wait", "arguments": arguments, "_meta": {"progressToken": 1}});
    let waits = join_all((0..500).map(|_| host.client.stream("tools/call", params.clone()))).await;

    assert_eq!(session.status().await["busy"], true);
    assert_eq!(session.call("session_cancel", json!({})).await["cancelled"], true);
    for wait in waits {
        let messages: Vec<_> = futures::StreamExt::collect(wait).await;
        let report = &messages.last().unwrap()["result"]["structuredContent"];
        assert_eq!(report["stop_reason"], "cancelled");
    }
}

#[tokio::test]
async fn a_plain_call_gets_the_answer_that_rmcp_would_give() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", r"echo text > a; printf 'GIF89a' > b").await;
    for client in [host.client.clone(), host.client.initialize(LEGACY).await.0] {
        for (tool, mut arguments) in [
            ("read_file", json!({"path": "a"})),
            ("read_file", json!({"path": "b"})),
            ("read_file", json!({"path": "missing"})),
            ("session_prompt", json!({"text": "hello", "idempotency_key": "same"})),
            ("no_tool", json!({})),
        ] {
            arguments["session_id"] = session.id.clone().into();
            let call = json!({"name": tool, "arguments": arguments});
            let plain = client.request("tools/call", call.clone()).await;
            // The quick path leaves a request with two `Content-Type` headers to rmcp.
            let by_rmcp =
                client.prepare("tools/call", call).header("content-type", "application/json");
            let by_rmcp: Value = by_rmcp.send().await.unwrap().json().await.unwrap();
            assert_eq!(plain, by_rmcp["result"]);
        }
    }
}
