//! The official SDKs' clients. Each is given a list of calls, and prints the results.

use tokio::process::Command;

use crate::support::*;
use crate::{component, node, output, program};

/// Calls every tool, so that the SDKs validate every result against its output schema. The
/// exception is `session_approve`: a form decides the approval, and `session_wait` has the same
/// result type.
async fn check(client: impl Fn() -> Command) {
    for transport in ["stateless", "stateful", "stdio"] {
        let model = Model::start(Wire::Chat).await;
        let mode = if transport == "stateful" { transport } else { "stateless" };
        let host = Setup::new().model(&model).flags(&["--mcp-mode", mode]).start().await;
        let repo = host.setup.folder("repo", INIT_REPO);

        let on = |tool: &str, mut arguments: Value| {
            arguments["session_id"] = "repo".into();
            json!([tool, arguments])
        };
        // The ids of terminals and turns are the numbers of their first entries in the log.
        let calls = json!([
            ["session_new", {"cwd": repo, "name": "repo", "approval": "ask", "check": "true"}],
            on("write_file", json!({"path": "a.txt", "content": "old\n"})),
            on("edit_file", json!({"path": "a.txt", "old_text": "old", "new_text": "new"})),
            on("move_file", json!({"from": "a.txt", "to": "b.txt"})),
            on("read_file", json!({"path": "b.txt"})),
            on("list_files", json!({})),
            on("search_files", json!({"pattern": "new", "context": 1})),
            on("git", json!({"args": ["add", "b.txt"]})),
            on("run_command", json!({"command": "git commit -qm second"})),
            on("delete_file", json!({"path": "b.txt"})),
            on("terminal_open", json!({"command": "cat"})),
            on("terminal_send", json!({"terminal_id": "term_18", "text": "hi\n", "wait_for": "hi"})),
            on("terminal_read", json!({"terminal_id": "term_18", "cursor": "start"})),
            on("session_status", json!({})),
            on("terminal_close", json!({"terminal_id": "term_18"})),
            on("session_prompt", json!({"text": writing(&["by-agent"]), "wait_seconds": 0})),
            ["session_wait_any", {"session_ids": ["repo"]}],
            on("session_steer", json!({"text": "Then stop."})),
            on("session_status", json!({})),
            ["session_list", {}],
            on("session_wait", json!({})),
            on("session_cancel", json!({})),
            on("session_diff", json!({})),
            on("session_fork", json!({"name": "fork"})),
            ["session_apply", {"session_id": "fork"}],
            ["session_sync", {"session_id": "fork"}],
            ["write_file", {"session_id": "fork", "path": "landed", "content": "new\n"}],
            ["session_check", {"session_id": "fork"}],
            ["session_land", {"session_id": "fork", "message": "third"}],
            ["session_rewind", {"session_id": "fork", "turn_id": "turn_24"}],
            on("session_history", json!({})),
            on("session_share", json!({"with": "ana", "access": "read"})),
            on("session_close", json!({})),
            on("read_file", json!({"path": "../outside"})),
        ]);
        let server = match transport {
            "stdio" => json!({"command": WHARF, "env": {"WHARF_HOME": host.setup.home()}}),
            _ => json!({"url": host.client.url() + "/mcp", "token": host.setup.token()}),
        };
        let printed = output(client().arg(server.to_string()).arg(calls.to_string())).await;
        let results: Vec<Value> = printed.lines().map(|line| line.parse().unwrap()).collect();

        let (refused, done) = results.split_last().unwrap();
        assert_has!(refused["content"][0]["text"], "outside_workspace");
        assert!(done.iter().all(|result| result["structuredContent"].is_object()), "{printed}");
        assert_eq!(done[4]["structuredContent"]["content"], "new\n");
        assert_eq!(shell(&repo, "git log --format=%s"), "second\nfirst\n");
        assert_eq!(shell(&repo, "git log --format=%s wharf/fork"), "third\nsecond\nfirst\n");
        // The clients allow every approval, if their transport supports elicitation.
        let can_ask = transport != "stateless" || done[0]["revision"] == MODERN;
        let stop_reason = if can_ask { "end_turn" } else { "needs_approval" };
        let waited = list(&calls).iter().position(|call| call[0] == "session_wait").unwrap();
        assert_eq!(done[waited]["structuredContent"]["stop_reason"], stop_reason, "{transport}");
        assert_eq!(repo.join("by-agent").exists(), can_ask);
    }
}

pub fn python(mode: &str) -> Command {
    let mut command = program("python");
    command.arg(component("client.py")).arg(mode);
    command
}

#[tokio::test]
async fn the_python_client_works_on_revision_2026() {
    check(|| python("auto")).await;
}

#[tokio::test]
async fn the_python_client_works_on_revision_2025() {
    check(|| python("legacy")).await;
}

#[tokio::test]
async fn the_typescript_client_works() {
    check(|| node("client.cjs")).await;
}
