use crate::support::*;

/// A script in which each command appends its number to the file `runs`.
fn counting_turn() -> String {
    let count = |number| json!(["run_command", {"command": format!("echo {number} >> runs")}]);
    let write = json!(["write_file", {"path": "note", "content": "x"}]);
    script(json!([[count(1), ["list_files", {}], count(2)], [write], [count(3)]]))
}

fn runs(session: &Session) -> String {
    std::fs::read_to_string(session.root.join("runs")).unwrap_or_default().replace('\n', "")
}

/// A crash at any moment leaves a log that ends after some entry. So the test installs each prefix
/// of the log in turn, removes the traces of the commands, and counts which commands then run.
#[tokio::test]
async fn from_every_step_boundary_the_turn_finishes_and_repeats_nothing() {
    for wire in Wire::ALL {
        let (mut host, _model) = Host::with_model(wire).await;
        let session = host.scratch().await;
        session.prompt(&counting_turn()).await;
        let (history, log) = (session.history().await, host.log(&session));
        for kept in 1..list(&history).len() {
            host.kill().await;
            let lines: String = log.split_inclusive('\n').take(kept + 1).collect();
            std::fs::write(host.log_path(&session), lines).unwrap();
            std::fs::write(session.root.join("runs"), "").unwrap();
            host.revive().await;

            assert_eq!(session.wait().await["stop_reason"], "end_turn", "after entry {kept}");
            let before = &list(&history)[..kept];
            assert_eq!(&list(&session.history().await)[..kept], before);
            let begun =
                before.iter().filter(|entry| entry["arguments"]["command"].is_string()).count();
            assert_eq!(runs(&session), "123"[begun..], "after entry {kept}");
        }
    }
}

#[tokio::test]
async fn killed_at_random_moments_the_turn_finishes_and_repeats_nothing() {
    let (mut host, _model) = Host::with_model(Wire::Chat).await;
    for seed in 0..25 {
        let (session, mut random) = (host.scratch().await, fastrand::Rng::with_seed(seed));
        session.begin(&counting_turn()).await;
        let mut acknowledged = Vec::new();
        for _ in 0..2 {
            for _ in 0..random.u32(0..6) {
                acknowledged = list(&session.history().await).to_vec();
            }
            host.crash().await;
        }
        assert_eq!(session.wait().await["stop_reason"], "end_turn", "seed {seed}");
        assert!(list(&session.history().await).starts_with(&acknowledged), "seed {seed}");
        let history = session.history().await;
        let is_outcome =
            |entry: &&Value| entry["type"] == "tool_finished" && entry["tool"] == "run_command";
        let outcomes: Vec<_> = list(&history).iter().filter(is_outcome).collect();
        assert_eq!(outcomes.len(), 3, "seed {seed}");
        for (number, outcome) in ["1", "2", "3"].into_iter().zip(outcomes) {
            let (times, unknown) = (
                runs(&session).matches(number).count(),
                text(&outcome["text"]).contains("unknown"),
            );
            assert!(
                times == 1 || (times == 0 && unknown),
                "seed {seed}: {number} ran {times} times"
            );
        }
    }
}

#[tokio::test]
async fn a_turn_resumes_with_no_client_and_sends_the_same_request() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let (session, _held) = (host.scratch().await, model.hold());
    session.begin("go").await;
    let first = model.request(1).await;
    host.crash().await;
    assert_eq!(model.request(2).await.body, first.body);
    assert_eq!(session.wait().await["final_text"], "echo: go");
}

#[tokio::test]
async fn a_call_whose_outcome_is_unknown_is_reported_as_such() {
    let (mut host, model) = Host::with_model(Wire::Anthropic).await;
    let session = host.scratch().await;
    session.prompt(&writing(&["a"])).await;
    host.kill().await;
    shell(
        &session.root,
        &format!("rm a; sed -i '/tool_finished/,$d' {:?}", host.log_path(&session)),
    );
    host.revive().await;
    assert_eq!(session.wait().await["stop_reason"], "end_turn");
    assert_has!(model.last().results()[0], "Outcome unknown");
    assert!(!session.root.join("a").exists());
}

#[tokio::test]
async fn what_a_recovered_command_changed_stays_the_turns_through_a_second_crash() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    let turn = session.begin(&running(&format!("{}; touch made", Gate::WAIT))).await;
    gate.reached().await;
    host.kill().await;
    gate.open().await;
    let _reply = model.hold();
    host.revive().await;
    model.request(2).await;
    host.crash().await;
    assert_eq!(session.wait().await["stop_reason"], "end_turn");
    session.call("session_rewind", json!({"turn_id": turn["turn_id"]})).await;
    assert!(!session.root.join("made").exists());
}

#[tokio::test]
async fn three_crashes_end_a_turn_as_interrupted() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let (session, _held) = (host.scratch().await, [model.hold(), model.hold(), model.hold()]);
    session.begin("cursed").await;
    for request in 1..=3 {
        model.request(request).await;
        host.crash().await;
    }
    assert_eq!(session.wait().await["stop_reason"], "interrupted");
    assert_eq!(session.prompt("fresh").await["final_text"], "echo: fresh");
}

#[tokio::test]
async fn a_client_goes_on_after_a_restart_with_no_new_handshake() {
    let mut host = Host::start().await;
    let (client, _) = host.client.initialize(LEGACY).await;
    let session = client.open(json!({"scratch": true})).await;
    session.write("note", "kept").await;
    host.crash().await;
    assert_eq!(session.call("read_file", json!({"path": "note"})).await["content"], "kept");
}
