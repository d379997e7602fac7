use crate::support::*;

const COUNTER: &str = "stty -echo; echo ready; while read; do echo count $((++n)); done";

async fn holder_pid(session: &Session) -> String {
    session.output("true").await;
    session.process("wharf-holder")
}

#[tokio::test]
async fn a_terminal_outlives_kill_9_with_what_it_printed_meanwhile() {
    let mut host = Host::start().await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    let program = format!("x=kept; {}; seq 50000; exec 9>&-; read; echo $x", Gate::WAIT);
    let terminal = session.open_terminal(json!({"command": program})).await;
    gate.reached().await;
    host.kill().await;
    gate.open().await;
    gate.all_ended().await;
    host.revive().await;
    terminal.send("\n", "kept").await;
    assert!(terminal.scrollback().await.starts_with(&shell(&session.root, "seq 50000")));
}

#[tokio::test]
async fn a_turns_command_finishes_without_the_host_and_its_real_result_is_used() {
    for (orderly, ends_while_down) in [(false, false), (false, true), (true, false)] {
        let (mut host, _model) = Host::with_model(Wire::Chat).await;
        let session = host.scratch().await;
        let mut gate = Gate::new(&session.root);
        let command = format!("echo run >> runs; echo before; {}; echo after; exit 7", Gate::WAIT);
        session.begin(&running(&command)).await;
        gate.reached().await;
        if orderly {
            assert!(host.terminate().await.success());
        } else {
            host.kill().await;
        }
        if ends_while_down {
            gate.open().await;
            gate.all_ended().await;
        }
        host.revive().await;
        gate.open().await;
        assert_eq!(session.wait().await["final_text"], "done: before\nafter\n[Exit code 7]");
        assert_eq!(session.file("runs"), "run\n");
    }
}

#[tokio::test]
async fn a_direct_command_is_found_again_by_its_key_and_keeps_its_time_out() {
    let mut host = Host::start().await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    let command = json!({"command": format!("echo once; {}", Gate::WAIT), "timeout_seconds": 3, "idempotency_key": "k"});
    tokio::select! {
        _ = session.call("run_command", command.clone()) => panic!("it was held"),
        () = gate.reached() => host.kill().await,
    }
    gate.all_ended().await;
    host.revive().await;
    let found = session.call("run_command", command).await;
    assert_eq!((text(&found["output"]), &found["timed_out"]), ("once\n", &json!(true)));
}

#[tokio::test]
async fn a_command_that_was_found_again_has_its_outcome_logged_once() {
    let mut host = Host::start().await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    let command =
        json!({"command": format!("{}; echo once | tee made", Gate::WAIT), "idempotency_key": "k"});
    tokio::select! {
        _ = session.call("run_command", command.clone()) => panic!("it was held"),
        () = gate.reached() => host.kill().await,
    }
    host.revive().await;
    std::fs::write(session.root.join("by-hand"), "").unwrap();
    let checkpoints = async || session.entries("checkpoint").await.len();
    let (before, repeat) = (checkpoints().await, || session.call("run_command", command.clone()));
    let (first, second, ()) = tokio::join!(repeat(), repeat(), async {
        until("a repeat to begin", async || checkpoints().await > before).await;
        gate.open().await
    });
    assert_eq!((text(&first["output"]), &second), ("once\n", &first));
    let outcomes = session.entries("tool_finished").await;
    assert_eq!(outcomes.len(), 1);
    assert_eq!(session.fork(json!({"seq": outcomes[0]["seq"]})).await.file("made"), "once\n");

    // Closing the session removes what its holder has kept of the command.
    session.call("session_close", json!({})).await;
    assert_eq!(repeat().await, first);
}

#[tokio::test]
async fn a_stopping_host_hands_a_direct_caller_the_terminal() {
    let mut host = Host::start().await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    let (begun, _) = tokio::join!(session.run(Gate::WAIT), async {
        gate.reached().await;
        host.terminate().await
    });
    host.revive().await;
    gate.open().await;
    assert_eq!(session.terminal_of(&begun).ended().await["exit_code"], 0);
}

#[tokio::test]
async fn terminals_survive_an_upgrade_of_the_binary_and_a_restart() {
    let mut setup = Setup::new().env("WHARF_TOKEN", "from-the-first-start");
    let install = format!("cp {WHARF:?} new; mv new wharf");
    setup.program = setup.folder("bin", &install).join("wharf");
    let host = setup.start().await;
    let old = host.scratch().await.terminal(COUNTER, "ready").await;
    old.send("\n", "count 1").await;

    host.setup.folder("bin", "echo 'not a program' > new; mv new wharf");
    let new = host.scratch().await.terminal(COUNTER, "ready").await;
    old.send("\n", "count 2").await;

    host.setup.folder("bin", &install);
    std::fs::write(host.setup.home().join("config.toml"), "mistake = 1").unwrap();
    let (restarted, said) = host.setup.run(&["restart"]).await;
    assert!(!restarted && said.contains("mistake"), "{said}");
    std::fs::write(host.setup.home().join("config.toml"), "approval = 'ask'").unwrap();
    let (restarted, said) = host.setup.run(&["restart"]).await;
    assert!(restarted, "{said}");
    host.client.move_to(&host.setup.client().url());
    assert_eq!(
        std::fs::read_link(format!("/proc/{}/exe", host.pid())).unwrap(),
        host.setup.program
    );
    assert_eq!(old.session.status().await["approval"], "ask");
    old.send("\n", "count 3").await;
    new.send("\n", "count 1").await;
}

#[tokio::test]
async fn closing_a_session_ends_its_holder_and_every_process() {
    let mut host = Host::start().await;
    let (session, other) =
        (host.scratch().await, host.scratch().await.terminal(COUNTER, "ready").await);
    let mut gate = Gate::new(&session.root);
    session
        .terminal(&format!("{}; trap '' HUP TERM; echo ready; sleep 999", Gate::ENTER), "ready")
        .await;
    session.output(&format!("{}; (env -i setsid sleep 999 &)", Gate::ENTER)).await;
    let holder = holder_pid(&session).await;
    host.crash().await;
    session.call("session_close", json!({})).await;
    gate.all_ended().await;
    exited(&holder).await;
    assert!(!host.setup.home().join("run").join(&session.id).exists());
    other.send("\n", "count 1").await;
    session.output("true").await;
}

#[tokio::test]
async fn a_holder_with_nothing_to_hold_goes_away() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let holder = holder_pid(&session).await;
    exited(&holder).await;
    assert_ne!(holder_pid(&session).await, holder);
}

#[tokio::test]
async fn a_holder_that_died_is_reported_and_leaves_no_orphans() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    let program = format!(
        "{}; (trap '' HUP; setsid sleep 999 &); seq 100; echo ready; sleep 999",
        Gate::ENTER
    );
    session.output(&format!("{}; sleep 999 &", Gate::ENTER)).await;
    let terminal = session.terminal(&program, "ready").await;
    let holder = holder_pid(&session).await;
    shell(&session.root, &format!("kill -9 {holder}"));
    exited(&holder).await;

    assert_eq!(session.output("echo fresh").await, "fresh\n");
    assert_eq!(session.status().await["terminals"][0]["lost"], true);
    let read = terminal.read().await;
    assert_eq!((&read["running"], read.get("exit_code")), (&json!(false), None));
    assert_has!(read["hint"], "died");
    assert_eq!(terminal.scrollback().await, shell(&session.root, "seq 100; echo ready"));
    gate.all_ended().await;
}

#[tokio::test]
async fn cancel_ends_the_commands_that_the_turn_left_running_and_no_terminal() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    model.queue([Answer::Scripted]);
    let _held = model.hold();
    let calls = json!([[["run_command", {"command": Gate::WAIT, "wait_seconds": 0}], ["terminal_open", {}]]]);
    session.begin(&script(calls)).await;
    gate.reached().await;
    model.request(2).await;
    session.call("session_cancel", json!({})).await;
    gate.all_ended().await;
    let terminals = session.status().await["terminals"].take();
    assert_eq!([&terminals[0]["running"], &terminals[1]["running"]], [false, true]);
}
