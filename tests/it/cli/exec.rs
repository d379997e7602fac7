use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader, Lines};
use tokio::process::Child;

use crate::support::*;

const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.05; done";

/// Starts `wharf exec` with a stdin that stays open.
fn start(host: &Host, arguments: &[&str]) -> Child {
    let mut command = host.setup.command(&[&["exec"], arguments].concat());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn lines<R: AsyncRead>(stream: &mut Option<R>) -> Lines<BufReader<R>> {
    BufReader::new(stream.take().unwrap()).lines()
}

async fn next(lines: &mut Lines<BufReader<impl AsyncRead + Unpin>>) -> String {
    soon("a line", lines.next_line()).await.unwrap().unwrap()
}

async fn exit_code(mut child: Child) -> i32 {
    soon("wharf to exit", child.wait()).await.unwrap().code().unwrap()
}

#[tokio::test]
async fn arguments_input_output_and_the_exit_code_arrive_whole() {
    let host = Host::start().await;
    let session = host.open_on("repo", "").await;
    let exec = async |command: &[&str], stdin: &[u8]| {
        let (code, stdout, _) =
            host.setup.cli(&[&["exec", "repo", "--"], command].concat(), stdin).await;
        (code, stdout)
    };
    let words = ["printf", "[%s]", "a b", "$HOME", "it's", "", "--json", "*"];
    assert_eq!(exec(&words, b"").await, (0, "[a b][$HOME][it's][][--json][*]".into()));
    assert_eq!(exec(&["sh", "-c", "cat; exit 42"], b"in\n").await, (42, "in\n".into()));
    assert_eq!(exec(&["sh", "-c", "cat > bytes"], b"\xff\0\xfe").await.0, 0);
    assert_eq!(std::fs::read(session.root.join("bytes")).unwrap(), b"\xff\0\xfe");
    let long = "for i in 1 2 3 4; do seq 60000; printf é; sleep 0.05; done";
    assert!(exec(&["sh", "-c", long], b"").await == (0, shell(&session.root, long)));
    let json = host.setup.stdout(&["exec", "repo", "--json", "--", "seq", "60000"]).await;
    assert!(json.parse::<Value>().unwrap()["output"] == shell(&session.root, "seq 60000"));
}

#[tokio::test]
async fn output_streams_across_a_restart_although_stdin_stays_open_and_silent() {
    let mut host = Host::start().await;
    let session = host.open_on("repo", "").await;
    let script = format!("cat; echo first; {AWAIT_GO}; echo second");
    let mut child = start(&host, &["repo", "--", "sh", "-c", &script]);
    let (mut output, mut notes) = (lines(&mut child.stdout), lines(&mut child.stderr));
    assert_eq!(next(&mut output).await, "first");
    assert_has!(next(&mut notes).await, "pass --stdin");
    until("the command to be listed", async || {
        host.setup.stdout(&["ls"]).await.contains("running a command")
    })
    .await;
    host.crash().await;
    shell(&session.root, "touch go");
    assert_eq!(next(&mut output).await, "second");
    assert_eq!(exit_code(child).await, 0);
}

#[tokio::test]
async fn output_that_the_host_has_dropped_is_a_failure() {
    let host = Setup::new().config("limits.scrollback_bytes = 65536").start().await;
    let session = host.open_on("repo", "").await;
    let mut child = start(&host, &["repo", "--", "sh", "-c", "seq 900000; touch done"]);
    drop(child.stdin.take());
    // Nothing reads the pipe yet, so the command gets far ahead of `wharf exec`.
    until("the command to end", async || session.root.join("done").exists()).await;
    let output = soon("wharf to exit", child.wait_with_output()).await.unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has!(String::from_utf8_lossy(&output.stderr), "Some output was dropped");
}

#[tokio::test]
async fn a_command_waits_for_the_setup_and_says_so() {
    let host = Host::start().await;
    let setup = format!("{AWAIT_GO}; echo ready > state");
    let session = host.open(json!({"scratch": true, "name": "s", "setup": setup})).await;
    let mut child = start(&host, &["s", "--stdin", "--", "cat", "state", "-"]);
    let (mut output, mut notes) = (lines(&mut child.stdout), lines(&mut child.stderr));
    assert_has!(next(&mut notes).await, "Waiting for the set-up");
    shell(&session.root, "touch go");
    child.stdin.take().unwrap().write_all(b"late\n").await.unwrap();
    assert_eq!([next(&mut output).await, next(&mut output).await], ["ready", "late"]);
}

#[tokio::test]
async fn a_signal_or_a_closed_pipe_stops_the_command() {
    let host = Host::start().await;
    let session = host.open_on("repo", "").await;
    for (trap, signals, code) in [
        ("'echo caught; exit 9'", &["INT"][..], 9),
        ("'echo caught'", &["INT", "INT"], 130),
        ("-", &["TERM"], 130),
    ] {
        let script = format!("trap {trap} INT; echo up; while :; do sleep 0.05; done");
        let mut child = start(&host, &["repo", "--", "sh", "-c", &script]);
        drop(child.stdin.take());
        let mut output = lines(&mut child.stdout);
        for (signal, line) in signals.iter().zip(["up", "caught"]) {
            assert_eq!(next(&mut output).await, line);
            shell(&session.root, &format!("kill -{signal} {}", child.id().unwrap()));
        }
        assert_eq!(exit_code(child).await, code, "{signals:?}");
    }
    let mut child = start(&host, &["repo", "--", "sh", "-c", "while echo y; do sleep 0.05; done"]);
    drop((child.stdin.take(), child.stdout.take()));
    assert_eq!(exit_code(child).await, 0);
    assert!(list(&session.status().await["terminals"]).iter().all(|it| it["running"] == false));
}

#[tokio::test]
async fn at_a_terminal_the_command_is_interactive_and_its_output_stays() {
    let host = Host::start().await;
    host.open_on("repo", "").await;
    let script = "test -t 0 && seq 100; echo name?; read name; echo hello $name; exit 7";
    let (_desk, asked) = person(&host, &format!("exec repo -- sh -c '{script}'")).await;
    asked.shows("name").await;
    asked.send("ann\n", "hello ann").await;
    assert_eq!(asked.ended().await["exit_code"], 7);
    assert_has!(asked.scrollback().await, shell(&host.setup.path(""), "seq 100"));

    let (_desk, server) = person(&host, "exec repo -- sh -c 'echo up; sleep 999'").await;
    server.shows("up").await;
    server.call("terminal_send", json!({"keys": ["C-c"]})).await;
    assert_eq!(server.ended().await["exit_code"], 130);
}
