//! One session writes in a folder while another's program runs there.

use futures::future::join_all;

use super::diff_of;
use crate::support::*;

/// Runs `work` in the middle of a turn that runs `command`. Returns the turn's id as tool
/// arguments.
async fn during(session: &Session, command: &str, work: impl Future<Output = ()>) -> Value {
    let mut gate = Gate::new(&session.root);
    let command = format!("{command}; {}", Gate::WAIT);
    let (turn, ()) = tokio::join!(session.turn_running(&command), async {
        gate.reached().await;
        work.await;
        gate.open().await;
    });
    turn
}

#[tokio::test]
async fn a_rewind_keeps_what_other_sessions_wrote_while_its_command_ran() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let files = "mkdir part; echo old | tee ours edited moved deleted applied rewound";
    let folder = host.setup.folder("outer/repo", files);
    let open = async |cwd: &str| host.open(json!({"cwd": host.setup.path(cwd)})).await;
    let (session, same) = (open("outer/repo").await, open("outer/repo").await);
    let (above, below) = (open("outer").await, open("outer/repo/part").await);
    let earlier = same.turn_running("echo new > rewound").await;
    let clone = host.isolate(&folder).await;
    clone.write("applied", "new\n").await;

    let turn = during(&session, "echo new > ours", async {
        same.call("session_rewind", earlier).await;
        same.write("fresh/written", "new\n").await;
        same.call("edit_file", json!({"path": "edited", "old_text": "old", "new_text": "new"}))
            .await;
        same.call("delete_file", json!({"path": "deleted"})).await;
        above.call("move_file", json!({"from": "repo/moved", "to": "moved"})).await;
        below.write("inner", "new\n").await;
        clone.call("session_apply", json!({})).await;
    });
    let turn = turn.await;
    assert_eq!(diff_of(&session, json!({})).await.0, json!(["ours"]));
    session.call("session_rewind", turn).await;
    assert_eq!(
        shell(&folder, "grep -r . | sort"),
        "applied:new\nedited:new\nfresh/written:new\nours:old\npart/inner:new\nrewound:old\n"
    );
}

#[tokio::test]
async fn a_file_that_both_changed_is_a_conflict() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo old > shared").await;
    let other = host.open(json!({"cwd": session.root})).await;
    let turn = during(&session, "echo ours > shared", other.write("shared", "theirs")).await;
    assert_has!(session.fails("session_rewind", turn, "edit_conflict").await, "shared");
    assert_eq!(session.file("shared"), "theirs");
}

#[tokio::test]
async fn a_write_is_not_taken_for_the_work_of_a_program_that_a_turn_has_left_running() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "").await;
    let other = host.open(json!({"cwd": session.root})).await;
    let mut gate = Gate::new(&session.root);
    let command = format!("{}; touch ours", Gate::WAIT);
    let call = json!({"command": command, "wait_seconds": 0});
    model.queue([Answer::call("run_command", &call.to_string())]);
    let thinking = model.hold();
    session.begin("go").await;
    model.request(2).await;
    gate.reached().await;
    other.write("theirs", "x").await;
    gate.open().await;
    gate.all_ended().await;
    drop(thinking);
    session.wait().await;
    assert_eq!(diff_of(&session, json!({})).await.0, json!(["ours"]));
}

#[tokio::test]
async fn sessions_that_write_and_run_commands_all_at_once_each_get_only_their_own_files() {
    let host = Host::start().await;
    let folder = host.setup.folder("repo", "");
    let sessions = join_all((0..3).map(|_| host.open(json!({"cwd": folder})))).await;
    let names = |number| Vec::from_iter((10..25).map(|round| format!("{number}-{round}")));
    join_all(sessions.iter().enumerate().map(async |(number, session)| {
        for name in names(number) {
            tokio::join!(session.write(&name, "x"), session.output("true"));
        }
    }))
    .await;
    for (number, session) in sessions.iter().enumerate() {
        assert_eq!(diff_of(session, json!({})).await.0, json!(names(number)));
    }
}
