use futures::future::join_all;

use crate::support::*;

#[tokio::test]
async fn fifty_sessions_run_turns_at_once_and_see_only_their_own() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let sessions = join_all((0..50).map(|_| host.scratch())).await;
    let held: Vec<_> = sessions.iter().map(|_| model.hold()).collect();
    let turns = join_all(sessions.iter().map(async |session| {
        let write = json!(["write_file", {"path": session.id, "content": "mine"}]);
        session.prompt(&script(json!([[write], [["list_files", {}]]]))).await
    }));
    let (turns, ()) = tokio::join!(turns, async {
        // Hold back every answer until all fifty turns have a request pending.
        model.request(50).await;
        drop(held);
    });
    for (session, turn) in sessions.iter().zip(turns) {
        assert_eq!(turn["final_text"], format!("done: {}", session.id));
    }
    for request in model.requests() {
        let body = request.body.to_string();
        assert_eq!(sessions.iter().filter(|session| body.contains(&session.id)).count(), 1);
    }
}

#[tokio::test]
async fn second_prompt_gets_busy_and_harms_nothing() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (session, held) = (host.scratch().await, model.hold());
    assert_eq!(session.begin("first").await["stop_reason"], "running");
    let error = session.error("session_prompt", json!({"text": "second"})).await;
    assert_eq!((text(&error["code"]), &error["status"]), ("session_busy", &json!(409)));
    session.write("direct", "works").await;
    assert_eq!(host.call("session_list", json!({})).await["sessions"][0]["busy"], true);

    drop(held);
    assert_eq!(session.wait().await["final_text"], "echo: first");
    assert!(!session.history().await.to_string().contains("second"));
}

#[tokio::test]
async fn a_name_is_unique_and_works_as_the_id_does() {
    let host = Host::start().await;
    let new = || host.result("session_new", json!({"scratch": true, "name": "api"}));
    let results = join_all((0..8).map(|_| new())).await;
    assert_eq!(results.iter().filter(|result| result["isError"] == false).count(), 1);
    host.fails("session_new", json!({"scratch": true, "name": "api"}), "name_taken").await;
    let status = host.call("session_status", json!({"session_id": "api"})).await;
    assert_eq!(
        host.call("session_status", json!({"session_id": status["session_id"]})).await,
        status
    );
    assert!(text(&host.scratch().await.status().await["name"]).contains('-'));
}

#[tokio::test]
async fn only_a_real_folder_apart_from_the_home_can_be_opened() {
    let host = Host::start().await;
    let file = host.setup.folder("repo", "touch file").join("file");
    for (arguments, code) in [
        (json!({}), "invalid_argument"),
        (json!({"cwd": "/tmp", "scratch": true}), "invalid_argument"),
        (json!({"cwd": "repo"}), "invalid_argument"),
        (json!({"cwd": file}), "invalid_argument"),
        (json!({"cwd": host.setup.path("missing")}), "not_found"),
        (json!({"cwd": host.setup.path("")}), "forbidden"),
        (json!({"cwd": host.setup.home().join("sessions")}), "forbidden"),
    ] {
        host.fails("session_new", arguments, code).await;
    }
}

#[tokio::test]
async fn the_list_pages_from_the_most_recently_active() {
    let host = Host::start().await;
    let mut sessions = Vec::new();
    for name in ["a", "b", "c", "d", "e"] {
        sessions.push(host.open(json!({"scratch": true, "name": name})).await);
    }
    sessions[1].write("file", "").await;
    let pages = host.pages("session_list", json!({"limit": 2})).await;
    let names = list(&pages).iter().map(|page| each(&page["sessions"], "name"));
    assert_eq!(Vec::from_iter(names), [vec!["b", "e"], vec!["d", "c"], vec!["a"]]);
}

#[tokio::test]
async fn a_search_finds_a_title_that_was_given_or_taken_from_the_first_prompt() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    host.open(json!({"scratch": true, "name": "a", "title": "Add Search"})).await;
    host.open(json!({"scratch": true, "name": "b"})).await.prompt("Fix the Cart").await;
    for (search, name) in [("add search", "a"), ("the cart", "b")] {
        assert_eq!(
            each(&host.call("session_list", json!({"search": search})).await["sessions"], "name"),
            [name]
        );
    }
}

#[tokio::test]
async fn a_closed_session_is_hidden_until_it_is_used() {
    let host = Host::start().await;
    let session = host.scratch().await;
    session.write("kept", "yes").await;
    session.call("session_close", json!({})).await;
    let count = async |all: bool| {
        list(&host.call("session_list", json!({"include_closed": all})).await["sessions"]).len()
    };
    assert_eq!((count(false).await, count(true).await), (0, 1));
    assert_eq!(session.call("read_file", json!({"path": "kept"})).await["content"], "yes");
    assert_eq!(count(false).await, 1);
}

#[tokio::test]
async fn deleting_removes_what_is_managed_and_never_a_callers_folder() {
    let host = Host::start().await;
    let (scratch, own) = (host.scratch().await, host.open_on("repo", "touch mine").await);
    scratch.output("mkdir locked; touch locked/file; chmod 500 locked").await;
    for session in [&scratch, &own] {
        session.call("session_close", json!({"delete": true})).await;
        session.fails("session_status", json!({}), "session_not_found").await;
        assert!(!host.log_path(session).exists());
    }
    assert!(!scratch.root.exists() && own.root.join("mine").exists());
}

#[tokio::test]
async fn idle_sessions_hold_no_files_and_none_is_dropped() {
    let host = Host::start().await;
    let first = host.scratch().await;
    first.write("file", "first").await;
    let open_files = || std::fs::read_dir(format!("/proc/{}/fd", host.pid())).unwrap().count();
    let before = open_files();
    for _ in 0..700 {
        host.scratch().await;
    }
    assert!(open_files() < before + 10);
    first.write("file", "again").await;
    assert_eq!(first.status().await["entry_count"], 7);
}
