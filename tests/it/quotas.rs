use futures::future::join_all;
use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn racing_calls_get_no_more_than_the_quota_and_a_restart_frees_none() {
    let model = Model::start(Wire::Chat).await;
    let config = "[roles.member]\nopen_sessions = 3\nrunning_turns = 1\nterminals = 1";
    let mut host = Setup::new().model(&model).config(config).start().await;
    let (ana, bo) = (host.principal(&["ana"]).await, host.principal(&["bo"]).await);
    let new = json!({"scratch": true, "approval": "ask"});
    let opened = join_all((0..8).map(|_| ana.result("session_new", new.clone()))).await;
    let opened = opened.into_iter().filter_map(|result| result.get("structuredContent").cloned());
    let sessions: Vec<_> = opened.map(|opened| Session::new(&ana, opened)).collect();
    assert_eq!(sessions.len(), 3);
    let counted = [
        ("session_prompt", json!({"text": writing(&["a"])})),
        ("terminal_open", json!({"command": "cat"})),
    ];
    for (tool, arguments) in &counted {
        let results =
            join_all(sessions[1..].iter().map(|session| session.result(tool, arguments.clone())))
                .await;
        assert_eq!(results.iter().filter(|result| result["isError"] == false).count(), 1, "{tool}");
    }

    host.crash().await;
    assert_has!(ana.fails("session_new", new.clone(), "quota_exceeded").await, "open sessions, 3.");
    let others = bo.open(new.clone()).await;
    for (tool, arguments) in &counted {
        sessions[0].fails(tool, arguments.clone(), "quota_exceeded").await;
        others.call(tool, arguments.clone()).await;
    }
    for session in &sessions[1..] {
        session.call("session_close", json!({})).await;
        ana.open(new.clone()).await;
    }
    for (tool, arguments) in counted {
        sessions[0].call(tool, arguments).await;
    }
    // Using a closed session reopens it, which counts against the quota.
    sessions[1].fails("list_files", json!({}), "quota_exceeded").await;
}

#[tokio::test]
async fn one_principals_flood_is_refused_and_leaves_the_others_alone() {
    let host = Setup::new().config("[roles.member]\nrequests_per_second = 1").start().await;
    let (ana, bo) = (host.principal(&["ana"]).await, host.principal(&["bo"]).await);
    let flood = join_all((0..200).map(|_| ana.authorised(Method::GET, "/api/sessions").send()));
    let (flood, _) = tokio::join!(flood, bo.open(json!({"scratch": true})));
    let refused: Vec<_> = flood.into_iter().flatten().filter(|it| it.status() == 429).collect();
    // The limit allows a burst of five seconds' worth, and then one request a second while the
    // flood lasts.
    assert!((50..=195).contains(&refused.len()), "{}", refused.len());
    assert_eq!(refused[0].headers()["retry-after"], "1");
    bo.call("session_list", json!({})).await;

    let batch: Vec<_> =
        (0..10).map(|id| json!({"jsonrpc": "2.0", "id": id, "method": "ping"})).collect();
    assert_eq!(bo.http(Method::POST).json(&batch).send().await.unwrap().status(), 429);
}

#[tokio::test]
async fn open_streams_count_as_requests() {
    let host = Setup::new().config("[roles.member]\nrequests_at_once = 2").start().await;
    let session = host.principal(&["ana"]).await.open(json!({"scratch": true})).await;
    let _streams = [session.events("0").await, session.events("0").await];
    let (status, body) = session.client.rest("GET /api/sessions", Value::Null).await;
    assert_eq!((status, text(&body["error"]["code"])), (429, "quota_exceeded"));
    host.principal(&["bo"]).await.call("session_list", json!({})).await;
}

#[tokio::test]
async fn a_terminal_that_waits_for_its_pattern_does_not_hold_up_the_next() {
    let host = Setup::new().config("[roles.member]\nterminals = 2").start().await;
    let session = host.principal(&["ana"]).await.open(json!({"scratch": true})).await;
    let command = "touch began; until [ -e second ]; do sleep 0.05; done; echo seen; cat";
    let first = json!({"command": command, "wait_for": "seen", "wait_seconds": 30});
    let (first, _) = tokio::join!(session.call("terminal_open", first), async {
        the_moment("the first terminal to start", || session.root.join("began").exists()).await;
        session.call("terminal_open", json!({"command": "touch second"})).await
    });
    assert_eq!(first["matched"], true);
}
