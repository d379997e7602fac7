//! Two replicas that work in one pod at once: no change is lost, and each change is attributed
//! correctly.

use futures::future::join_all;

use super::Pair;
use crate::support::*;

async fn changed(session: &Session) -> Vec<Value> {
    list(&session.call("session_diff", json!({})).await["files"])
        .iter()
        .map(|it| it["path"].clone())
        .collect()
}

fn count(session: &Session) -> usize {
    std::fs::read_dir(&session.root).unwrap().count()
}

#[tokio::test]
async fn edits_of_one_file_through_both_replicas_are_all_applied() {
    // Keep the file out of checkpoints, which would otherwise take most of the time.
    let pair = Pair::with_config("edits", "auto", "limits.checkpoint_file_bytes = 1000").await;
    let sessions = [pair.on(0), pair.on(1)];
    // Use a large file, because edits of a small file finish too quickly to overlap.
    pair.session.output("seq -f '<%g>' 20 > f; seq 2000000 >> f").await;
    // Connect both replicas to the pod before the race starts.
    join_all(sessions.iter().map(|session| session.call("list_files", json!({})))).await;
    join_all((1..=20).map(|n| {
        let edit = json!({"path": "f", "old_text": format!("<{n}>"), "new_text": n.to_string()});
        sessions[n % 2].call("edit_file", edit)
    }))
    .await;
    assert_eq!(shell(&pair.session.root, "head -20 f"), shell(&pair.session.root, "seq 20"));
}

#[tokio::test]
async fn writes_through_both_replicas_are_all_in_the_diff() {
    let pair = Pair::start("writes", "auto").await;
    for round in 0..10 {
        let write = async |host| pair.on(host).write(&format!("{round}-{host}"), "x").await;
        tokio::join!(write(0), write(1));
    }
    assert_eq!(changed(&pair.session).await.len(), 20);
}

#[tokio::test]
async fn a_rewind_can_be_undone_though_the_other_replica_looked_meanwhile() {
    let pair = Pair::start("undone", "auto").await;
    let (first, second) = (pair.on(0), pair.on(1));
    let turn = first.turn_running("seq 300 | split -l 1 - f").await;
    // Connect the second replica to the pod before the race starts.
    changed(&second).await;
    let (rewound, _) = tokio::join!(first.call("session_rewind", turn), async {
        the_moment("a file to go", || count(&first) < 300).await;
        changed(&second).await
    });
    assert_eq!(count(&first), 0);
    second.call("session_rewind", json!({"turn_id": rewound["undo_turn_id"]})).await;
    assert_eq!(count(&first), 300);
}

#[tokio::test]
async fn a_write_waits_for_the_rewind_of_a_dead_replica_to_be_finished() {
    let mut pair = Pair::start("heir", "auto").await;
    let (first, second) = (pair.on(0), pair.on(1));
    let turn = first.turn_running("seq 1500 | split -l 1 -d -a 4 - f").await;
    tokio::select! {
        _ = first.result("session_rewind", turn) => panic!("it was not cut short"),
        () = the_moment("a file to go", || count(&first) < 1500) => pair.hosts[0].kill().await,
    }
    // Write exactly a file that the unfinished rewind is going to remove.
    second.write("f0000", "1\n").await;
    until("the rewind's end", async || !second.entries("restore_finished").await.is_empty()).await;
    assert_eq!(shell(&second.root, "ls"), "f0000\n");
}

#[tokio::test]
async fn what_a_command_or_a_turns_program_writes_is_the_sessions_whichever_replica_looks() {
    let mut pair = Pair::start("whose", "auto").await;
    let (first, second, mut gate) = (pair.on(0), pair.on(1), pair.gate());
    let command = format!("touch direct; {}", Gate::WAIT);
    tokio::join!(first.output(&command), async {
        gate.reached().await;
        pair.postgres.kill().await;
        pair.postgres.revive().await;
        for host in &pair.hosts {
            host.client.until_ready().await;
        }
        assert_eq!(changed(&second).await, ["direct"]);
        gate.open().await;
    });

    let late = json!({"command": "read -r <release.fifo; touch late", "wait_seconds": 0});
    pair.model.queue([Answer::call("run_command", &late.to_string())]);
    let _held = pair.model.hold();
    first.begin("go").await;
    pair.model.request(2).await;
    gate.open().await;
    until("the program to write", async || first.root.join("late").exists()).await;
    assert_eq!(changed(&second).await, ["direct", "late"]);
}

#[tokio::test]
async fn a_key_that_races_to_both_replicas_runs_once_and_both_get_the_result() {
    let pair = Pair::start("repeat", "auto").await;
    for round in 1..=30 {
        let run =
            json!({"command": "echo >> runs; wc -l < runs", "idempotency_key": format!("{round}")});
        let call = async |host| pair.on(host).call("run_command", run.clone()).await;
        let (first, second) = tokio::join!(call(0), call(1));
        assert_eq!((&first, text(&first["output"])), (&second, &*format!("{round}\n")));
    }
}

#[tokio::test]
async fn a_replica_that_dies_in_its_calls_holds_nothing_past_its_lease() {
    let mut pair = Pair::start("holding", "auto").await;
    let (first, second, mut gate) = (pair.on(0), pair.on(1), pair.gate());
    let volume = std::fs::File::open(first.root.join("..")).unwrap();
    let holds = "SELECT count(*) FROM wharf.holds";
    tokio::select! {
        _ = first.run(Gate::WAIT) => panic!("it was not cut short"),
        () = async {
            gate.reached().await;
            // The write blocks on the volume's lock, while its replica has the lock row for the
            // session's files.
            volume.lock().unwrap();
            tokio::select! {
                () = first.write("cut", "x") => panic!("it was not held up"),
                () = until("both holds", async || venue::query(&pair.database, holds).trim() == "2") => {}
            }
        } => pair.hosts[0].kill().await,
    }
    volume.unlock().unwrap();
    second.write("ours", "x").await;
    shell(&second.root, "touch theirs");
    assert_eq!(changed(&second).await, ["ours"]);
}
