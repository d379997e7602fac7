//! Turns that go on until the check passes.

use super::{standing, with_check};
use crate::support::*;

const NEEDS_DONE: &str = "test -e done || { echo 'done is missing'; exit 3; }";

fn until_check(wait_seconds: u32) -> Value {
    json!({"text": "Go.", "until_check": true, "wait_seconds": wait_seconds})
}

#[tokio::test]
async fn a_failure_is_handed_back_until_the_check_passes() {
    let (host, model) = Host::with_model(Wire::Anthropic).await;
    let session = with_check(&host, NEEDS_DONE).await;
    let write = Answer::call("write_file", r#"{"path": "done", "content": ""}"#);
    model.queue([Answer::say("All tests pass."), write, Answer::say("Now they do.")]);
    let turn = session.call("session_prompt", until_check(60)).await;
    assert_eq!([&turn["stop_reason"], &turn["final_text"]], ["end_turn", "Now they do."]);
    assert_has!(model.requests()[0].body, "Work here is done when this check passes");
    assert_has!(model.last().prompt().1, "exit code 3");
    assert_has!(model.last().prompt().1, "<output>\ndone is missing");
    assert_eq!(standing(&session).await, [true, true]);
    let log = host.setup.stdout(&["log", &session.id]).await;
    assert_has!(log, "in round 1.\ndone is missing");
    assert_has!(log, "The check passed.");
}

#[tokio::test]
async fn the_turn_ends_as_check_failed_when_the_rounds_are_used_up() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().model(&model).config("limits.check_rounds = 2").start().await;
    let session = with_check(&host, NEEDS_DONE).await;
    let (code, _, shown) =
        host.setup.cli(&["prompt", &session.id, "--until-check", "Go."], b"").await;
    assert_eq!(code, 6);
    assert_has!(shown, "ended as check_failed");
    assert_eq!((model.requests().len(), session.entries("check_finished").await.len()), (3, 3));
    // A turn that does not ask for the check is not held to it.
    assert_eq!(session.prompt("hi").await["stop_reason"], "end_turn");
    assert_eq!(session.entries("check_started").await.len(), 3);
}

#[tokio::test]
async fn a_turns_check_outlives_a_crash_and_a_restart_with_either_kind_of_agent() {
    let model = Model::start(Wire::Chat).await;
    let mut host = Setup::new().model(&model).config(&puppet::agent("puppet")).start().await;
    let check = format!("test -e done || {{ {}; echo 'done is missing'; false; }}", Gate::WAIT);
    let write = Answer::call("write_file", r#"{"path": "done", "content": ""}"#);
    model.queue([Answer::say("Done."), write, Answer::say("Done.")]);
    for agent in [None, Some("puppet")] {
        let session = host.open(json!({"scratch": true, "check": check, "agent": agent})).await;
        let mut gate = Gate::new(&session.root);
        session.write("prompt", "[[ $line != *'done is missing'* ]] || touch done").await;
        session.write("load", "result '{}'").await;
        session.call("session_prompt", until_check(0)).await;
        gate.reached().await;
        host.terminate().await;
        host.revive().await;
        host.kill().await;
        gate.open().await;
        host.revive().await;
        assert_eq!(session.wait().await["stop_reason"], "end_turn", "{agent:?}");
        let finished = session.entries("check_finished").await;
        assert_eq!(Vec::from_iter(finished.iter().map(|it| &it["passed"])), [false, true]);
        assert_eq!(session.entries("check_started").await.len(), 2);
    }
}

#[tokio::test]
async fn an_outside_agent_is_not_started_again_for_each_round() {
    let host = Setup::new().config(&puppet::agent("puppet")).start().await;
    let session =
        host.open(json!({"scratch": true, "check": "grep -q 3 count", "agent": "puppet"})).await;
    session.write("prompt", "echo $((++prompts)) > count").await;
    assert_eq!(session.call("session_prompt", until_check(60)).await["stop_reason"], "end_turn");
    assert_eq!(session.entries("check_finished").await.len(), 3);
}

#[tokio::test]
async fn a_cancel_ends_the_check_and_steering_is_heard_after_it() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = with_check(&host, Gate::WAIT).await;
    let mut gate = Gate::new(&session.root);
    session.call("session_prompt", until_check(0)).await;
    gate.reached().await;
    session.call("session_steer", json!({"text": "One more thing."})).await;
    gate.open().await;
    until("the second check", async || session.entries("check_started").await.len() == 2).await;
    assert!(model.last().has("One more thing."));
    session.call("session_cancel", json!({})).await;
    gate.all_ended().await;
    let status = session.status().await;
    assert_eq!(status["last_turn"]["stop_reason"], "cancelled");
    assert_eq!([&status["check"]["running"], &status["check"]["passed"]], [false, false]);
}
