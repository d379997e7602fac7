//! Locks on a session's files that are never released.

use super::Pair;
use crate::support::*;

impl Pair {
    /// Gives the lock on the session's files to a replica that keeps its lease and does nothing.
    fn lock_as_stuck_replica(&self) {
        let sql = "INSERT INTO wharf.replicas VALUES ('stuck', now() + interval '1 hour');
            INSERT INTO wharf.holds SELECT id, 0, 'stuck', 1 FROM wharf.sessions
            ON CONFLICT (session, seq) DO UPDATE SET replica = 'stuck'";
        venue::query(&self.database, sql);
    }

    fn end_stuck_replica(&self) {
        venue::query(&self.database, "DELETE FROM wharf.replicas WHERE id = 'stuck'");
    }
}

async fn refused_write(session: &Session) -> String {
    let write = json!({"path": "refused", "content": ""});
    let error = session.fails("write_file", write, "unavailable").await;
    assert!(!session.root.join("refused").exists());
    error
}

#[tokio::test]
async fn a_lock_that_is_never_released_fails_the_call_and_names_its_holder() {
    let mut pair = Pair::with_config("stuck", "auto", "kube.lock_seconds = 3").await;
    let (first, second) = (pair.on(0), pair.on(1));

    pair.lock_as_stuck_replica();
    assert_has!(refused_write(&first).await, "on this replica or another");
    assert_has!(first.fails("session_diff", json!({}), "unavailable").await, "kube.lock_seconds");
    pair.end_stuck_replica();
    first.write("a", "").await;

    let volume = std::fs::File::open(first.root.join("..")).unwrap();
    volume.lock().unwrap();
    assert_has!(refused_write(&first).await, "Another process in the session's pod");
    volume.unlock().unwrap();
    first.write("a", "again").await;

    // This replica dies during a rewind, but its lease stays valid, so no other replica can take
    // the rewind over.
    let turn = first.turn_running("seq 1500 | split -l 1 -d -a 4 - f").await;
    let is_rewinding = || std::fs::read_dir(&first.root).unwrap().count() < 1500;
    tokio::select! {
        _ = first.result("session_rewind", turn) => panic!("it was not cut short"),
        () = the_moment("a file to go", is_rewinding) => pair.hosts[0].kill().await,
    }
    let keep_lease = "UPDATE wharf.replicas SET expires_at = now() + interval '1 hour';
        DELETE FROM wharf.holds";
    venue::query(&pair.database, keep_lease);
    assert_has!(refused_write(&second).await, "A rewind that has not finished");
    venue::query(&pair.database, "UPDATE wharf.replicas SET expires_at = now()");
    until("the rewind's end", async || !second.entries("restore_finished").await.is_empty()).await;
    second.write("b", "").await;
    assert_eq!(shell(&second.root, "ls"), "a\nb\n");
}

#[tokio::test]
async fn a_cancel_or_a_stop_ends_the_wait_for_a_lock() {
    let patient = "kube.lock_seconds = 3600\nlimits.drain_seconds = 3600";
    let mut pair = Pair::with_config("impatient", "auto", patient).await;
    let (first, mut gate) = (pair.on(0), pair.gate());

    // The checkpoints after the command and at the end of the turn both need the lock.
    first.begin(&running(Gate::WAIT)).await;
    gate.reached().await;
    pair.lock_as_stuck_replica();
    first.call("session_cancel", json!({})).await;
    assert_eq!(first.wait().await["stop_reason"], "cancelled");
    pair.end_stuck_replica();

    shell(&first.root, "rm *.fifo");
    let mut gate = pair.gate();
    first.begin(&running(&format!("{}; echo finished", Gate::WAIT))).await;
    gate.reached().await;
    pair.lock_as_stuck_replica();
    gate.open().await;
    gate.all_ended().await;
    assert!(pair.hosts[0].terminate().await.success());
    pair.end_stuck_replica();
    assert_has!(pair.on(1).wait().await["final_text"], "finished");

    // A call that is still waiting to begin does not fail. It is left for the next host.
    pair.lock_as_stuck_replica();
    let (second, replies) = (pair.on(1), pair.on(1).entries("reply").await.len());
    second.begin(&writing(&["late"])).await;
    until("the call", async || second.entries("reply").await.len() > replies).await;
    assert!(pair.hosts[1].terminate().await.success());
    pair.end_stuck_replica();
    pair.hosts[0].revive().await;
    assert_eq!(first.wait().await["stop_reason"], "end_turn");
    assert_eq!(first.file("late"), "new\n");
}
