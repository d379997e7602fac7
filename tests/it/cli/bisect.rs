//! `wharf bisect`, and the forks at an entry that it works in.

use crate::support::*;

async fn broken_in_the_second_turn(host: &Host, isolate: bool) -> Session {
    let repo =
        host.setup.folder(&format!("repo-{isolate}"), &format!("echo good > state; {INIT_REPO}"));
    let session =
        host.open(json!({"cwd": repo, "isolate": isolate, "check": "grep -q good state"})).await;
    session.prompt(&writing(&["a", "b", "c"])).await;
    session.prompt(&format!("Tidy up.\n{}", writing(&["d", "state", "e", "f"]))).await;
    session
}

#[tokio::test]
async fn the_call_that_broke_the_check_is_found_and_the_session_is_left_alone() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    for (isolate, sessions) in [(true, 1), (false, 2)] {
        let session = broken_in_the_second_turn(&host, isolate).await;
        let before = (session.history().await, tree(&session.root));
        let found = host.setup.json(&["bisect", &session.id]).await;
        assert_eq!(
            [&found["call"]["tool"], &found["call"]["arguments"]["path"]],
            ["write_file", "state"]
        );
        assert!(text(&found["prompt"]).starts_with("Tidy up."));
        assert!(text(&found["patch"]).ends_with("-good\n+new\n"), "{found}");
        assert_eq!(text(&found["patch"]).matches("diff --git").count(), 1);
        assert!(found["runs"].as_u64() <= Some(5), "{found}");
        assert_eq!((session.history().await, tree(&session.root)), before);
        let listed = host.call("session_list", json!({"include_closed": true})).await;
        assert_eq!(list(&listed["sessions"]).len(), sessions);
    }
}

#[tokio::test]
async fn a_command_can_stand_in_for_the_check_and_both_ends_are_tried() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = broken_in_the_second_turn(&host, true).await;
    std::fs::write(session.root.join("by-hand"), "").unwrap();
    session.patch(json!({})).await;
    for (command, expected, said) in [
        (&["test", "!", "-e", "a"][..], 0, "this call: write_file a\n"),
        (&["test", "!", "-e", "by-hand"], 0, "outside any call"),
        (&["true"], 1, "passes on the latest"),
        (&["false"], 1, "first files too"),
    ] {
        let (code, shown, _) =
            host.setup.cli(&[&["bisect", &session.id, "--"], command].concat(), b"").await;
        assert_eq!(code, expected);
        assert_has!(shown, said);
    }
    let (code, _, why) = host.setup.cli(&["bisect", &session.id, "--", "nosuch"], b"").await;
    assert!(code == 1 && why.contains("nosuch: command not found"), "{why}");
    assert_eq!(host.setup.cli(&["bisect", &host.scratch().await.id], b"").await.0, 2);
}

#[tokio::test]
async fn a_forks_failed_set_up_is_not_taken_for_a_failure_of_the_check() {
    let host = Host::start().await;
    let session =
        host.open(json!({"scratch": true, "setup": "test ! -e a", "check": "test ! -e b"})).await;
    for command in ["touch a", "rm a", "touch b"] {
        session.output(command).await;
    }
    let (code, _, why) = host.setup.cli(&["bisect", &session.id], b"").await;
    assert!(code == 1 && why.contains("set-up failed"), "{why}");
}

#[tokio::test]
async fn an_outside_agents_call_is_found_too() {
    let host = Setup::new().config(&puppet::agent("puppet")).start().await;
    let script = r#"for name in a b c; do
        call '"toolCallId":"'$name'","kind":"execute","status":"in_progress","rawInput":{"command":"touch '$name'"}'
        touch $name; news '"toolCallId":"'$name'","status":"completed"'; ask q$name; hear
    done"#;
    let session = puppet::session(&host, "auto", script).await;
    session.prompt("Go.").await;
    let shown = host.setup.stdout(&["bisect", &session.id, "--", "test", "!", "-e", "b"]).await;
    assert_has!(shown, "touch b");
}

#[tokio::test]
async fn a_fork_at_an_entry_carries_on_neither_a_turn_nor_an_apply() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = broken_in_the_second_turn(&host, true).await;
    session.call("session_apply", json!({})).await;
    let (source, requests) = (host.setup.path("repo-true"), model.requests().len());
    shell(&source, "git clean -fq; git checkout -q .");
    let [in_turn, in_apply] =
        [&session.entries("tool_finished").await[3], &session.entries("restore_started").await[0]]
            .map(|entry| json!({"seq": entry["seq"]}));
    let fork = session.fork(in_turn).await;
    assert_eq!(shell(&fork.root, "ls; cat state"), "a\nb\nc\nd\nstate\ngood\n");
    assert_eq!(fork.entries("turn_started").await.len(), 1);
    assert_eq!(session.fork(in_apply).await.entries("restore_started").await.len(), 0);
    assert_eq!((model.requests().len(), &*shell(&source, "git status -s")), (requests, ""));
    session.fails("session_fork", json!({"seq": 999}), "not_found").await;
    session.fails("session_diff", json!({"seq": 999}), "not_found").await;
}

#[tokio::test]
async fn ctrl_c_leaves_no_fork_behind() {
    let host = Host::start().await;
    let session = host.open(json!({"scratch": true, "check": "touch began; sleep 600"})).await;
    session.write("a", "").await;
    let sessions = async || {
        host.call("session_list", json!({"include_closed": true})).await["sessions"].take()
    };
    let has_begun =
        |row: &Value| std::path::Path::new(text(&row["workspace"])).join("began").exists();
    let running = until("the check", async || list(&sessions().await).iter().any(has_begun));
    assert_eq!(host.setup.interrupted(&["bisect", &session.id], running).await, Some(130));
    assert_eq!(each(&sessions().await, "session_id"), [&session.id]);
}
