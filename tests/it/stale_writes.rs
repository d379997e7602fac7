//! The agent's `write_file` does not erase a change that the agent has not seen.

use crate::support::*;

fn read(path: &str) -> Value {
    json!(["read_file", {"path": path}])
}

fn write(path: &str) -> Value {
    json!(["write_file", {"path": path, "content": "agent\n"}])
}

fn run(command: &str) -> Value {
    json!(["run_command", {"command": command}])
}

/// Runs a turn that makes these calls, one in each reply.
async fn turn(session: &Session, calls: &[Value]) -> Value {
    session.prompt(&script(calls.iter().map(|call| json!([call])).collect())).await
}

/// Asserts that the last of the calls is refused, and that `f` still has the user's line.
async fn assert_refused(session: &Session, calls: &[Value]) {
    let said = turn(session, calls).await["final_text"].take();
    assert_has!(said, "edit_conflict");
    assert_has!(said, "Read it again");
    assert_has!(session.file("f"), "user");
}

async fn assert_written(session: &Session, calls: &[Value]) {
    assert_has!(turn(session, calls).await["final_text"], r#""bytes":6"#);
    assert_eq!(session.file("f"), "agent\n");
}

#[tokio::test]
async fn a_save_after_the_read_is_kept_until_the_agent_reads_again() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "seq 3 > f; ln -s f link; echo f > .gitignore").await;
    turn(&session, &[read("./link")]).await;
    shell(&session.root, "echo user >> f");
    assert_refused(&session, &[write("f")]).await;
    host.crash().await;
    // None of these shows the agent the user's line.
    let edit = json!(["edit_file", {"path": "f", "old_text": "1", "new_text": "one"}]);
    let top = json!(["read_file", {"path": "f", "limit": 1}]);
    for call in [run("true"), run("echo more >> f"), edit, top] {
        assert_refused(&session, &[call, write("link")]).await;
    }
    assert_written(&session, &[read("f"), write("f")]).await;

    // A direct write is never refused, and for the agent it counts as someone else's change.
    shell(&session.root, "echo other > f");
    session.write("f", "user\n").await;
    assert_refused(&session, &[write("f")]).await;
}

#[tokio::test]
async fn a_save_during_a_command_is_kept() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo old > f").await;
    let mut gate = Gate::new(&session.root);
    session.begin(&script(json!([[read("f")], [run(Gate::WAIT)], [write("f")]]))).await;
    gate.reached().await;
    shell(&session.root, "echo user > f");
    gate.open().await;
    assert_has!(session.wait().await["final_text"], "edit_conflict");

    // Even a command that names the file may run long enough for someone else to save that file.
    assert_refused(&session, &[read("f"), run("sleep 2; echo user >> f"), write("f")]).await;
}

#[tokio::test]
async fn only_a_read_that_the_model_has_seen_to_its_end_counts() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "seq 3 > f").await;
    let part = |offset| json!(["read_file", {"path": "f", "offset": offset, "limit": 3}]);
    turn(&session, &[read("f")]).await;
    shell(&session.root, "echo user >> f");
    assert_refused(&session, &[json!(["delete_file", {"path": "f"}])]).await;
    assert_refused(&session, &[part(4), write("f")]).await;
    assert_refused(&session, &[part(1), write("f")]).await;
    assert_written(&session, &[part(1), part(4), write("f")]).await;

    shell(&session.root, "echo user >> f");
    let together = session.prompt(&script(json!([[read("f"), write("f")]]))).await;
    assert_has!(together["final_text"], "edit_conflict");
    assert_written(&session, &[write("f")]).await;
}

#[tokio::test]
async fn the_agents_own_changes_and_a_save_of_the_same_bytes_are_no_conflict() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo agent > f").await;
    assert_written(&session, &[write("f"), read("f"), write("f"), write("f")]).await;
    for change in [
        json!(["edit_file", {"path": "f", "old_text": "agent", "new_text": "edited"}]),
        run("sed -i s/agent/formatted/ f; exit 1"),
        json!(["delete_file", {"path": "f"}]),
        json!(["move_file", {"from": "f", "to": "g"}]),
    ] {
        turn(&session, &[change]).await;
        assert_written(&session, &[write("f")]).await;
    }
    shell(&session.root, "cp f copy; mv copy f");
    assert_written(&session, &[write("f")]).await;
}

#[tokio::test]
async fn a_file_that_came_or_went_since_the_read_is_a_conflict() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    turn(&session, &[read("f")]).await;
    shell(&session.root, "echo user > f");
    assert_refused(&session, &[write("f")]).await;
    turn(&session, &[read("f")]).await;
    shell(&session.root, "rm f");
    assert_has!(turn(&session, &[write("f")]).await["final_text"], "has been deleted");
    assert_written(&session, &[read("f"), write("f")]).await;
}

#[tokio::test]
async fn a_save_while_the_write_waits_for_approval_is_kept() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.asking().await;
    shell(&session.root, "echo old > f");
    let waiting = turn(&session, &[read("f"), write("f")]).await;
    shell(&session.root, "echo user > f");
    assert_has!(session.approve(&waiting, true).await["final_text"], "edit_conflict");
    assert_eq!(session.file("f"), "user\n");
}

#[tokio::test]
async fn a_fork_and_a_rewind_keep_what_their_conversation_has_seen() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo old > f").await;
    turn(&session, &[read("f")]).await;
    assert_written(&session.fork(json!({})).await, &[write("f")]).await;

    let rewind = async |turn_id: &Value| {
        session.call("session_rewind", json!({"turn_id": turn_id})).await["undo_turn_id"].take()
    };
    rewind(&turn(&session, &[write("f"), run("true")]).await["turn_id"]).await;
    assert_written(&session, &[write("f")]).await;

    shell(&session.root, "echo user > f");
    assert_refused(&session.fork(json!({})).await, &[write("f")]).await;
    let undo = rewind(&turn(&session, &[read("f"), run("true")]).await["turn_id"]).await;
    assert_refused(&session, &[write("f")]).await;
    rewind(&undo).await;
    assert_written(&session, &[write("f")]).await;
}

#[tokio::test]
async fn a_read_from_before_a_compaction_still_counts() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo old > f").await;
    turn(&session, &[read("f")]).await;
    model.limit_context(60_000);
    for _ in 0..8 {
        session.prompt(&format!("{}\n\nGo on.", "words ".repeat(2000))).await;
    }
    assert!(!session.entries("compacted").await.is_empty());
    host.crash().await;
    shell(&session.root, "echo user > f");
    assert_refused(&session, &[write("f")]).await;
}
