//! Outside agents. The ordinary cases use `wharf acp` in front of a second host as the agent. A
//! scripted `puppet` plays agents that crash, lose their session, repeat themselves or leak
//! secrets.

mod authentication;
mod crashes;
mod history;
mod presets;
mod steering;
mod unfinished;

use futures::StreamExt;

use crate::support::*;

async fn with_puppet() -> Host {
    Setup::new().config(&puppet::agent("puppet")).start().await
}

/// A set-up in which a puppet is installed as the program of the preset `claude`.
fn with_claude_installed() -> Setup {
    let setup = Setup::new();
    let folder = setup.folder("user/.npm-global/lib/node_modules/puppet", "");
    std::fs::write(folder.join("agent"), puppet::program()).unwrap();
    let link = "chmod +x ../lib/*/puppet/agent; ln -s ../lib/*/puppet/agent claude-agent-acp";
    setup.folder("user/.npm-global/bin", link);
    setup
}

async fn with_claude() -> Host {
    with_claude_installed().env("ANTHROPIC_API_KEY", model::KEY).start().await
}

/// Opens a session whose agent `claude` runs the shell code in `prompt` for each prompt.
async fn claude_session(host: &Host, approval: &str, prompt: &str) -> Session {
    let session =
        host.open(json!({"scratch": true, "agent": "claude", "approval": approval})).await;
    std::fs::write(session.root.join("prompt"), prompt).unwrap();
    session
}

/// Returns a host, the second host that serves as its agent `guest`, and the second host's model.
async fn with_guest(limits: &str) -> (Host, Host, Model) {
    let model = Model::start(Wire::Chat).await;
    let other = Setup::new().model(&model).config("approval = 'ask'").start().await;
    let config = format!("{limits}\n{}", other.table("agents.guest", "acp"));
    (Setup::new().config(&config).start().await, other, model)
}

#[tokio::test]
async fn an_outside_agent_asks_edits_and_remembers_across_a_crash() {
    let (mut host, _other, model) = with_guest("").await;
    let repo = host.setup.folder("repo", INIT_REPO);
    let session =
        host.open(json!({"cwd": repo, "isolate": true, "agent": "guest", "approval": "ask"})).await;
    let asked = session.prompt(&writing(&["a"])).await;
    let approval = &asked["approval"];
    assert_eq!((&approval["tool"], &approval["arguments"]["path"]), (&json!("edit"), &json!("a")));
    let turn = session.approve(&asked, true).await;
    assert_eq!(turn["final_text"], "done: {\"bytes\":4}");
    assert_has!(session.patch(json!({"turn_id": turn["turn_id"]})).await, "+new\n");

    host.crash().await;
    assert_eq!(session.prompt("again").await["final_text"], "echo: again");
    assert_eq!(model.last().dialogue()[0], writing(&["a"]));
    session.call("session_apply", json!({})).await;
    assert_eq!(shell(&repo, "cat a"), "new\n");
}

#[tokio::test]
async fn an_outside_turn_is_cancelled_and_never_sent_twice() {
    let (mut host, _other, model) = with_guest("limits.agent_idle_seconds = 0").await;
    let (session, mut held) =
        (host.open(json!({"scratch": true, "agent": "guest"})).await, model.hold());
    session.begin("one").await;
    model.request(1).await;
    session.call("session_cancel", json!({})).await;
    soon("the request to end", held.closed()).await;
    assert_eq!(session.wait().await["stop_reason"], "cancelled");

    // In an `auto` session the agent's permission requests are granted. The agent is stopped once
    // it is idle.
    assert_eq!(session.prompt(&writing(&["a"])).await["stop_reason"], "end_turn");
    for program in list(&session.status().await["terminals"]) {
        session.terminal_of(program).ended().await;
    }

    let held = model.hold();
    session.begin("three").await;
    model.request(4).await;
    host.crash().await;
    let _ = held.send(Answer::say("Still here."));
    assert_eq!(session.wait().await["final_text"], "Still here.");
    assert_eq!(model.requests().len(), 4);
}

#[tokio::test]
async fn an_agent_is_sandboxed_with_its_own_home_and_only_its_grants() {
    let look = "echo $HOME $GIVEN ${HIDDEN:-unset} $(cat ~/.auth) >&2; cat ../../token >&2";
    let config = format!(
        "[agents.a]\ncommand = 'sh'\nargs = ['-c', {look:?}]\npass_env = ['GIVEN']\nfiles.'.auth' = '~/auth'"
    );
    let setup = Setup::new().config(&config).env("GIVEN", "yes").env("HIDDEN", "leaked");
    setup.folder("user", "echo copied > auth");
    let host = setup.start().await;
    assert_has!(
        host.fails("session_new", json!({"scratch": true, "agent": "b"}), "invalid_argument").await,
        "It names: a, claude, codex"
    );
    let session = host.open(json!({"scratch": true, "agent": "a"})).await;
    let error = session.prompt("hi").await["error"].take();
    assert_has!(error, format!("agents/{} yes unset copied", session.id));
    assert_has!(error, "token: No such file");
}

#[tokio::test]
async fn an_agent_that_has_lost_its_conversation_starts_a_new_one() {
    let host = with_puppet().await;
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
    let host = with_puppet().await;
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
    let host = with_puppet().await;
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
    let host = with_puppet().await;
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

#[tokio::test]
async fn output_that_comes_in_pieces_is_logged_whole_and_without_credentials() {
    let config = puppet::agent("puppet") + "env.KEY = 'hunter2-hunter2'";
    let host = Setup::new().config(&config).start().await;
    let script = r#"
        call '"toolCallId":"a","kind":"execute","status":"in_progress"'
        news '"toolCallId":"a","_meta":{"terminal_output_delta":{"data":"it is hunter2"}}'
        news '"toolCallId":"a","_meta":{"terminal_output_delta":{"data":"-hunter2."}}'
        news '"toolCallId":"a","status":"completed","rawOutput":{"exit_code":0}'
    "#;
    let session = puppet::session(&host, "auto", script).await;
    session.prompt("go").await;
    assert_eq!(session.entries("tool_finished").await[0]["text"], "it is [key].");
}
