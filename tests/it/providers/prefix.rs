//! Each request starts with the previous request, and signed reasoning is sent only where it is
//! valid. The mock model fails any test that sends it elsewhere.

use crate::support::model::{Reply, Request, SIGNATURE, without_cache_marks};
use crate::support::*;

/// The system prompt, the tools and each message as they were sent, without the cache markers.
fn pieces(request: &Request) -> Vec<String> {
    let body = &request.body;
    let messages = list(body.get("messages").unwrap_or(&body["input"]));
    let start = [&body["system"], &body["instructions"], &body["tools"]];
    start.into_iter().chain(messages).map(without_cache_marks).collect()
}

fn signatures(request: &Request) -> usize {
    request.body.to_string().matches(SIGNATURE).count()
}

/// Starts a turn, runs `interfere` while the model request is pending, and cancels the turn.
async fn cancelled(session: &Session, model: &Model, interfere: impl AsyncFn()) {
    let (_held, number) = (model.hold(), model.requests().len() + 1);
    session.begin("never mind").await;
    model.request(number).await;
    interfere().await;
    session.call("session_cancel", json!({})).await;
}

#[tokio::test]
async fn each_request_begins_with_the_one_before() {
    for wire in Wire::ALL {
        let (mut host, model) = Host::with_model(wire).await;
        let files = r"echo 'Use tabs.' > AGENTS.md; printf '\x89PNG\r\n' > dot.png";
        let session = host.isolate(&host.setup.folder("repo", files)).await;
        let look = json!([[["read_file", {"path": "dot.png"}], ["list_files", {}]]]);
        session.prompt(&script(look)).await;

        // Edit the log so that the first turn appears to have run on another day.
        host.kill().await;
        let today = shell(&session.root, "date -u +%F");
        let log = host
            .log(&session)
            .replace(&format!(r#""date":"{}"#, today.trim()), r#""date":"2001-02-03"#);
        std::fs::write(host.log_path(&session), log).unwrap();
        host.revive().await;
        model.forget();
        session.prompt("the next day").await;
        assert_has!(model.last().system, "Today is 2001-02-03.");
        assert_has!(model.last().prompt().1, format!("Today is {}.", today.trim()));

        session.write("AGENTS.md", "Use spaces.").await;
        session.prompt(&writing(&["a", "b"])).await;
        assert_has!(model.last().system, "Use tabs.");
        assert_has!(model.last().prompt().1, "Use spaces.");

        cancelled(&session, &model, async || ()).await;
        let steer = async || _ = session.call("session_steer", json!({"text": "in blue"})).await;
        cancelled(&session, &model, steer).await;
        shell(&session.root, "rm AGENTS.md");
        cancelled(&session, &model, async || ()).await;
        model.queue([Answer::call("list_files", "{}"), Answer::error(401, "No such key")]);
        assert_eq!(session.prompt("this fails").await["stop_reason"], "error");
        model.queue([Answer::Reply(Reply { out_of_tokens: true, ..Reply::default() })]);
        session.prompt("this is cut").await;
        host.crash().await;
        session.prompt("after a restart").await;

        let fork = session.fork(json!({})).await;
        fork.prompt("in a fork").await;
        assert_has!(model.last().prompt().1, format!("workspace is now {}", fork.root.display()));

        let requests = model.requests();
        assert_eq!(requests.len(), 12);
        for pair in requests.windows(2) {
            let (earlier, later) = (pieces(&pair[0]), pieces(&pair[1]));
            assert_eq!(earlier, later[..earlier.len()], "{wire:?}");
        }
        assert_eq!(signatures(&model.last()) >= 5, wire != Wire::Chat);
    }
}

#[tokio::test]
async fn a_compaction_leaves_out_signed_reasoning_and_renews_the_system_prompt() {
    for wire in [Wire::Anthropic, Wire::Chat] {
        let model = Model::start(wire).await;
        let config =
            model.table("small") + "context_window = 12000\nextra_body.parallel_tool_calls = false";
        let mut host = Setup::new().config(&config).start().await;
        let session = host.open_on("repo", "echo 'Use tabs.' > AGENTS.md").await;
        let prompt = async || {
            let reply = Reply {
                reasons: true,
                through_gateway: true,
                text: "ok".into(),
                ..Reply::default()
            };
            model.queue([Answer::Reply(reply)]);
            assert_eq!(session.prompt(&"word ".repeat(500)).await["final_text"], "ok");
        };
        prompt().await;
        shell(&session.root, "echo 'Use spaces.' > AGENTS.md");
        while session.entries("compacted").await.is_empty() {
            prompt().await;
        }
        let request = model.last();
        assert!(request.dialogue().contains(&"ok") && !request.has("Use tabs."));
        assert_has!(request.system, "Use spaces.");
        assert_eq!(signatures(&request), 0);

        host.crash().await;
        prompt().await;
        assert_eq!(signatures(&model.last()), 1);
        assert!(pieces(&model.last()).starts_with(&pieces(&request)));
    }
}

#[tokio::test]
async fn a_change_of_tools_or_a_rewind_keeps_only_the_reasoning_that_is_still_valid() {
    let (mut host, model) = Host::with_model(Wire::Anthropic).await;
    let session = host.scratch().await;
    session.prompt("one").await;
    let second = session.prompt("two").await;
    session.call("session_rewind", json!({"turn_id": second["turn_id"]})).await;
    session.prompt("three").await;
    assert_eq!(signatures(&model.last()), 1);

    let other = Host::start().await;
    let (url, token) = (text(&other.setup.daemon()["url"]).to_owned(), other.setup.token());
    let url = url.trim_end_matches("/mcp");
    let server =
        format!("[mcp_servers.m]\nurl = '{url}/mcp'\nheaders.authorization = 'Bearer {token}'");
    std::fs::write(host.setup.home().join("config.toml"), server).unwrap();
    host.crash().await;
    for (prompt, valid) in [("four", 0), ("five", 1)] {
        assert_eq!(session.prompt(prompt).await["stop_reason"], "end_turn");
        assert!(model.last().has("mcp__m__session_new"));
        assert_eq!(signatures(&model.last()), valid);
    }
}
