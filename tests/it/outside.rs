//! Outside agents that die, forget, repeat themselves or tell too much.

use futures::StreamExt;

use crate::support::*;

async fn start() -> Host {
    Setup::new().config(&puppet::agent("puppet")).start().await
}

#[tokio::test]
async fn an_agent_that_has_lost_its_conversation_starts_a_new_one() {
    let host = start().await;
    let session =
        host.open(json!({"scratch": true, "agent": "puppet", "system": "Be brief."})).await;
    let set = |name, script| std::fs::write(session.root.join(name), script).unwrap();
    set("prompt", "exit 1");
    assert_eq!(session.prompt("one").await["stop_reason"], "error");

    set("prompt", r#"echo "$line" > heard; say hello"#);
    set("load", "fail -32603 'The disk is busy'");
    assert_has!(session.prompt("two").await["error"], "The disk is busy");
    set("load", "fail -32002 'No such thing'");
    assert_eq!(session.prompt("three").await["final_text"], "hello");
    assert_has!(session.file("heard"), "Be brief.");
    session.prompt("four").await;
    assert!(!session.file("heard").contains("Be brief."));
    let notices = session.entries("notice").await;
    assert_eq!(notices.len(), 1);
    assert_has!(notices[0]["text"], "starts a new one");
}

#[tokio::test]
async fn a_call_is_logged_once_with_all_that_was_told_of_it() {
    let host = start().await;
    let script = r#"
        diff='"content":[{"type":"diff","path":"f","oldText":"old\n","newText":"new\n"}]'
        call '"toolCallId":"a","kind":"execute","status":"in_progress"'
        news '"toolCallId":"a","content":[{"type":"content","content":{"type":"text","text":"early"}}]'
        news '"toolCallId":"a","status":"completed"'
        news '"toolCallId":"a","status":"completed"'
        call '"toolCallId":"b","kind":"edit","status":"in_progress"'
        news '"toolCallId":"b","status":"completed",'"$diff"
        news '"toolCallId":"b","status":"completed",'"$diff"
        call '"toolCallId":"a","kind":"read"'
        news '"toolCallId":"a","status":"failed"'
    "#;
    let session = puppet::session(&host, "auto", script).await;
    assert_eq!(session.prompt("go").await["stop_reason"], "end_turn");
    assert_eq!(session.entries("reply").await.len(), 3);
    let outcomes = json!(session.entries("tool_finished").await);
    assert_eq!(each(&outcomes, "tool"), ["execute", "edit", "read"]);
    assert_eq!(
        each(&outcomes, "text"),
        ["early", "--- f\n+++ f\n@@ -1 +1 @@\n-old\n+new\n", "failed"]
    );

    let editor = Bridge::spawn(&host.setup, "acp", &[]);
    editor
        .send(json!({"id": 1, "method": "session/load", "params": {"sessionId": session.id}}))
        .await;
    let shown = editor
        .until(|it| it["id"] == 1 || it["params"]["update"]["content"][0]["type"] == "diff")
        .await;
    assert_eq!(shown["params"]["update"]["content"][0]["oldText"], "old\n");
}

#[tokio::test]
async fn an_agents_credentials_reach_neither_the_log_nor_the_live_text() {
    let config = puppet::agent("puppet") + "pass_env = ['KEY']\nfiles.auth = '~/auth'";
    let setup = Setup::new().config(&config).env("KEY", "hunter2-hunter2");
    setup.folder("user", r#"echo '{"mode": "untrusted", "key": "sk-0123456789abcdefgh"}' > auth"#);
    let host = setup.start().await;
    let script = r#"
        call '"toolCallId":"a","title":"use '$KEY'","rawInput":{"args":["'$KEY'"]}'
        ask a; hear
        say "untrusted $(grep -o 'sk-[0-9a-z]*' ~/auth) ${KEY:0:9}"; say "${KEY:9} hunt"
    "#;
    let session = puppet::session(&host, "ask", script).await;
    let approval = session.prompt("go").await["approval"].take();
    assert_eq!(approval["arguments"], json!({"title": "use [key]", "args": ["[key]"]}));
    assert_eq!(
        host.setup.stdout(&["approve", &session.id]).await,
        "yes untrusted [key] [key] hunt\n"
    );
    let log = host.log(&session);
    assert!(!log.contains("hunter2") && !log.contains("sk-0123"), "{log}");
}

#[tokio::test]
async fn an_agent_that_dies_while_it_waits_for_approval_ends_the_turn() {
    let host = start().await;
    let session = puppet::session(&host, "ask", &format!("ask a; {}; exit 1", Gate::WAIT)).await;
    let mut gate = Gate::new(&session.root);
    assert_eq!(session.prompt("go").await["stop_reason"], "needs_approval");
    gate.reached().await;
    gate.open().await;
    let mut events = session.events("0").await;
    while soon("the turn's end", events.next()).await.unwrap().2["type"] != "turn_ended" {}
    assert_has!(session.wait().await["error"], "The agent \"puppet\" failed");
    assert!(session.status().await["pending_approval"].is_null());
}

#[tokio::test]
async fn questions_that_come_together_are_asked_in_turn() {
    let host = start().await;
    let session = puppet::session(&host, "ask", "ask a; ask b; hear; hear").await;
    session.begin("go").await;
    let mut events = session.events("0").await;
    for allow in [false, true] {
        let id = loop {
            let entry = soon("a question", events.next()).await.unwrap().2;
            if entry["type"] == "approval_requested" {
                break entry["approval_id"].clone();
            }
        };
        session.call("session_approve", json!({"approval_id": id, "allow": allow})).await;
    }
    assert_eq!(session.wait().await["final_text"], "no yes ");
}
