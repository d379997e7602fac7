//! The dashboard's files. `tests/real` uses them in a browser.

use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn every_file_that_the_dashboard_loads_is_served() {
    let host = Host::start().await;
    let get = async |path: &str| {
        let response = host.client.bare(Method::GET, path).send().await.unwrap();
        assert_eq!(response.status(), 200, "{path}");
        response.text().await.unwrap()
    };
    let page = get("/").await;
    let paths = Vec::from_iter(page.split('"').filter(|quoted| quoted.starts_with("/web/")));
    assert!(paths.contains(&"/web/dashboard.js"), "this build has no dashboard: {page}");
    for path in paths {
        assert!(!get(path).await.is_empty(), "{path}");
    }
    assert_has!(get("/web/licences.txt").await, "@xterm/xterm");
}

#[tokio::test]
async fn the_page_may_run_only_its_own_scripts() {
    let host = Host::start().await;
    let page = host.client.bare(Method::GET, "/").send().await.unwrap();
    assert_has!(
        page.headers()["content-security-policy"].to_str().unwrap(),
        "default-src 'none'; script-src 'self';"
    );
}

#[tokio::test]
async fn the_overview_counts_all_that_a_principal_may_see_and_lists_old_sessions_that_are_active() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let folder = host.setup.folder("repo", "");
    let old = host.open(json!({"cwd": folder, "approval": "ask"})).await;
    old.prompt(&writing(&["a"])).await;
    host.isolate(&folder).await;
    let shared = host.scratch().await;
    shared.fork(json!({})).await;
    let overview = async |client: &Client, request| {
        let (_, overview) = client.rest("POST /api/tools/host_overview", request).await;
        let group = |it: &Value| {
            json!([
                it["repository"],
                it["total"],
                it["needs_approval"],
                list(&it["sessions"]).len()
            ])
        };
        (overview["version"].clone(), Value::from_iter(list(&overview["groups"]).iter().map(group)))
    };
    let (_, groups) = overview(&host.client, json!({"limit": 1})).await;
    assert_eq!(groups, json!([[folder, 2, 1, 1], ["", 2, 0, 1]]));

    let ana = host.principal(&["ana"]).await;
    let (version, groups) = overview(&ana, json!({})).await;
    assert_eq!(groups, json!([]));
    let wrong = shared.call("session_share", json!({"with": "Ana", "access": "read"})).await;
    assert_has!(wrong["hint"], "Did you mean \"ana\"?");
    assert_eq!(
        shared.call("session_share", json!({"with": "ana", "access": "read"})).await.get("hint"),
        None
    );
    assert_eq!(overview(&ana, json!({"after": version})).await.1, json!([["", 1, 0, 1]]));
}

#[tokio::test]
async fn a_rewind_and_a_delete_refuse_a_stale_revision_and_steering_sent_twice_counts_once() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.asking().await;
    let asked = session.prompt(&writing(&["a"])).await;
    let steer = json!({"text": "Hurry.", "idempotency_key": "k"});
    session.call("session_steer", steer.clone()).await;
    let revision = session.call("session_diff", json!({})).await["revision"].take();
    let delete = json!({"delete": true, "revision": revision});
    session.fails("session_close", delete.clone(), "session_busy").await;
    let allow =
        json!({"approval_id": asked["approval"]["approval_id"], "allow": true, "remember": true});
    session.call("session_approve", allow).await;
    assert_eq!(session.call("session_steer", steer).await["turn_id"], asked["turn_id"]);
    assert_eq!(session.entries("steered").await.len(), 1);

    session.fails("session_close", delete, "edit_conflict").await;
    let rewind = json!({"turn_id": asked["turn_id"], "revision": revision});
    session.fails("session_rewind", rewind, "edit_conflict").await;
    assert_eq!(session.status().await["allowed_tools"], json!(["write_file"]));
    host.setup.stdout(&["approve", &session.id, "--withdraw", "write_file"]).await;
    assert_eq!(session.prompt(&writing(&["b"])).await["stop_reason"], "needs_approval");
}
