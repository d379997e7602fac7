//! A real llama.cpp server with a tiny model. It proves the wire formats and the loop, not skill.

use crate::support::*;
use crate::{component, installed, program, serve};

#[tokio::test]
async fn a_turn_with_a_tool_call_works_on_all_three_apis() {
    let mut server = program("llama-server");
    server.arg("-m").arg(installed("smol.gguf"));
    server.arg("--chat-template-file").arg(component("tool-calls.jinja"));
    server.args("--host 127.0.0.1 --port 0 --offline --no-ui -c 4096 -np 1 --temp 0".split(' '));
    let (_server, line) = serve(&mut server, "listening on ").await;
    let url = line.split_whitespace().find(|word| word.starts_with("http://")).unwrap();

    for wire in Wire::ALL {
        let setup = Setup::new().env("WHARF_PROVIDER", wire.provider()).env("WHARF_MODEL", "smol");
        let mut host = setup.env("WHARF_BASE_URL", &format!("{url}/v1")).start().await;
        let session =
            host.open_on("repo", "printf 'green 17' > notes.txt; printf 'red 5' > more.txt").await;
        for (file, content) in [("notes.txt", "green 17"), ("more.txt", "red 5")] {
            let turn = session.prompt(&format!("Read the file {file}")).await;
            assert_eq!(turn["stop_reason"], "end_turn", "{wire:?}: {turn}");
            assert_has!(turn["final_text"], content);
            assert!(turn["usage"]["input_tokens"].as_u64() > Some(100), "{wire:?}: {turn}");
            host.crash().await;
        }
    }
}
