//! The MCP servers whose tools the built-in agent may call.

mod connections;
mod stand_in;
mod tool_lists;

use crate::support::*;

#[tokio::test]
async fn the_agent_calls_configured_servers_after_approval_and_hears_of_one_that_is_down() {
    let (model, other) = (Model::start(Wire::Chat).await, Host::start().await);
    let url = other.client.url();
    let config = format!(
        "[mcp_servers.web]\nurl = '{url}/mcp'\nbearer_token_env = 'OTHER'\n[mcp_servers.down]\ncommand = 'false'\n{}",
        other.table("mcp_servers.local", "mcp")
    );
    let host =
        Setup::new().model(&model).config(&config).env("OTHER", &other.setup.token()).start().await;
    let session = host.asking().await;
    for server in ["web", "local"] {
        let tool = format!("mcp__{server}__session_new");
        let calls = json!([[[tool, {"scratch": true, "name": server}]]]);
        let turn = session.prompt(&script(calls)).await;
        assert_eq!(turn["approval"]["tool"], tool);
        other.fails("session_status", json!({"session_id": server}), "session_not_found").await;
        session.approve(&turn, true).await;
        other.call("session_status", json!({"session_id": server})).await;
    }
    assert_has!(model.last().dialogue(), "is not available");

    host.open(json!({"scratch": true, "approval": "read_only"})).await.prompt("hi").await;
    let offered = |tool: &str| model.last().tools.iter().any(|it| it == tool);
    assert!(offered("mcp__web__session_list") && !offered("mcp__web__session_new"));
}

#[tokio::test]
async fn tools_whose_names_must_change_stay_apart() {
    let (model, long) = (Model::start(Wire::Chat).await, "x".repeat(70));
    let tools = ["a_b", "a.b", "a/b", &format!("{long}1"), &format!("{long}2")];
    let host = Setup::new().model(&model).config(&puppet::server("s", &tools)).start().await;
    let session = host.scratch().await;
    session.prompt("hi").await;
    let offered =
        Vec::from_iter(model.last().tools.into_iter().filter(|it| it.starts_with("mcp__")));
    assert_eq!((offered.len(), &*offered[0]), (tools.len(), "mcp__s__a_b"));
    for (name, tool) in offered.iter().zip(tools) {
        assert!(name.len() <= 64, "{name}");
        let turn = session.prompt(&script(json!([[[name, {}]]]))).await;
        assert_eq!(turn["final_text"], format!("done: {tool}"));
    }
}
