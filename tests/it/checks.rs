//! A session's check: running it, what it proves, and insisting on it. `until` has the turns that go on
//! until it passes.

mod until;

use std::path::PathBuf;

use crate::support::*;

/// The check writes ignored output, as real ones do.
const PROJECT: &str = "echo cache > .gitignore; echo bad > state
    echo 'check = \"echo checking; date +%N > cache; grep -q good state\"' > .wharf.toml";

fn project(host: &Host) -> PathBuf {
    host.setup.folder("repo", &format!("{PROJECT}; {INIT_REPO}"))
}

async fn check(session: &Session) -> Value {
    session.call("session_check", json!({})).await
}

/// `passed` and `current`.
async fn standing(session: &Session) -> [Value; 2] {
    let check = &session.status().await["check"];
    [check["passed"].clone(), check["current"].clone()]
}

async fn with_check(host: &Host, check: &str) -> Session {
    host.open(json!({"scratch": true, "check": check})).await
}

#[tokio::test]
async fn a_check_is_current_only_while_the_held_files_are_those_that_it_ran_on() {
    let host = Host::start().await;
    let repo = project(&host);
    for session in [host.isolate(&repo).await, host.open(json!({"cwd": repo})).await] {
        assert_eq!(session.status().await.get("check"), None);
        let failed = check(&session).await;
        assert_eq!([&failed["passed"], &failed["exit_code"]], [&json!(false), &json!(1)]);
        assert_eq!(failed["output"], "checking\n");
        assert_eq!(standing(&session).await, [false, true]);

        // The check was fixed when the session was opened.
        session.write(".wharf.toml", "check = 'true'").await;
        assert_eq!(check(&session).await["passed"], false);
        session.write("state", "good\n").await;
        assert_eq!(check(&session).await["passed"], true);
        session.output("echo more >> cache").await;
        assert_eq!(standing(&session).await, [true, true]);
        let started = session.entries("check_started").await.pop().unwrap();
        assert!(
            each(&json!(session.entries("checkpoint").await), "tree")
                .contains(&text(&started["tree"]))
        );

        std::fs::write(session.root.join("state"), "good, by hand\n").unwrap();
        assert_eq!(standing(&session).await, [true, false]);
        session.write("state", "good\n").await;
        let listed = host.call("session_list", json!({})).await;
        assert_eq!(listed["sessions"][0]["check"]["current"], true);
        assert_has!(host.setup.stdout(&["ls"]).await, "passed");
        assert_eq!(session.fork(json!({})).await.status().await.get("check"), None);
    }
}

#[tokio::test]
async fn a_check_proves_nothing_if_files_change_while_it_runs() {
    let host = Host::start().await;
    let session = with_check(&host, "date +%N > stamp").await;
    let checked = check(&session).await;
    assert_eq!([&checked["passed"], &checked["exit_code"]], [&json!(false), &json!(0)]);
    assert_has!(checked["hint"], "proves nothing, because files changed while it ran: stamp");
    assert_eq!(standing(&session).await, [false, false]);

    // That holds even if the change is taken back in time.
    let session = with_check(&host, Gate::WAIT).await;
    let mut gate = Gate::new(&session.root);
    session.write("a", "one").await;
    let running = session.call("session_check", json!({"wait_seconds": 0})).await;
    gate.reached().await;
    session.write("a", "two").await;
    session.write("a", "one").await;
    gate.open().await;
    let read = json!({"terminal_id": running["terminal_id"], "wait_for_exit": true});
    assert_eq!(session.call("terminal_read", read).await["exit_code"], 0);
    assert_eq!(standing(&session).await, [false, false]);
}

#[tokio::test]
async fn a_check_outlives_a_crash_and_runs_once() {
    let mut host = Host::start().await;
    let session = with_check(&host, &format!("{}; echo fine", Gate::WAIT)).await;
    let mut gate = Gate::new(&session.root);
    let running = session.call("session_check", json!({"wait_seconds": 0})).await;
    assert_eq!([&running["running"], &running["passed"]], [true, false]);
    gate.reached().await;
    host.crash().await;
    let joined = session.call("session_check", json!({"wait_seconds": 0})).await;
    assert_eq!(joined["terminal_id"], running["terminal_id"]);
    host.kill().await;
    gate.open().await;
    gate.all_ended().await;
    host.revive().await;
    until("the outcome", async || standing(&session).await == [true, true]).await;
    let [finished] = &session.entries("check_finished").await[..] else { panic!() };
    assert_eq!(finished["output"], "fine\n");
}

#[tokio::test]
async fn a_check_that_is_stopped_has_not_passed() {
    let host = Host::start().await;
    let session = with_check(&host, Gate::WAIT).await;
    let mut gate = Gate::new(&session.root);
    let running = session.call("session_check", json!({"wait_seconds": 0})).await;
    gate.reached().await;
    session.call("terminal_close", json!({"terminal_id": running["terminal_id"]})).await;
    let status = session.status().await;
    assert_eq!([&status["check"]["running"], &status["check"]["passed"]], [false, false]);
}

#[tokio::test]
async fn a_check_needs_to_be_set_and_allowed() {
    let host = Setup::new().config("sandbox = 'off'").start().await;
    let session = host.open(json!({"cwd": project(&host)})).await;
    assert_has!(session.status().await["warnings"], "there is no sandbox");
    assert_has!(session.fails("session_check", json!({}), "invalid_argument").await, ".wharf.toml");
    let prompt = json!({"text": "go", "until_check": true});
    session.fails("session_prompt", prompt.clone(), "invalid_argument").await;

    assert_eq!(check(&with_check(&host, "true").await).await["passed"], true);

    let role = "[roles.no_shell]\nextends = 'member'\ndeny = ['run_command']";
    let host = Setup::new().config(role).start().await;
    let session = with_check(&host, "true").await;
    let guest = host.principal(&["ana", "--role", "no_shell"]).await;
    session.call("session_share", json!({"with": "ana", "access": "write"})).await;
    session.by(&guest).fails("session_check", json!({}), "forbidden").await;
    assert_has!(
        session.by(&guest).fails("session_prompt", prompt, "forbidden").await,
        "run_command"
    );
    guest.fails("session_new", json!({"scratch": true, "check": "true"}), "forbidden").await;
}

#[tokio::test]
async fn require_check_lets_only_what_was_checked_reach_the_source() {
    let host = Host::start().await;
    let repo = project(&host);
    let session = host.isolate(&repo).await;
    let insist = json!({"require_check": true});
    let is_refused = async |why: &str| {
        for tool in ["session_apply", "session_land"] {
            assert_has!(session.fails(tool, insist.clone(), "check_required").await, why);
        }
        assert_eq!(shell(&repo, "cat state; git branch"), "bad\n* main\n");
    };
    session.write("state", "worse\n").await;
    is_refused("has not been run").await;
    check(&session).await;
    is_refused("did not pass").await;
    session.write("state", "good\n").await;
    check(&session).await;
    std::fs::write(session.root.join("late"), "").unwrap();
    is_refused("files have changed").await;
    check(&session).await;
    shell(&repo, "echo news > other; git add other; git commit -qm other");
    is_refused("newer commits").await;
    session.call("session_sync", json!({})).await;
    is_refused("files have changed").await;
    check(&session).await;

    let partly = json!({"require_check": true, "paths": ["state"]});
    session.fails("session_apply", partly, "invalid_argument").await;
    session.call("session_land", insist.clone()).await;
    session.call("session_apply", insist).await;
    assert_eq!(
        shell(&repo, "cat state; git show wharf/$(git branch | sed -n 's,.*wharf/,,p'):state"),
        "good\ngood\n"
    );
}

#[tokio::test]
async fn require_check_knows_that_a_land_and_an_apply_may_give_other_files_than_were_checked() {
    let host = Host::start().await;
    let repo = project(&host);
    shell(&repo, "echo good > state");
    let (session, insist) = (host.isolate(&repo).await, json!({"require_check": true}));
    session.write("new", "").await;
    assert_eq!(check(&session).await["passed"], true);
    let refusal = session.fails("session_land", insist.clone(), "check_required").await;
    assert_has!(refusal, "uncommitted work: state");

    shell(
        &repo,
        "git commit -qam good; git checkout -q --detach; git commit -q --allow-empty -m away",
    );
    session.call("session_sync", json!({})).await;
    check(&session).await;
    assert_has!(session.fails("session_apply", insist.clone(), "check_required").await, "newer");
    session.call("session_land", insist).await;
}

#[tokio::test]
async fn require_check_lands_nothing_that_a_hook_has_changed() {
    let host = Host::start().await;
    let repo = project(&host);
    let hook = ".git/hooks/pre-commit";
    shell(
        &repo,
        &format!("printf '#!/bin/sh\\necho bad > state; git add state' > {hook}; chmod +x {hook}"),
    );
    let session = host.isolate(&repo).await;
    session.output("echo good > state; touch new").await;
    check(&session).await;
    assert_has!(
        session.fails("session_land", json!({"require_check": true}), "check_required").await,
        "hook"
    );
    assert_eq!(shell(&repo, "git branch"), "* main\n");
}

#[tokio::test]
async fn the_command_shows_the_output_and_exits_by_the_verdict() {
    let host = Host::start().await;
    let session = with_check(&host, "echo one; sleep 0.3; echo two; test -e a").await;
    let (code, output, verdict) = host.setup.cli(&["check", &session.id], b"").await;
    assert_eq!(
        (code, &*output, &*verdict),
        (1, "one\ntwo\n", "The check failed with exit code 1.\n")
    );
    session.write("a", "").await;
    let checked = host.setup.json(&["check", &session.id]).await;
    assert_eq!([&checked["passed"], &checked["output"]], [&json!(true), &json!("one\ntwo\n")]);
}

#[tokio::test]
async fn ctrl_c_ends_a_check_that_the_command_started() {
    let host = Host::start().await;
    let session = with_check(&host, Gate::WAIT).await;
    let mut gate = Gate::new(&session.root);
    assert_eq!(host.setup.interrupted(&["check", &session.id], gate.reached()).await, Some(130));
    gate.all_ended().await;
    assert_eq!(session.status().await["check"]["conclusive"], false);
}
