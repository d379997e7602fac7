use futures::StreamExt;

use crate::support::*;

const NONE: Value = Value::Null;

#[tokio::test]
async fn a_session_is_opened_used_closed_and_deleted_over_rest() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let rest = async |route: &str, body| host.client.rest(route, body).await;
    let (status, opened) =
        rest("POST /api/sessions", json!({"scratch": true, "name": "a b/c"})).await;
    assert_eq!(status, 201);
    let at = "/api/sessions/a%20b%2Fc";
    assert_eq!(
        rest(&format!("POST {at}/tools/write_file"), json!({"path": "f", "content": "é"})).await,
        (200, json!({"bytes": 2}))
    );
    assert_eq!(rest(&format!("GET {at}/tools/read_file?path=f"), NONE).await.1["content"], "é");

    let held = model.hold();
    let prompt = json!({"text": "work", "wait_seconds": 0});
    assert_eq!(
        rest(&format!("POST {at}/prompt"), prompt.clone()).await.1["stop_reason"],
        "running"
    );
    let (status, busy) = rest(&format!("POST {at}/prompt"), prompt).await;
    assert_eq!((status, &busy["error"]["code"]), (409, &json!("session_busy")));
    drop(held);
    assert_eq!(
        rest(&format!("GET {at}/wait?wait_seconds=100"), NONE).await.1["final_text"],
        "echo: work"
    );
    assert_eq!(rest(&format!("GET {at}"), NONE).await.1["session_id"], opened["session_id"]);

    assert_eq!(rest(&format!("DELETE {at}"), NONE).await.1["deleted"], false);
    assert_eq!(rest("GET /api/sessions", NONE).await.1["sessions"], json!([]));
    assert_eq!(
        each(&rest("GET /api/sessions?include_closed=true", NONE).await.1["sessions"], "name"),
        ["a b/c"]
    );
    assert_eq!(rest(&format!("DELETE {at}?delete=true"), NONE).await.1["deleted"], true);
    assert_eq!(rest(&format!("GET {at}"), NONE).await.0, 404);
}

#[tokio::test]
async fn failures_have_their_status_and_the_usual_body() {
    let host = Setup::new().config("limits.request_bytes = 2000").start().await;
    host.open_on("repo", "").await;
    for (route, body, status) in [
        ("POST /api/sessions", json!([]), 400),
        ("POST /api/sessions", json!({"scratch": true, "nmae": "x"}), 400),
        ("GET /api/sessions/%FF", NONE, 400),
        ("GET /api/sessions/repo/events?after=x", NONE, 400),
        ("GET /api/sessions/repo/tools/read_file?path=../x", NONE, 403),
        ("GET /api/sessions/other/events", NONE, 404),
        ("POST /api/sessions/repo/dance", NONE, 404),
        ("GET /api/sessions/repo/tools/run_command?command=true", NONE, 405),
        ("PUT /api/sessions", NONE, 405),
        ("POST /api/sessions/repo/events", NONE, 405),
        ("POST /api/sessions/repo/prompt", json!({"text": "x".repeat(3000)}), 413),
        ("POST /api/sessions/repo/prompt", json!({"text": "x"}), 503),
    ] {
        let (got, body) = host.client.rest(route, body).await;
        assert_eq!((got, &body["error"]["status"]), (status, &json!(status)), "{route}: {body}");
    }
    for path in ["/api/sessions", "/api/openapi.json", "/api/sessions/repo/events", "/metrics"] {
        assert_eq!(host.client.probe(path).await, 401);
    }
}

#[tokio::test]
async fn an_image_is_read_as_base64() {
    let host = Host::start().await;
    host.open_on("repo", r"printf '\211PNG\r\n\032\n' > dot.png").await;
    let image =
        host.client.rest("GET /api/sessions/repo/tools/read_file?path=dot.png", NONE).await.1;
    assert_eq!(image["base64"], "iVBORw0KGgo=");
}

#[tokio::test]
async fn events_resume_after_each_one_with_no_gap_or_repeat() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let (session, say) = (host.scratch().await, model.speak());
    session.begin("talk").await;
    let (mut last_id, mut seqs) = (String::new(), Vec::new());
    let mut next = async || {
        let (kind, id, data) =
            soon("an event", session.events(&last_id).await.next()).await.unwrap();
        last_id = id;
        seqs.extend(data["seq"].as_u64());
        (kind, data)
    };
    for (piece, first) in [("one ", true), ("twö\n", false), ("three", false)] {
        say(Some(piece));
        let live = loop {
            if let (kind, data) = next().await
                && kind == "text"
            {
                break data;
            }
        };
        assert_eq!((text(&live["text"]), &live["first"]), (piece, &json!(first)));
        // An entry that is logged in the middle of a reply does not restart the reply's live text.
        session.write("file", piece).await;
        while next().await.1["type"] != "tool_finished" {}
    }
    say(None);
    session.wait().await;
    host.crash().await;
    while next().await.1["type"] != "turn_ended" {}
    assert_eq!(seqs, Vec::from_iter(1..=session.status().await["entry_count"].as_u64().unwrap()));

    let mut events = session.events(&last_id).await;
    session.call("session_close", json!({"delete": true})).await;
    assert_has!(events.next().await.unwrap().2, "session_not_found");
    assert!(soon("the end", events.next()).await.is_none());
}

#[tokio::test]
async fn transport_selects_the_faces_and_the_commands_work_with_either() {
    for (transport, mcp, api) in [("all", 200, 200), ("mcp", 200, 404), ("rest", 404, 200)] {
        let host = Setup::new().flags(&["--transport", transport]).start().await;
        assert_eq!(
            host.client.prepare("tools/list", json!({})).send().await.unwrap().status(),
            mcp
        );
        assert_eq!(host.client.rest("GET /api/sessions", NONE).await.0, api);
        assert_eq!(host.setup.stdout(&["new", "--scratch", "--name", "here"]).await, "here\n");
        assert_eq!(host.setup.cli(&["status", "there"], b"").await.0, 4);
    }
}
