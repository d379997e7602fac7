use std::io::Write;

use crate::support::*;

fn seqs(entries: &Value) -> Vec<u64> {
    list(entries).iter().map(|entry| entry["seq"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn after_kill_9_every_session_is_listed_and_remembers() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let mut sessions = Vec::new();
    for number in 0..5 {
        let session = host.scratch().await;
        session.prompt(&format!("I am {number}")).await;
        sessions.push(session);
    }
    host.crash().await;
    assert_eq!(list(&host.call("session_list", json!({})).await["sessions"]).len(), 5);
    for (number, session) in sessions.iter().enumerate() {
        session.prompt("Who?").await;
        let said = [format!("I am {number}"), format!("echo: I am {number}"), "Who?".into()];
        assert_eq!(model.last().dialogue(), said);
    }
}

#[tokio::test]
async fn changes_are_logged_and_reads_are_not() {
    let host = Host::start().await;
    let session = host.scratch().await;
    session.write("a", "1").await;
    session.call("read_file", json!({"path": "a"})).await;
    session.output("true").await;
    let history = list(&session.history().await)
        .iter()
        .filter(|it| it["tool"].is_string())
        .cloned()
        .collect();
    assert_eq!(each(&history, "tool"), ["write_file", "write_file", "run_command", "run_command"]);
    let page = session.call("session_history", json!({"after": 1, "limit": 2})).await;
    assert_eq!((seqs(&page["entries"]), &page["next_after"]), (vec![2, 3], &json!(3)));
}

#[tokio::test]
async fn a_torn_last_line_is_repaired_before_the_next_append() {
    let mut host = Host::start().await;
    let session = host.scratch().await;
    session.write("a", "1").await;
    host.kill().await;
    let mut log = std::fs::OpenOptions::new().append(true).open(host.log_path(&session)).unwrap();
    log.write_all(br#"{"seq":5,"at":"2026-01-01T"#).unwrap();
    host.revive().await;
    session.write("b", "2").await;
    host.crash().await;
    let page = session.call("session_history", json!({})).await;
    assert_eq!((seqs(&page["entries"]), page.get("gaps")), (Vec::from_iter(1..=7), None));
}

#[tokio::test]
async fn damage_in_the_middle_is_reported_and_the_rest_is_read() {
    for damaged in 1..=8 {
        let (mut host, model) = Host::with_model(Wire::Anthropic).await;
        let (session, other) = (host.scratch().await, host.scratch().await);
        session.prompt(&writing(&["a"])).await;
        session.prompt("second").await;
        host.kill().await;
        let path = host.log_path(&session);
        shell(&host.setup.home(), &format!("sed -i '{}s/.*/garbage/' {path:?}", damaged + 1));
        host.revive().await;

        let page = session.call("session_history", json!({})).await;
        assert_eq!(page["gaps"], json!([{"after": damaged - 1, "damaged_bytes": 8}]));
        assert_eq!(list(&page["entries"]).len(), 10);
        assert_eq!(session.prompt("third").await["stop_reason"], "end_turn");
        assert!(model.last().dialogue().contains(&"echo: second"));
        assert_eq!(other.prompt("fine").await["stop_reason"], "end_turn");
    }
}

#[tokio::test]
async fn a_log_that_cannot_be_opened_is_named_and_left_alone() {
    let mut host = Host::start().await;
    let (session, other) = (host.scratch().await, host.scratch().await);
    host.kill().await;
    let path = host.log_path(&session);
    shell(&host.setup.home(), &format!(r#"sed -i 's/"wharf_log":1/"wharf_log":99/' {path:?}"#));
    let stored = std::fs::read(&path).unwrap();
    host.revive().await;
    assert_has!(host.call("session_list", json!({})).await["unreadable"], "upgrade Wharf");
    session.fails("session_status", json!({}), "storage_failed").await;
    other.status().await;
    assert_eq!(std::fs::read(&path).unwrap(), stored);
}

#[tokio::test]
async fn the_index_is_rebuilt_from_the_logs() {
    let mut host = Host::start().await;
    let new = json!({"scratch": true, "name": "kept", "idempotency_key": "k"});
    let session = host.open(new.clone()).await;
    session.write("a", "").await;
    let listed = host.call("session_list", json!({})).await;
    for harm in ["rm index.db*", "rm -f index.db-*; yes | head -c 9000 > index.db"] {
        host.terminate().await;
        shell(&host.setup.home(), harm);
        host.revive().await;
        assert_eq!(host.call("session_list", json!({})).await, listed);
        assert_eq!(host.open(new.clone()).await.id, session.id);
    }
}

#[tokio::test]
async fn a_full_disk_fails_calls_and_holds_turns_until_there_is_room() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (session, held) = (host.scratch().await, model.hold());
    session.write("a", "old").await;
    session.begin("work").await;
    model.request(1).await;

    host.fill_disk(true);
    drop(held);
    session.fails("session_wait", json!({}), "storage_failed").await;
    session.fails("write_file", json!({"path": "a", "content": "new"}), "storage_failed").await;
    host.fails("session_new", json!({"scratch": true}), "storage_failed").await;
    assert_eq!(session.call("read_file", json!({"path": "a"})).await["content"], "old");

    host.fill_disk(false);
    session.write("a", "new").await;
    assert_eq!(session.wait().await["final_text"], "echo: work");
    assert_eq!(list(&host.call("session_list", json!({})).await["sessions"]).len(), 1);
}

#[tokio::test]
async fn any_character_in_a_prompt_comes_back() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let (session, odd) = (host.scratch().await, "a\u{2028}b\0c\r\nd\u{85}\u{feff}🦀");
    session.prompt(odd).await;
    host.crash().await;
    assert_eq!(session.history().await[0]["text"], odd);
    session.prompt("again").await;
    assert_eq!(model.last().dialogue()[0], odd);
}

#[tokio::test]
async fn the_mirror_follows_the_log_hides_from_git_and_is_never_read() {
    let mut host = Setup::new().config("mirror_log = true").start().await;
    let session = host.open_on("repo", INIT_REPO).await;
    let mirror = format!(".wharf/sessions/{}.jsonl", session.id);
    session.output("true").await;
    assert_eq!(session.file(&mirror), host.log(&session));
    assert_eq!(shell(&session.root, "git status --porcelain"), "");

    std::fs::write(session.root.join(&mirror), "forged\n").unwrap();
    host.crash().await;
    session.output("true").await;
    assert_eq!(seqs(&session.history().await), [1, 2, 3, 4, 5]);
    assert_eq!(session.file(&mirror), host.log(&session));

    session.output("rm -r .wharf").await;
    assert!(session.call("session_diff", json!({})).await["left_out"].is_null());
}

/// The fixture has every type of entry. Never change it: add a new fixture for a new format.
#[tokio::test]
async fn a_log_of_format_1_opens_whole_and_goes_on() {
    let (fixture, id) = (include_str!("../fixtures/log-1.jsonl"), "s_00000000000000f1");
    let model = Model::start(Wire::Anthropic).await;
    let setup = Setup::new().model(&model);
    setup.folder("home", &format!("mkdir -p sessions workspaces/{id}"));
    std::fs::write(setup.home().join(format!("sessions/{id}.jsonl")), fixture).unwrap();
    let host = setup.start().await;
    let status = host.call("session_status", json!({"session_id": "fixture"})).await;
    let session = Session::new(&host.client, status);

    let stored: Vec<Value> = fixture.lines().skip(1).map(|line| line.parse().unwrap()).collect();
    assert_eq!(list(&session.history().await), stored);
    assert_eq!(session.prompt("And now?").await["stop_reason"], "end_turn");
    assert_has!(model.last().dialogue()[0], "A summary.");
    assert_eq!(model.last().dialogue()[1..], ["Done.", "And now?"]);
}

/// Version 2 differs only in its header. Never change the fixture.
#[tokio::test]
async fn a_log_of_format_2_keeps_its_rules() {
    let (fixture, id) = (include_str!("../fixtures/log-2.jsonl"), "s_00000000000000f2");
    let setup = Setup::new();
    setup.folder("home", &format!("mkdir -p sessions workspaces/{id}"));
    std::fs::write(setup.home().join(format!("sessions/{id}.jsonl")), fixture).unwrap();
    let host = setup.start().await;
    let status = host.call("session_status", json!({"session_id": "restricted"})).await;
    assert_eq!(status["sandbox"]["egress"], json!(["*.example.com", "pypi.org:443", "10.1.2.3"]));
    let session = Session::new(&host.client, status);
    session.fails("read_file", json!({"path": "config/.env.local"}), "forbidden").await;
}
