//! Checkpoints that fail because the home's disk is full.

use rustix::process::{Resource, Rlimit, prlimit};

use super::diff_of;
use crate::support::*;

/// Creates a file that is too large to copy to a nearly full disk.
const LARGE: &str = "ulimit -f unlimited; head -c 1500000 /dev/urandom > large";

/// Leaves room for the log, but not for a large file.
fn nearly_fill_disk(host: &Host) {
    let limit = Rlimit { current: Some(1 << 20), maximum: None };
    prlimit(Some(host.pid()), Resource::Fsize, limit).unwrap();
}

#[tokio::test]
async fn a_failed_checkpoint_is_reported_and_the_change_stays_with_its_turn_through_a_restart() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo old | tee ours theirs later").await;
    nearly_fill_disk(&host);
    let turn = session.prompt(&running(&format!("echo new > ours; {LARGE}"))).await;
    assert_has!(turn["checkpoint_error"], "A checkpoint failed");
    assert_has!(model.last().body, "A checkpoint failed");
    let first = json!({"turn_id": turn["turn_id"]});
    session.fails("session_rewind", first.clone(), "storage_failed").await;

    host.crash().await;
    assert_has!(session.status().await["checkpoint_error"], "A checkpoint failed");
    assert_has!(host.setup.run(&["status", "repo"]).await.1, "A checkpoint failed");
    shell(&session.root, "echo person > theirs");
    let second = session.turn_running("echo new > later").await;
    assert_eq!(session.status().await.get("checkpoint_error"), None);
    assert_eq!(session.call("session_diff", first.clone()).await["total_files"], 2);
    assert_eq!(diff_of(&session, second.clone()).await.0, json!(["later"]));
    assert_eq!(session.fork(first.clone()).await.output("cat ours later").await, "new\nold\n");

    session.call("session_rewind", second).await;
    assert_eq!(shell(&session.root, "cat ours later"), "new\nold\n");
    session.call("session_rewind", first).await;
    assert_eq!(shell(&session.root, "cat *"), "old\nold\nperson\n");
}

#[tokio::test]
async fn calls_go_on_while_the_disk_is_full_and_each_change_counts_as_whose_it_is() {
    let host = Host::start().await;
    let session = host.open_on("repo", "echo old | tee a b theirs").await;
    nearly_fill_disk(&host);
    assert_has!(session.run(LARGE).await["checkpoint_error"], "stay its own");
    let written = session.call("write_file", json!({"path": "a", "content": "new"})).await;
    assert_has!(written["checkpoint_error"], "stay its own");
    shell(&session.root, "echo person > theirs");
    assert_has!(session.run("echo new > b").await["checkpoint_error"], "may miss");

    host.fill_disk(false);
    let diff = session.call("session_diff", json!({})).await;
    // The large file begins on the next page.
    assert_eq!((each(&diff["files"], "path"), &diff["total_files"]), (vec!["a", "b"], &json!(3)));
    assert_has!(diff["checkpoint_error"], "may miss");
}

#[tokio::test]
async fn a_change_stays_the_sessions_when_not_even_the_log_can_be_written() {
    let host = Host::start().await;
    let session = host.open_on("repo", "echo old | tee ours theirs").await;
    let mut gate = Gate::new(&session.root);
    let command = json!({"command": format!("{}; echo new > ours", Gate::WAIT)});
    let (why, ()) = tokio::join!(session.fails("run_command", command, "storage_failed"), async {
        gate.reached().await;
        host.fill_disk(true);
        gate.open().await;
    });
    assert_has!(why, "A checkpoint failed");
    assert_has!(session.status().await["checkpoint_error"], "A checkpoint failed");

    host.fill_disk(false);
    shell(&session.root, "echo person > theirs");
    until("the failure to be logged", async || host.log(&session).contains("missed")).await;
    assert_eq!(diff_of(&session, json!({})).await.0, json!(["ours"]));
}

#[tokio::test]
async fn a_rewind_says_so_if_its_turn_ran_before_any_checkpoint_could_be_stored() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", &format!("echo old > ours; {LARGE}")).await;
    nearly_fill_disk(&host);
    let turn = session.prompt(&running("echo new > ours")).await;
    assert_has!(turn["final_text"], "no checkpoint before it");
    host.fill_disk(false);
    let rewound = session.call("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
    assert_has!(rewound["checkpoint_error"], "may miss");
}

#[tokio::test]
async fn a_rewind_keeps_and_names_what_a_person_changed_before_there_was_room_again() {
    const FILES: &str = "mkdir src lib; echo old | tee ours notes src/a lib/b";
    const MANY: &str = "for n in $(seq 1100); do echo > src/new$n; done";
    let (host, _model) = Host::with_model(Wire::Chat).await;
    // Each case has the turn's command, the person's command, the path that `checkpoint_error`
    // names, and a command that gives the expected files after a rewind.
    let cases = [
        (
            "echo x >> notes",
            "echo person >> notes",
            "notes",
            "echo x >> notes; echo person >> notes",
        ),
        ("echo x >> notes; rm src/a", "rm notes", "notes", "rm notes"),
        (
            "mkdir gen; echo x > gen/g",
            "echo p > gen/mine",
            "gen/mine",
            "mkdir gen; echo p > gen/mine",
        ),
        (
            MANY,
            "echo p | tee -a notes mine; rm lib/b",
            "lib/b",
            "echo p | tee -a notes mine; rm lib/b",
        ),
        (MANY, "mv lib moved", "moved", "mv lib moved"),
    ];
    for (number, (turn, person, named, left)) in cases.into_iter().enumerate() {
        let session = host.open_on(&format!("repo{number}"), FILES).await;
        nearly_fill_disk(&host);
        let turn = session.turn_running(&format!("echo new > ours; {turn}; {LARGE}")).await;
        shell(&session.root, person);
        host.fill_disk(false);
        assert_has!(session.call("session_diff", turn.clone()).await["checkpoint_error"], named);
        assert_has!(session.call("session_rewind", turn).await["checkpoint_error"], named);
        let wanted = host.setup.folder(&format!("wanted{number}"), &format!("{FILES}; {left}"));
        assert_eq!(tree(&session.root), tree(&wanted), "{person}");
    }
}

#[tokio::test]
async fn a_later_call_on_a_full_disk_does_not_make_a_persons_edit_the_sessions() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let later_calls = ["echo new > b", "chmod 700 src", "ln -s src/a link", "mv src lib"];
    for (number, later) in later_calls.into_iter().enumerate() {
        let session =
            host.open_on(&format!("repo{number}"), "mkdir src; echo old | tee src/a b").await;
        nearly_fill_disk(&host);
        let turn = session.turn_running(&format!("echo new > src/a; {LARGE}")).await;
        shell(&session.root, "echo person >> src/a");
        session.run(later).await;
        host.fill_disk(false);
        assert_has!(session.call("session_rewind", turn).await["checkpoint_error"], "then: src");
        assert_eq!(shell(&session.root, "cat */a b"), "new\nperson\nold\n", "{later}");
    }
}

#[tokio::test]
async fn file_tools_are_recorded_exactly_although_a_persons_file_does_not_fit() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", "echo .env > .gitignore; echo old | tee notes .env").await;
    session.run("true").await;
    shell(&session.root, &format!("echo person >> notes; {LARGE}"));
    let before = tree(&session.root);
    nearly_fill_disk(&host);
    let read = |path| json!(["read_file", {"path": path}]);
    let write = |path| json!(["write_file", {"path": path, "content": "new"}]);
    let calls = json!([[read("notes"), read(".env"), write("notes"), write(".env"), write("new")]]);
    let turn = session.prompt(&script(calls)).await;
    assert_eq!(shell(&session.root, "cat notes .env new"), "newnewnew");
    host.fill_disk(false);
    let rewound = session.call("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
    assert_eq!((tree(&session.root), rewound.get("checkpoint_error")), (before, None));
}

#[tokio::test]
async fn a_persons_unrecorded_changes_stay_theirs_when_the_host_dies_during_a_call() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    // The second time, there are too many to list.
    for count in [1, 1100] {
        let session = host.open_on(&format!("repo{count}"), PROJECT).await;
        let mut gate = Gate::new(&session.root);
        session.run("true").await;
        shell(&session.root, &format!("{LARGE}; cd src; seq {count} | xargs touch"));
        let before = tree(&session.root);
        nearly_fill_disk(&host);
        let prompt = json!({"text": running(Gate::WAIT), "wait_seconds": 0});
        let turn = session.call("session_prompt", prompt).await;
        gate.reached().await;
        host.crash().await;
        gate.open().await;
        session.wait().await;
        let rewound = session.call("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
        assert_has!(rewound["checkpoint_error"], "may miss");
        assert_eq!(tree(&session.root), before);
    }
}

#[tokio::test]
async fn a_checkpoint_that_was_stored_but_not_logged_stays_the_turns_although_the_next_one_fails() {
    // The list of these files does not fit on a nearly full disk, so any new timestamp fails a checkpoint.
    const LONG_NAMES: &str = "cd src; seq -f %0240g 4500 | xargs touch";
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", &format!("{PROJECT}; {LONG_NAMES}")).await;
    let mut gate = Gate::new(&session.root);
    let text = running(&format!("echo new > notes; {}; touch theirs", Gate::WAIT));
    let turn = session.call("session_prompt", json!({"text": text, "wait_seconds": 0})).await;
    gate.reached().await;
    let before_checkpoint = host.log(&session);
    session.call("session_diff", json!({})).await;
    host.kill().await;
    std::fs::write(host.log_path(&session), before_checkpoint).unwrap();
    host.revive().await;
    nearly_fill_disk(&host);
    gate.open().await;
    assert_has!(session.wait().await["checkpoint_error"], "A checkpoint failed");

    host.fill_disk(false);
    session.call("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
    assert_eq!(session.file("notes"), "old\n");
}

#[tokio::test]
async fn a_neighbours_write_during_a_call_on_a_full_disk_stays_the_neighbours() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", PROJECT).await;
    let (neighbour, mut gate) =
        (host.open(json!({"cwd": session.root})).await, Gate::new(&session.root));
    nearly_fill_disk(&host);
    let command = format!("{LARGE}; echo x >> notes; {}; echo x >> src/a", Gate::WAIT);
    let (turn, ()) = tokio::join!(session.turn_running(&command), async {
        gate.reached().await;
        neighbour.call("write_file", json!({"path": "theirs", "content": "neighbour\n"})).await;
        gate.open().await;
    });
    host.fill_disk(false);
    session.call("session_rewind", turn).await;
    assert_eq!(shell(&session.root, "cat notes src/a theirs"), "old\nold\nneighbour\n");
}

/// Each of these changes again what an earlier one has changed, or the folder that it is in.
const OVERLAPPING: [&str; 4] = [
    "echo x >> notes; rm src/a; mkdir gen; echo x > gen/g",
    "echo y >> notes; echo y > src/new",
    "rm gen/g; ln -s nowhere gen/g; chmod 700 src",
    "mv gen moved; echo z >> notes",
];
const PROJECT: &str = "mkdir src; echo old | tee notes theirs src/a";

#[tokio::test]
async fn a_rewind_is_exact_although_a_turn_changed_the_same_paths_again_on_a_full_disk() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", PROJECT).await;
    let before = tree(&session.root);
    let commands = [LARGE].iter().chain(&OVERLAPPING);
    let mut calls = Vec::from_iter(commands.map(|it| json!(["run_command", {"command": it}])));
    calls.insert(1, json!(["write_file", {"path": "new/deep/file", "content": "x"}]));
    calls.push(json!(["delete_file", {"path": "new/deep", "recursive": true}]));
    nearly_fill_disk(&host);
    let turn = session.prompt(&script(json!([calls]))).await;
    assert_has!(turn["checkpoint_error"], "stay its own");

    host.fill_disk(false);
    let rewound = session.call("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
    assert_eq!((tree(&session.root), rewound.get("checkpoint_error")), (before, None));
}

#[tokio::test]
async fn an_outside_agents_changes_on_a_full_disk_are_told_from_a_persons_through_a_crash() {
    let mut host = Setup::new().config(&puppet::agent("puppet")).start().await;
    let root = host.setup.folder("repo", PROJECT);
    let mut gate = Gate::new(&root);
    let step = |(id, command)| {
        format!(
            "{command}; news '\"toolCallId\":\"{id}\",\"status\":\"completed\"'; ask {id}p; hear\n"
        )
    };
    let steps = String::from_iter([LARGE].iter().chain(&OVERLAPPING).enumerate().map(step));
    let prompt = format!("{steps}{}; echo last >> notes", Gate::WAIT);
    std::fs::write(root.join("prompt"), prompt).unwrap();
    let session = host.open(json!({"cwd": root, "agent": "puppet", "approval": "auto"})).await;
    session.run("true").await;
    let before = tree(&root);
    nearly_fill_disk(&host);
    let turn = session.call("session_prompt", json!({"text": "go", "wait_seconds": 0})).await;
    gate.reached().await;
    host.crash().await;
    gate.open().await;
    assert_eq!(session.call("session_wait", json!({})).await["stop_reason"], "end_turn");
    let rewound = session.call("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
    assert_eq!((tree(&root), rewound.get("checkpoint_error")), (before, None));

    // This time the checkpoint before the turn fails too, on a person's large file.
    std::fs::write(root.join("prompt"), steps.replace(LARGE, "true")).unwrap();
    shell(&root, "echo person > theirs; head -c 1500000 /dev/urandom > video");
    let before = tree(&root);
    nearly_fill_disk(&host);
    let turn = session.prompt("go").await;
    host.fill_disk(false);
    let rewound = session.call("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
    assert_has!(rewound["checkpoint_error"], "may miss");
    assert_eq!(tree(&root), before);
}

#[tokio::test]
async fn a_turn_that_began_on_a_full_disk_says_so_although_its_host_died_during_the_call() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", PROJECT).await;
    let (mut gate, before) = (Gate::new(&session.root), tree(&session.root));
    nearly_fill_disk(&host);
    let first = session.turn_running(&format!("echo x >> notes; {LARGE}")).await;
    let text = running(&format!("echo y >> notes; {}", Gate::WAIT));
    let turn = session.call("session_prompt", json!({"text": text, "wait_seconds": 0})).await;
    gate.reached().await;
    host.crash().await;
    gate.open().await;
    session.call("session_wait", json!({})).await;

    let diff = session.call("session_diff", json!({"turn_id": turn["turn_id"]})).await;
    assert_has!(diff["checkpoint_error"], "failing when this turn began");
    session.call("session_rewind", first).await;
    assert_eq!(tree(&session.root), before);
}

#[tokio::test]
async fn an_isolated_session_that_does_not_fit_says_what_could_not_be_copied() {
    let host = Host::start().await;
    let source = host.setup.folder("repo", LARGE);
    nearly_fill_disk(&host);
    let arguments = json!({"cwd": source, "isolate": true});
    let why = host.fails("session_new", arguments, "storage_failed").await;
    assert_has!(why, &format!("the copy of {}", source.display()));
}
