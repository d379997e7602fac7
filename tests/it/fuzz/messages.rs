//! Fuzzes protocol input: a provider's stream, a request's headers and a line on stdin.

use reqwest::Method;
use reqwest::header::HeaderValue;

use super::*;
use crate::support::model::Reply;

fn spoil_stream(random: &mut Rng, events: &mut Vec<Vec<u8>>) {
    let (at, other) = (random.usize(..events.len()), random.usize(..events.len()));
    let event = String::from_utf8_lossy(&events[at]).into_owned();
    let data = event.split_once("data: ").and_then(|(_, data)| data.parse::<Value>().ok());
    match (random.u32(..10), data) {
        (0, _) => drop(events.remove(at)),
        (1, _) => events.swap(at, other),
        (2, _) => events.insert(other, event.into()),
        (4.., Some(mut data)) => {
            spoil(random, &mut data);
            events[at] = format!("data: {data}\n\n").into();
        }
        _ => spoil_bytes(random, &mut events[at]),
    }
}

#[tokio::test]
async fn any_stream_from_a_provider_ends_its_turn_and_leaves_a_sound_log() {
    let reply = Reply {
        text: "Hi 漢".into(),
        reasons: true,
        ..Reply::calling("list_files", r#"{"limit":1}"#)
    };
    for wire in Wire::ALL {
        let model = Model::start(wire).await;
        let host = Setup::new().config(&(model.table("default") + "retries = 0")).start().await;
        for mut random in rounds(40) {
            let (session, mut events) = (host.scratch().await, reply.events(wire, 9));
            (0..random.u32(1..4)).for_each(|_| spoil_stream(&mut random, &mut events));
            let sent = String::from_utf8_lossy(&events.concat()).into_owned();
            model.forget();
            model.queue([Answer::Raw(events), Answer::say("done")]);
            let turn = session.prompt("go").await;
            assert!(
                turn["stop_reason"] != "running" && !turn.to_string().contains("hit a bug"),
                "{turn}: {sent}"
            );
            assert_eq!(
                session.call("session_history", json!({})).await.get("gaps"),
                None,
                "{sent}"
            );
        }
        // The mock provider rightly rejects a request that contains its own corrupted reply.
        model.pardon();
    }
}

#[tokio::test]
async fn any_headers_and_query_get_an_answer_and_only_the_true_cookie_is_let_in() {
    let host = Host::start().await;
    let (client, session) = (&host.client, host.scratch().await);
    let code = client.rest("POST /auth/link", Value::Null).await.1["code"].take();
    let redeem = client.bare(Method::POST, "/auth/redeem").body(text(&code).to_owned());
    let redeemed = redeem.send().await.unwrap();
    let set = redeemed.headers()["set-cookie"].to_str().unwrap().to_owned();
    let (cookie, key) = (set.split_once(';').unwrap().0, redeemed.json::<Value>().await.unwrap());
    let headers = [
        ("cookie", format!("a=b; {cookie}; c")),
        ("x-wharf-key", text(&key["key"]).into()),
        ("host", client.url().replace("http://", "")),
        ("origin", client.url()),
        ("last-event-id", "1.2.3".into()),
        ("x-request-id", "r1".into()),
        ("accept", "application/json, text/event-stream;q=0.5".into()),
    ];
    let mut let_in = 0;
    for mut random in rounds(600) {
        let route = random.choice(["events?after=0", "history?after=1&limit=2"]).unwrap();
        let route = if random.bool() { spoil_text(&mut random, route) } else { route.into() };
        let path = format!("/api/sessions/{}/{}", session.id, route.replace("..", ""));
        let (mut request, spoilt) =
            (client.bare(Method::GET, &path), random.usize(..headers.len()));
        let mut has_cookie = true;
        for (at, (name, value)) in headers.iter().enumerate() {
            let mut value = value.clone().into_bytes();
            if at == spoilt {
                spoil_bytes(&mut random, &mut value);
                value.retain(|byte| !byte.is_ascii_control());
                has_cookie = at != 0 || String::from_utf8_lossy(&value).contains(cookie);
            }
            request = request.header(*name, HeaderValue::from_bytes(&value).unwrap());
        }
        let shown = format!("{request:?}");
        let status = soon(&shown, request.send()).await.expect(&shown).status().as_u16();
        assert!(status < 500 && (has_cookie || status != 200), "{status}: {shown}");
        let_in += u32::from(status == 200);
    }
    assert!(let_in > 0);
}

#[tokio::test]
async fn after_any_line_a_bridge_still_answers() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let status = json!({"name": "session_status", "arguments": {"session_id": session.id}});
    let mcp = [
        ("tools/call", status),
        ("resources/read", json!({"uri": session.transcript_uri()})),
        ("tasks/get", json!({"taskId": format!("{}/turn_1", session.id)})),
    ];
    let acp = [
        ("session/load", json!({"sessionId": session.id, "mcpServers": []})),
        ("session/list", json!({"cursor": "1.s_0123456789abcdef"})),
        (
            "session/prompt",
            json!({"sessionId": session.id, "prompt": [{"type": "text", "text": "a"}]}),
        ),
    ];
    for (bridge, sound, probe) in [
        (Bridge::start(&host.setup, &[]).await, mcp, "ping"),
        (Bridge::spawn(&host.setup, "acp", &[]), acp, "initialize"),
    ] {
        for (id, mut random) in rounds(200).enumerate() {
            let (method, params) = random.choice(&sound).unwrap();
            let mut message = json!({"jsonrpc": "2.0", "id": format!("r{id}"), "method": method, "params": params});
            // Corrupt either the whole message, or only the parameters of a valid request.
            let whole = random.bool();
            spoil(&mut random, if whole { &mut message } else { &mut message["params"] });
            let line = message.to_string();
            bridge.send_line(&if whole { spoil_text(&mut random, &line) } else { line }).await;
            bridge.send(json!({"id": "probe", "method": probe, "params": {}})).await;
            let is_answer = |said: &Value| {
                assert!(!said.to_string().contains("hit a bug"), "{said}");
                said["id"] == "probe"
            };
            assert!(bridge.until(is_answer).await["result"].is_object());
        }
    }
}
