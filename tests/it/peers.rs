//! Outside agents and MCP servers. Here each is `wharf` itself, in front of a second host.

use crate::support::*;

async fn with_agent(limits: &str) -> (Host, Host, Model) {
    let model = Model::start(Wire::Chat).await;
    let other = Setup::new().model(&model).config("approval = 'ask'").start().await;
    let config = format!("{limits}\n{}", other.table("agents.guest", "acp"));
    (Setup::new().config(&config).start().await, other, model)
}

#[tokio::test]
async fn an_outside_agent_asks_edits_and_remembers_across_a_crash() {
    let (mut host, _other, model) = with_agent("").await;
    let repo = host.setup.folder("repo", INIT_REPO);
    let session =
        host.open(json!({"cwd": repo, "isolate": true, "agent": "guest", "approval": "ask"})).await;
    let asked = session.prompt(&writing(&["a"])).await;
    let approval = &asked["approval"];
    assert_eq!((&approval["tool"], &approval["arguments"]["path"]), (&json!("edit"), &json!("a")));
    let turn = session.approve(&asked, true).await;
    assert_eq!(turn["final_text"], "done: {\"bytes\":4}");
    assert_has!(session.patch(json!({"turn_id": turn["turn_id"]})).await, "+new\n");

    host.crash().await;
    assert_eq!(session.prompt("again").await["final_text"], "echo: again");
    assert_eq!(model.last().dialogue()[0], writing(&["a"]));
    for (tool, arguments) in [
        ("session_rewind", json!({"turn_id": turn["turn_id"]})),
        ("session_fork", json!({})),
        ("session_steer", json!({"text": "x"})),
    ] {
        assert_has!(session.fails(tool, arguments, "invalid_argument").await, "outside agent");
    }
    session.call("session_apply", json!({})).await;
    assert_eq!(shell(&repo, "cat a"), "new\n");
}

#[tokio::test]
async fn an_outside_turn_is_cancelled_and_never_sent_twice() {
    let (mut host, _other, model) = with_agent("limits.agent_idle_seconds = 0").await;
    let (session, mut held) =
        (host.open(json!({"scratch": true, "agent": "guest"})).await, model.hold());
    session.begin("one").await;
    model.request(1).await;
    session.call("session_cancel", json!({})).await;
    soon("the request to end", held.closed()).await;
    assert_eq!(session.wait().await["stop_reason"], "cancelled");

    // With `auto`, what it asks is allowed. Once idle it is stopped.
    assert_eq!(session.prompt(&writing(&["a"])).await["stop_reason"], "end_turn");
    for program in list(&session.status().await["terminals"]) {
        session.terminal_of(program).ended().await;
    }

    let _held = model.hold();
    session.begin("three").await;
    model.request(4).await;
    host.crash().await;
    assert_eq!(session.wait().await["stop_reason"], "interrupted");
    assert_eq!(model.requests().len(), 4);
}

#[tokio::test]
async fn an_agent_is_sandboxed_with_its_own_home_and_only_its_grants() {
    let look = "echo $HOME $GIVEN ${HIDDEN:-unset} $(cat ~/.auth) >&2; cat ../../token >&2";
    let config = format!(
        "[agents.a]\ncommand = 'sh'\nargs = ['-c', {look:?}]\npass_env = ['GIVEN']\nfiles.'.auth' = '~/auth'"
    );
    let setup = Setup::new().config(&config).env("GIVEN", "yes").env("HIDDEN", "leaked");
    setup.folder("user", "echo copied > auth");
    let host = setup.start().await;
    assert_has!(
        host.fails("session_new", json!({"scratch": true, "agent": "b"}), "invalid_argument").await,
        "It names: a"
    );
    let session = host.open(json!({"scratch": true, "agent": "a"})).await;
    let error = session.prompt("hi").await["error"].take();
    assert_has!(error, format!("agents/{} yes unset copied", session.id));
    assert_has!(error, "Permission denied");
}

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
