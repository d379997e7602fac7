//! Reads the error codes. Each is triggered over REST, so that its HTTP status is recorded too.

use crate::releases::kubernetes::{self, TEMPLATE};
use crate::releases::tape::{receive, send};
use crate::support::*;

pub async fn read(setup: Setup) -> Value {
    let model = Model::start(Wire::Chat).await;
    // No input causes `internal`, so a mock pod worker reports it. The worker fails with the error
    // kind that the session's variable `KIND` names.
    let setup = kubernetes::start(setup, async |_, mut host| {
        send(&mut host, &json!({"protocol": 1})).await;
        let opening = receive(&mut host).await?;
        let kind = list(&opening[0]["env"]).iter().find_map(|it| text(it).strip_prefix("KIND="));
        send(&mut host, &json!({"Err": {"kind": kind, "message": "It failed."}})).await;
        Some(())
    });
    // With two models there is no default one.
    let models = model.table("one") + &model.table("two");
    let config = format!("{models}{TEMPLATE}[limits]\nterminals = 1\nrequest_bytes = 4096\n");
    let host = setup.await.config(&config).start().await;
    let session = host.open_on("files", r"echo text > a.txt; printf '\0\1\2\0' > a.bin").await;
    session.call("run_command", json!({"command": "sleep 100", "wait_seconds": 0})).await;
    let _held = model.hold();
    host.open(json!({"scratch": true, "name": "busy", "model": "one"})).await.begin("hello").await;
    let viewer = host.principal(&["guest", "--role", "viewer"]).await;

    let mut found = json!({});
    let mut provoke = async |case: &str, client: &Client, route: &str, body: Value| {
        let (status, body) = client.rest(route, body).await;
        let error = &body["error"];
        found[case] = json!({
            "code": error["code"], "status": status, "status in the body": error["status"],
            "has a message": error["message"].is_string(),
        });
    };
    let (owner, new) = (&host.client, "POST /api/sessions");
    let tool = |name| format!("POST /api/sessions/files/tools/{name}");
    let edit = json!({"path": "a.txt", "old_text": "absent", "new_text": "new"});
    let in_pod = |kind| json!({"template": "plain", "env": [format!("KIND={kind}")]});
    let cases = [
        ("an unknown argument", new.into(), json!({"no_such_argument": 1})),
        ("a wrong method", "PUT /api/sessions".into(), json!({})),
        ("no session named", "POST /api/tools/list_files".into(), json!({})),
        ("a binary file", tool("read_file"), json!({"path": "a.bin"})),
        ("a path outside", tool("read_file"), json!({"path": "../a.txt"})),
        ("an unknown session", "GET /api/sessions/none".into(), Value::Null),
        ("a missing file", tool("read_file"), json!({"path": "none"})),
        ("a second prompt", "POST /api/sessions/busy/prompt".into(), json!({"text": "again"})),
        ("a name in use", new.into(), json!({"scratch": true, "name": "files"})),
        ("an edit that does not match", tool("edit_file"), edit),
        ("a large request", new.into(), json!({"system": "a".repeat(5000)})),
        ("too many programs", tool("run_command"), json!({"command": "true"})),
        ("no model", tool("session_prompt"), json!({"text": "hello"})),
        ("a bug in a pod", new.into(), in_pod("Internal")),
        ("a pod that is unavailable", new.into(), in_pod("Unavailable")),
    ];
    for (case, route, body) in cases {
        provoke(case, owner, &route, body).await;
    }
    provoke("a wrong token", &owner.with_token("wrong"), new, json!({"scratch": true})).await;
    provoke("a role that may not", &viewer, new, json!({"scratch": true})).await;
    host.fill_disk(true);
    provoke("a full disk", owner, &tool("write_file"), json!({"path": "b", "content": "b"})).await;
    host.fill_disk(false);
    found
}
