//! A real llama.cpp server with a tiny model. This tests the provider APIs and the turn loop, not
//! the model's skill.

use tokio::process::Child;

use crate::clients::python;
use crate::support::*;
use crate::{component, installed, output, program, serve};

/// The server, and its base URL.
async fn llama() -> (Child, String) {
    let mut server = program("llama-server");
    server.arg("-m").arg(installed("smol.gguf"));
    server.arg("--chat-template-file").arg(component("tool-calls.jinja"));
    server.args("--host 127.0.0.1 --port 0 --offline --no-ui -c 4096 -np 1 --temp 0".split(' '));
    let (server, line) = serve(&mut server, "listening on ").await;
    let url = line.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
    (server, format!("{url}/v1"))
}

/// Makes calls through `wharf mcp` with the official Python client, and returns their results.
async fn through_mcp(host: &Host, calls: Value) -> Vec<Value> {
    let server = json!({"command": host.setup.program, "env": {"WHARF_HOME": host.setup.home()}});
    let printed = output(python("auto").arg(server.to_string()).arg(calls.to_string())).await;
    let results = printed.lines().map(|line| line.parse::<Value>().unwrap());
    results.map(|mut result| result["structuredContent"].take()).collect()
}

#[tokio::test]
async fn turns_with_tool_calls_work_on_all_three_apis_through_a_restart_and_a_fork() {
    let (_server, url) = llama().await;
    for wire in Wire::ALL {
        let setup = Setup::new().env("WHARF_PROVIDER", wire.provider()).env("WHARF_MODEL", "smol");
        let mut host = setup.env("WHARF_BASE_URL", &url).start().await;
        let files =
            "printf 'green 17' > notes.txt; printf 'red 5' > more.txt; printf 'pink 8' > last.txt";
        let repo = host.setup.folder("repo", &format!("{files}; {INIT_REPO}"));
        through_mcp(&host, json!([["session_new", {"cwd": repo, "name": "first"}]])).await;

        for (session, file, content) in [
            ("first", "notes.txt", "green 17"),
            ("first", "more.txt", "red 5"),
            ("fork", "last.txt", "pink 8"),
        ] {
            let fork = json!(["session_fork", {"session_id": "first", "name": "fork"}]);
            let text = format!("Read the file {file}");
            let prompt = json!(["session_prompt", {"session_id": session, "text": text, "wait_seconds": 100}]);
            let calls = (session == "fork").then_some(fork).into_iter().chain([prompt]);
            let turn = through_mcp(&host, calls.collect()).await.pop().unwrap();
            assert_eq!(turn["stop_reason"], "end_turn", "{wire:?}: {turn}");
            assert_has!(turn["final_text"], content);
            assert!(turn["usage"]["input_tokens"].as_u64() > Some(100), "{wire:?}: {turn}");
            assert_eq!(turn.get("warnings"), None, "{wire:?}");
            host.crash().await;
        }
    }
}
