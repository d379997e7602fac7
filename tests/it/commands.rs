use crate::support::*;

#[tokio::test]
async fn no_command_waits_for_a_pager_an_editor_or_input() {
    let host = Host::start().await;
    let script =
        format!("{INIT_REPO}; git config core.pager 'sleep 99'; git config core.editor 'sleep 99'");
    let session = host.open_on("repo", &script).await;
    let git = async |args: Value| session.call("git", json!({"args": args})).await;
    assert_has!(git(json!(["log"])).await["output"], "first");
    session.write("new", "").await;
    git(json!(["add", "."])).await;
    assert_has!(git(json!(["commit"])).await["output"], "empty commit message");
    assert_eq!(git(json!(["commit", "-m", "$(touch x); `y` 'z'"])).await["exit_code"], 0);
    assert_eq!(shell(&session.root, "git log -1 --format=%s"), "$(touch x); `y` 'z'\n");
    assert_eq!(session.output("cat").await, "");
}

#[tokio::test]
async fn shell_text_runs_unchanged() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let heredoc = "cat <<'EOF' | tr a-z A-Z\n$home 'a' \"b\" \\n\nEOF";
    assert_eq!(session.output(heredoc).await, "$HOME 'A' \"B\" \\N\n");
    assert_eq!(
        session.output(&format!("printf %s {} | wc -c", "x".repeat(200_000))).await,
        "200000\n"
    );
    let fed = session
        .call("run_command", json!({"command": "wc -c", "stdin": "y".repeat(1 << 20)}))
        .await;
    assert_eq!(fed["output"], "1048576\n");
    let failed = session.run("echo out; echo err >&2; exit 3").await;
    assert_eq!(
        failed,
        json!({"exit_code": 3, "output": "out\nerr\n", "truncated": false, "timed_out": false, "running": false})
    );
    assert_eq!(session.run("kill -9 $$").await["exit_code"], 137);
}

#[tokio::test]
async fn a_background_process_holds_up_nothing_and_ends_with_the_session() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    let command = format!("{}; sleep 300 & setsid sleep 300 & echo hi", Gate::ENTER);
    assert_eq!(session.output(&command).await, "hi\n");
    gate.reached().await;
    session.call("session_close", json!({})).await;
    gate.all_ended().await;
}

#[tokio::test]
async fn a_time_out_ends_the_whole_tree_and_keeps_the_output() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let mut gate = Gate::new(&session.root);
    let command =
        format!("{}; trap '' TERM; echo $$; (setsid sleep 999 &); sleep 999 | cat", Gate::ENTER);
    let ran = session.call("run_command", json!({"command": command, "timeout_seconds": 5})).await;
    assert_eq!((&ran["timed_out"], ran.get("exit_code")), (&json!(true), None));
    gate.all_ended().await;
    let shell_pid: u32 = text(&ran["output"]).trim().parse().unwrap();
    // Check for a zombie from inside the session, because a pod has its own process ids.
    session.output(&format!("test -e /proc/$$ && test ! -e /proc/{shell_pid}")).await;
}

#[tokio::test]
async fn a_flood_gives_its_head_and_tail_in_flat_memory() {
    let host = Host::start().await;
    let (loud, other) = (host.scratch().await, host.scratch().await);
    let flood = r"printf start; head -c 600M /dev/zero | tr '\0' x; printf end";
    let flood = json!({"command": flood, "wait_seconds": 110});
    let (flood, quiet) =
        tokio::join!(loud.call("run_command", flood), other.output("echo unharmed"));
    let output = text(&flood["output"]);
    assert!(output.starts_with("startxx") && output.ends_with("xxend") && output.len() < 34_000);
    assert_eq!((&flood["truncated"], quiet.as_str()), (&json!(true), "unharmed\n"));
    let holder = loud.output("grep VmHWM /proc/$PPID/status | tr -dc 0-9").await;
    assert!(host.memory("VmHWM") < 100 && holder.parse::<u64>().unwrap() < 100 << 10);
}

#[tokio::test]
async fn a_command_gets_its_sessions_unlogged_variables_and_none_of_the_hosts_secrets() {
    let setup = [
        "WHARF_TOKEN",
        "WHARF_API_KEY",
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        "AWS_SECRET_ACCESS_KEY",
    ]
    .iter()
    .fold(Setup::new(), |setup, name| setup.env(name, "hunter2"));
    let mut host = setup.start().await;
    let session = host.open(json!({"scratch": true, "env": ["OWN=its=own"]})).await;
    assert!(!host.log(&session).contains("its=own"));
    host.crash().await;
    let env = session.output("env").await;
    assert!(
        env.contains("OWN=its=own\n") && env.contains("PATH=") && !env.contains("hunter2"),
        "{env}"
    );
}

#[tokio::test]
async fn a_command_with_a_key_runs_once_also_across_a_restart() {
    let mut host = Host::start().await;
    let session = host.scratch().await;
    let command =
        json!({"command": "echo run >> runs; echo $RANDOM$RANDOM", "idempotency_key": "k"});
    let run = || session.call("run_command", command.clone());
    let (first, racing) = tokio::join!(run(), run());
    host.crash().await;
    assert_eq!([&racing, &run().await], [&first, &first]);
    assert_eq!(session.file("runs"), "run\n");
    let other = json!({"command": "true", "idempotency_key": "k"});
    session.fails("run_command", other, "invalid_argument").await;
}
