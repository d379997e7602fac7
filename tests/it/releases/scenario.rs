//! The calls that make a host send each kind of request to a holder or a worker. They run on the
//! release's host to record, and on the new host to replay, so a recorded step must never change.

use super::tape::Tape;
use crate::support::*;

/// The limits that appear in requests are set explicitly, because their defaults may change.
const LIMITS: &str = "[limits]
result_bytes = 2048
scrollback_bytes = 1048576
terminals = 2
checkpoint_file_bytes = 1048576
checkpoint_files = 1000
checkpoint_bytes = 8589934592
";

pub fn config() -> String {
    format!("approval = 'auto'\n{LIMITS}{}", puppet::server("echo", &["hello"]))
}

/// Runs a step that makes one call. Returns the call's result, or its error code.
pub async fn call(tape: &Tape, name: &str, on: &impl Calls, tool: &str, arguments: Value) -> Value {
    let outcome = async {
        let mut result = on.result(tool, arguments).await;
        if result["isError"] == false {
            return result["structuredContent"].take();
        }
        let failure: Value = text(&result["content"][0]["text"]).parse().unwrap();
        println!("the step {name:?} got {failure}");
        json!({"error": failure["error"]["code"]})
    };
    tape.step(name, outcome).await
}

/// Exercises commands, terminals and turns, and crashes the host while a terminal runs. Do not add
/// a prompt after this: following a cancel, the first release sends messages in an order that the
/// mock model refuses.
pub async fn programs(tape: &Tape, host: &mut Host, session: &Session) {
    let run = async |name, arguments| call(tape, name, session, "run_command", arguments).await;
    let failing = "cat; echo to stderr >&2; exit 3";
    run("run a command", json!({"command": failing, "stdin": "in\n", "timeout_seconds": 100}))
        .await;
    run("time out", json!({"command": "sleep 100", "timeout_seconds": 0.1})).await;
    call(tape, "run git", session, "git", json!({"args": ["rev-parse", "--sq-quote", "a b"]}))
        .await;
    let long = session.terminal_of(&run("print much", json!({"command": "seq 600"})).await);
    call(tape, "page through output", &long, "terminal_read", json!({"cursor": "start"})).await;

    let echo = "while read -r line; do echo \"got $line\"; done";
    let open = json!({"command": echo, "rows": 5, "cols": 40});
    let terminal =
        session.terminal_of(&call(tape, "open a terminal", session, "terminal_open", open).await);
    let sleep = json!({"command": "sleep 100", "wait_seconds": 0});
    let command = session.terminal_of(&run("leave a command running", sleep).await);
    run("pass the limit on programs", json!({"command": "true"})).await;

    host.crash().await;
    let list = async { session.status().await["terminals"].take() };
    tape.step("list terminals after a crash", list).await;
    let typed = json!({"text": "hello", "keys": ["Enter"], "wait_for": "got hello\\n"});
    call(tape, "type", &terminal, "terminal_send", typed).await;
    let resize = json!({"rows": 6, "cols": 30, "cursor": "start"});
    call(tape, "resize", &terminal, "terminal_read", resize).await;
    call(tape, "view a frame", &terminal, "terminal_view", json!({"after": 0})).await;
    call(tape, "type bytes", &terminal, "terminal_type", json!({"input": b"raw"})).await;
    let abandon = async {
        tokio::select! {
            ended = command.ended() => panic!("the command ended: {ended}"),
            () = tape.until_asked("Look") => Value::Null,
        }
    };
    tape.step("abandon a wait", abandon).await;
    call(tape, "close a terminal", &terminal, "terminal_close", json!({})).await;
    call(tape, "close a command", &command, "terminal_close", json!({})).await;

    let greet = async {
        let turn = session.prompt(&script(json!([[["mcp__echo__hello", {}]]]))).await;
        assert_eq!(turn["final_text"], "done: hello", "{turn}");
        Value::Null
    };
    tape.step("call an MCP server", greet).await;
    let cancel = async {
        session.begin(&running("sleep 100")).await;
        tape.until_asked("Start").await;
        session.call("session_cancel", json!({})).await;
        session.wait().await["stop_reason"].take()
    };
    tape.step("cancel a turn's command", cancel).await;
}

/// Exercises the file tools, checkpoints and a fork. Only workers handle these requests.
pub async fn files(tape: &Tape, session: &Session) {
    let search = json!({
        "pattern": "TWO", "path": "src", "glob": "*.txt", "ignore_case": true, "context": 1,
        "limit": 5,
    });
    let edit =
        json!({"path": "src/a.txt", "old_text": "three", "new_text": "3", "replace_all": true});
    let steps = [
        ("write", "write_file", json!({"path": "src/a.txt", "content": "one\ntwo\nthree\n"})),
        ("write another", "write_file", json!({"path": "old/b.txt", "content": "b\n"})),
        ("replace", "write_file", json!({"path": "old/b.txt", "content": "é\r\n"})),
        ("read", "read_file", json!({"path": "src/a.txt", "offset": 2, "limit": 1})),
        ("read what is missing", "read_file", json!({"path": "missing"})),
        ("read outside", "read_file", json!({"path": "../home"})),
        ("edit", "edit_file", edit.clone()),
        ("edit what has changed", "edit_file", edit),
        ("list", "list_files", json!({"path": ".", "glob": "*.txt", "limit": 1})),
        ("search", "search_files", search),
        ("move", "move_file", json!({"from": "old/b.txt", "to": "src/b.txt"})),
        ("delete", "delete_file", json!({"path": "old", "recursive": true})),
        ("diff", "session_diff", json!({"path": "src"})),
    ];
    for (name, tool, arguments) in steps {
        call(tape, name, session, tool, arguments).await;
    }
    let write = async { session.prompt(&writing(&["new.txt"])).await["turn_id"].take() };
    let turn = tape.step("write in a turn", write).await;
    call(tape, "rewind", session, "session_rewind", json!({"turn_id": turn})).await;
    let fork = call(tape, "fork", session, "session_fork", json!({"name": "fork"})).await;
    let fork = Session::new(&session.client, fork);
    call(tape, "read in the fork", &fork, "read_file", json!({"path": "src/b.txt"})).await;
}

pub async fn close(tape: &Tape, session: &Session) {
    call(tape, "close the session", session, "session_close", json!({})).await;
}
