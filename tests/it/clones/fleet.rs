//! What lists and statuses say about each session's work.

use super::{edit, repository};
use crate::support::*;

async fn row(host: &Host, session: &Session) -> Value {
    let listed = host.call("session_list", json!({})).await;
    list(&listed["sessions"]).iter().find(|row| row["session_id"] == *session.id).unwrap().clone()
}

#[tokio::test]
async fn a_list_shows_the_title_branch_and_changes_of_the_last_checkpoint() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    let source = repository(&host.setup, "");
    let clone = host.open(json!({"cwd": source, "isolate": true, "name": "s"})).await;
    assert_eq!(row(&host, &clone).await["branch"], "wharf/s");
    for session in [clone, host.open(json!({"cwd": source})).await] {
        session.prompt("\nFix the cart\nIt is broken.").await;
        session.prompt("And more").await;
        session
            .output(&format!(
                "{}; rm b; printf '\\0' > binary; git checkout -qb other",
                edit("a", 1, "own")
            ))
            .await;
        host.crash().await;
        session.write("new", "1\n2\n").await;
        // The count must also be right when its cache is lost.
        std::fs::remove_file(host.setup.home().join(format!("checkpoints/{}/count", session.id)))
            .unwrap();
        session.output("git checkout -q a").await;
        let expected =
            [json!("Fix the cart"), json!("other"), json!({"files": 3, "added": 2, "removed": 20})];
        for shown in [row(&host, &session).await, session.status().await] {
            assert_eq!(["title", "branch", "changes"].map(|field| shown[field].clone()), expected);
        }
    }
}

#[tokio::test]
async fn a_list_shows_a_running_command_and_how_the_last_turn_ended() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let (session, held) = (host.scratch().await, model.hold());
    session.begin("think").await;
    session.call("session_cancel", json!({})).await;
    drop(held);
    let command = session
        .call("run_command", json!({"command": "mkfifo go; read < go", "wait_seconds": 0}))
        .await;
    let shown = row(&host, &session).await;
    assert_eq!(
        (&shown["running_command"], text(&shown["stop_reason"])),
        (&json!(true), "cancelled")
    );
    session.terminal_of(&command).call("terminal_close", json!({})).await;
    assert!(row(&host, &session).await["running_command"].is_null());
}

#[tokio::test]
async fn a_status_names_the_callers_other_open_sessions_that_changed_the_same_paths() {
    let host = Host::start().await;
    let source = repository(&host.setup, "cp -a . ../repo2");
    let ana = host.principal(&["ana", "--root", source.to_str().unwrap()]).await;
    let mut sessions = Vec::new();
    for (client, name, cwd, files) in [
        (&host.client, "own", &source, "a b"),
        (&host.client, "rival", &source, "b c"),
        (&host.client, "apart", &source, "c"),
        (&host.client, "elsewhere", &host.setup.path("repo2"), "a"),
        (&ana, "hers", &source, "a"),
    ] {
        sessions.push(client.open(json!({"cwd": cwd, "isolate": true, "name": name})).await);
        sessions.last().unwrap().output(&format!("echo {name} | tee {files}")).await;
    }
    assert_eq!(sessions[0].status().await["overlaps"], json!([{"name": "rival", "paths": ["b"]}]));
    sessions[1].call("session_close", json!({})).await;
    assert_eq!(sessions[0].status().await["overlaps"], json!([]));
}

#[tokio::test]
async fn commits_that_are_nowhere_else_are_unsaved_although_the_diff_is_empty_or_landed() {
    let host = Host::start().await;
    let source = repository(&host.setup, "");
    let session = host.isolate(&source).await;
    let unsaved = async || session.status().await["unsaved"] == true;
    for (command, expected) in [
        ("git branch side", false),
        ("git switch -q side; echo own > a; git commit -qam own; git switch -q -", true),
        ("git tag mark side; git branch -qD side", true),
        ("git tag -d mark", false),
        ("echo own > a; git stash -q", true),
        ("git stash drop -q", false),
    ] {
        session.output(command).await;
        assert_eq!(unsaved().await, expected, "{command}");
    }
    session.output("echo own > a").await;
    session.call("session_land", json!({"branch": "done"})).await;
    for (command, expected) in [("git branch -m done kept", false), ("git branch -qD kept", true)] {
        shell(&source, command);
        assert_eq!(unsaved().await, expected, "{command}");
    }
}
