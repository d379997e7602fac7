use crate::support::*;

const PROMPT: &str = r"[$#] $";

#[tokio::test]
async fn a_shell_keeps_its_state_and_reports_its_end() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let shell = session.terminal("", PROMPT).await;
    shell.send("x=6\n", PROMPT).await;
    // The prompt that was already on the screen must not satisfy the wait.
    assert_has!(shell.send("echo $((x * 7))\n", PROMPT).await, "\n42\n");
    let missed = shell.call("terminal_read", json!({"wait_for": "never", "wait_seconds": 0})).await;
    assert_eq!([&missed["matched"], &missed["running"]], [false, true]);
    assert_eq!(session.status().await["terminals"][0]["terminal_id"], shell.id);

    shell.call("terminal_send", json!({"text": "exit 3", "keys": ["Enter"]})).await;
    assert_eq!(shell.ended().await["exit_code"], 3);
    assert_has!(shell.shows("42").await, "exit 3");
    assert_has!(
        shell.fails("terminal_send", json!({"text": "x"}), "invalid_argument").await,
        "ended"
    );
    shell.call("terminal_close", json!({})).await;
    shell.fails("terminal_read", json!({}), "not_found").await;
    assert_eq!(session.status().await["terminals"], json!([]));
}

#[tokio::test]
async fn keys_send_what_a_keyboard_does() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let keys = json!([
        "Up",
        "ctrl+c",
        "M-x",
        "S-Tab",
        "F5",
        "C-Left",
        "Escape",
        "Backspace",
        "é",
        "enter"
    ]);
    for (mode, up) in [("", "^[[A"), (r"printf '\e[?1h';", "^[OA")] {
        let terminal = session
            .terminal(&format!("stty raw -echo; {mode} printf ready; cat -v"), "ready")
            .await;
        let shown = terminal.call("terminal_send", json!({"keys": keys, "wait_for": r"\^M"})).await;
        assert_eq!(shown["screen"], format!("ready{up}^C^[x^[[Z^[[15~^[[1;5D^[^?M-CM-)^M"));
        assert_has!(
            terminal.fails("terminal_send", json!({"keys": ["ls -l"]}), "invalid_argument").await,
            "PageUp"
        );
        terminal
            .fails("terminal_send", json!({"text": "x", "wait_for": "("}), "invalid_argument")
            .await;
        assert_eq!(terminal.read().await["screen"], shown["screen"]);
    }
}

#[tokio::test]
async fn control_c_interrupts_a_terminal_and_a_command() {
    let host = Host::start().await;
    let (session, program) = (host.scratch().await, "echo started; exec sleep 999");
    let command = session.call("run_command", json!({"command": program, "wait_seconds": 0})).await;
    for terminal in [session.terminal(program, "started").await, session.terminal_of(&command)] {
        terminal.shows("started").await;
        terminal.call("terminal_send", json!({"keys": ["C-c"]})).await;
        assert_eq!(terminal.ended().await["exit_code"], 130);
    }
}

#[tokio::test]
async fn a_program_learns_the_size_and_each_change_to_it() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let open = json!({"command": "trap 'stty size' WINCH; stty size; sleep 999 & while :; do wait; done", "rows": 10, "cols": 40});
    let terminal = session.open_terminal(open).await;
    terminal.shows("10 40").await;
    let resized = terminal.call("terminal_read", json!({"cols": 132, "wait_for": "10 132"})).await;
    assert_eq!(resized["matched"], true);
    terminal.fails("terminal_read", json!({"rows": 60_000}), "invalid_argument").await;
}

#[tokio::test]
async fn a_program_that_asks_for_the_cursor_is_answered() {
    let host = Host::start().await;
    let program = r"stty -echo; printf 'one\ntwo\e[6n'; read -rd R at; echo ${at#*[}";
    let terminal = host.scratch().await.terminal(program, "two2;4").await;
    assert_eq!(terminal.ended().await["exit_code"], 0);
}

#[tokio::test]
async fn a_progress_bar_leaves_its_last_state() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let bar = r"echo start; for n in $(seq 10000); do printf '\r%d of 10000' $n; done; printf '\r\nend\n'";
    assert_eq!(session.output(bar).await, "start\n10000 of 10000\r\nend\n");
    let terminal = session.terminal(bar, "end").await;
    assert_eq!(terminal.scrollback().await.trim_end(), "start\n10000 of 10000\nend");
}

#[tokio::test]
async fn a_password_is_typed_and_kept_out_of_the_log() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let terminal = session
        .terminal("read -rsp 'Password: ' word </dev/tty; echo got ${#word}", "Password: ")
        .await;
    assert_eq!(terminal.send("hunter2\n", "got").await, "Password: got 7");
    assert!(!host.log(&session).contains("hunter2"));
}

#[tokio::test]
async fn scrollback_pages_in_order_and_a_pattern_matches_a_line_that_scrolls_past() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let terminal = session
        .terminal("stty -echo; echo ready; read; seq 30000; printf %0250d 0; read", "ready")
        .await;
    terminal.send("\n", "^12345$").await;
    terminal.shows("0{250}").await;
    assert!(
        terminal.scrollback().await
            == format!("ready\n{}{}", shell(&session.root, "seq 30000"), "0".repeat(250))
    );
}

#[tokio::test]
async fn output_that_was_cut_can_be_paged_and_is_bounded() {
    let host = Setup::new().config("limits.scrollback_bytes = 1_000_000").start().await;
    let session = host.scratch().await;
    let cut = session.run("seq 100000").await;
    assert_eq!(cut["truncated"], true);
    assert!(session.terminal_of(&cut).scrollback().await == shell(&session.root, "seq 100000"));

    let kept = session.terminal_of(&session.run("seq 2000000").await).scrollback().await;
    assert!(kept.starts_with("1\n2\n") && kept.ends_with("\n2000000\n") && kept.len() < 1_300_000);
    assert_eq!(kept.matches("no longer kept").count(), 1);
    for _ in 0..50 {
        session.output("true").await;
    }
    assert_eq!(list(&session.status().await["terminals"]).len(), 2);
    assert!(
        std::fs::read_dir(host.setup.home().join("run").join(&session.id)).unwrap().count() < 20
    );
}

#[tokio::test]
async fn a_command_that_outlasts_the_wait_runs_on() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    let slow =
        json!({"command": format!("{}; echo late; exit 5", Gate::WAIT), "wait_seconds": 0.05});
    let begun = session.call("run_command", slow).await;
    assert_eq!((begun.get("exit_code"), &begun["timed_out"]), (None, &json!(false)));
    let command = session.terminal_of(&begun);
    assert_has!(
        command.fails("terminal_send", json!({"text": "y"}), "invalid_argument").await,
        "terminal_open"
    );
    gate.open().await;
    let ended = command.ended().await;
    assert_eq!((&ended["exit_code"], text(&ended["screen"])), (&json!(5), "late"));
}

#[tokio::test]
async fn a_session_runs_a_limited_number_of_programs() {
    let host = Setup::new().config("limits.terminals = 1").start().await;
    let session = host.scratch().await;
    let only = session.terminal("", PROMPT).await;
    assert_has!(
        session.fails("run_command", json!({"command": "true"}), "quota_exceeded").await,
        only.id
    );
    only.call("terminal_close", json!({})).await;
    session.output("true").await;
}

#[tokio::test]
async fn a_turn_has_the_terminal_tools() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    let shell = session.terminal("", PROMPT).await;
    let calls = json!([[
        ["terminal_view", {"terminal_id": shell.id}],
        ["terminal_send", {"terminal_id": shell.id, "text": "echo $((6 * 7))\n", "wait_for": "42"}],
    ]]);
    assert_has!(session.prompt(&script(calls)).await["final_text"], "\n42");
    assert_has!(model.last().results()[0], "not_found");
}

#[tokio::test]
async fn a_program_can_close_its_terminal_and_open_it_again() {
    let host = Host::start().await;
    // The sleep gives the holder time to see that the terminal has been closed, which no event
    // reports.
    let program = "exec </dev/null >log 2>&1; sleep 0.2; echo Word: >/dev/tty; read -r </dev/tty; echo got $REPLY >/dev/tty";
    host.scratch().await.terminal(program, "Word:").await.send("it\n", "got it").await;
}

#[tokio::test]
async fn a_pattern_does_not_match_an_old_line_below_a_changed_one() {
    let host = Host::start().await;
    let program = r"stty -echo; printf 'run 1\nDONE'; read; printf '\e[Hrun 2'; read";
    let terminal = host.scratch().await.terminal(program, "DONE").await;
    let shown = terminal
        .call("terminal_send", json!({"text": "\n", "wait_for": "DONE", "wait_seconds": 1}))
        .await;
    assert_eq!(shown["matched"], false);
    assert_eq!(terminal.shows("run 2").await, "run 2\nDONE");
}

#[tokio::test]
async fn the_terminals_that_are_kept_are_those_that_ended_last() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let server = session.terminal("echo ready; read", "ready").await;
    for _ in 0..34 {
        session.open_terminal(json!({"command": "true"})).await.ended().await;
    }
    server.call("terminal_send", json!({"text": "\n"})).await;
    server.ended().await;
    session.output("true").await;
    assert_eq!(list(&session.status().await["terminals"]).len(), 32);
    server.shows("ready").await;
}
