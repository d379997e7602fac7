//! The agents that need no config, and their logins. A puppet is installed in place of Claude Code.

use super::{claude_session, with_claude, with_claude_installed};
use crate::support::*;

const TOKEN: &str = "sk-ant-oat01-0123456789abcdefghijklmnopqrstuvwxyz";
const SHOWS_CREDENTIALS: &str =
    r#"say "${ANTHROPIC_API_KEY:-no key}, $(cat $CLAUDE_CONFIG_DIR/.credentials.json)""#;

/// A host whose agent's sign-in asks for a code, and stores that as its token.
async fn ready_to_sign_in(setup: Setup) -> Host {
    let sign_in = format!(
        "echo \"Arguments: $*\"; ls {:?} || echo Confined; echo 'Paste the code:'; read -r code\n\
         [ $code != wrong ] && echo $code > $CLAUDE_CONFIG_DIR/.credentials.json",
        setup.path("user/.claude")
    );
    setup.folder("user/.claude", "echo own > .credentials.json");
    std::fs::write(setup.path("user/.npm-global/lib/node_modules/puppet/sign-in"), sign_in)
        .unwrap();
    setup.start().await
}

async fn sign_in(host: &Host) -> String {
    let (code, said, errors) =
        host.setup.cli(&["login", "claude"], format!("{TOKEN}\n").as_bytes()).await;
    assert_eq!(code, 0, "{said}{errors}");
    said
}

#[tokio::test]
async fn a_missing_program_or_login_is_an_error_with_the_command_that_mends_it() {
    let host = with_claude_installed().env("PATH", "/usr/bin:/bin").start().await;
    let gemini = json!({"scratch": true, "agent": "gemini"});
    let error = host.fails("session_new", gemini, "invalid_argument").await;
    assert_has!(error, "npm install -g @google/gemini-cli");
    let session = claude_session(&host, "auto", "").await;
    let error =
        session.fails("session_prompt", json!({"text": "hi"}), "model_not_configured").await;
    assert_has!(error, "wharf login claude");

    let (_, findings) = host.setup.run(&["doctor"]).await;
    assert_has!(findings, ".npm-global/bin/claude-agent-acp, not signed in");
    assert_has!(
        findings,
        "gemini: optional, and not installed (npm install -g @google/gemini-cli)"
    );
    assert_eq!(host.call("host_whoami", json!({})).await["agents"], json!(["claude"]));
}

#[tokio::test]
async fn a_key_in_the_hosts_environment_reaches_the_agent_and_nothing_else() {
    let host = with_claude().await;
    let session = claude_session(&host, "auto", SHOWS_CREDENTIALS).await;
    assert_eq!(session.prompt("hi").await["final_text"], "[key], ");
    assert_eq!(session.output("echo ${ANTHROPIC_API_KEY:-none}").await, "none\n");
}

#[tokio::test]
async fn a_preset_is_offered_to_others_only_if_the_config_has_its_table() {
    for (table, agent) in [("", Value::Null), ("[agents.claude]", json!("claude"))] {
        let setup = with_claude_installed().config(&format!("default_agent = 'claude'\n{table}"));
        let host = setup.start().await;
        assert_eq!(host.scratch().await.status().await["agent"], "claude");
        let member = host.principal(&["ann"]).await;
        assert_eq!(member.open(json!({"scratch": true})).await.status().await["agent"], agent);
        let named = member.result("session_new", json!({"scratch": true, "agent": "claude"})).await;
        assert_eq!(named["isError"] == true, agent.is_null(), "{named}");
    }
    assert_has!(
        Setup::new().config("default_agent = 'clod'").refusal().await,
        "one of: claude, codex"
    );
}

#[tokio::test]
async fn a_login_is_made_in_the_sandbox_and_shared_by_the_owners_agents_alone() {
    let host = ready_to_sign_in(with_claude_installed().env("ANTHROPIC_API_KEY", model::KEY)).await;
    assert_eq!(host.setup.cli(&["login", "claude"], b"wrong\n").await.0, 1);
    let said = sign_in(&host).await;
    assert_has!(said, "Arguments: --cli auth login");
    assert_has!(said, "Confined");
    assert_eq!(
        host.call("session_list", json!({"include_closed": true})).await["sessions"],
        json!([])
    );

    let refreshes =
        format!("{SHOWS_CREDENTIALS}; echo fresh > $CLAUDE_CONFIG_DIR/.credentials.json");
    let first = claude_session(&host, "auto", &refreshes).await;
    assert_eq!(first.prompt("hi").await["final_text"], "no key, [key]");
    let second = claude_session(&host, "auto", SHOWS_CREDENTIALS).await;
    assert_eq!(second.prompt("hi").await["final_text"], "no key, fresh");
    assert_eq!(
        shell(&host.setup.path("user/.claude"), "ls -A; cat .c*"),
        ".credentials.json\nown\n"
    );

    let file = host.setup.home().join("logins/claude/.claude/.credentials.json");
    let read = format!("cat {0} /proc/*/root{0}", file.display());
    assert!(!text(&second.run(&read).await["output"]).contains("fresh"));

    host.setup.stdout(&["login", "claude", "--remove"]).await;
    let third = claude_session(&host, "auto", SHOWS_CREDENTIALS).await;
    assert_eq!(third.prompt("hi").await["final_text"], "[key], ");
}

#[tokio::test]
async fn nobody_else_works_in_a_session_that_has_the_login_or_gets_it_in_their_own() {
    let host = ready_to_sign_in(with_claude_installed().config("[agents.claude]")).await;
    let session = claude_session(&host, "auto", SHOWS_CREDENTIALS).await;
    let share = |access| json!({"with": "ann", "access": access});
    session.call("session_share", share("write")).await;
    sign_in(&host).await;
    assert_has!(
        session.fails("session_share", share("write"), "forbidden").await,
        "only for reading"
    );

    let (member, admin) =
        (host.principal(&["ann"]).await, host.principal(&["bob", "--role", "admin"]).await);
    for other in [&member, &admin] {
        session.by(other).status().await;
        assert_has!(
            session.by(other).fails("session_prompt", json!({"text": "hi"}), "forbidden").await,
            "login"
        );
        other.fails("host_login", json!({"agent": "claude", "remove": true}), "forbidden").await;
    }
    let own = member.open(json!({"scratch": true, "agent": "claude"})).await;
    own.write("prompt", SHOWS_CREDENTIALS).await;
    assert_eq!(own.prompt("hi").await["final_text"], "no key, ");
}

#[tokio::test]
async fn an_expired_login_names_the_command_and_no_login_is_made_without_a_sandbox() {
    let host = ready_to_sign_in(with_claude_installed()).await;
    sign_in(&host).await;
    let session = claude_session(&host, "auto", "fail -32603 'API Error: 401'").await;
    assert_has!(session.prompt("hi").await["error"], "may have expired: run `wharf login claude`");

    let host = ready_to_sign_in(with_claude_installed().config("sandbox = 'off'")).await;
    assert_has!(host.setup.run(&["login", "claude"]).await.1, "a login needs the sandbox");
}

#[tokio::test]
async fn a_preset_adds_its_providers_hosts_to_the_sessions_list_and_not_to_the_configs() {
    let host =
        with_claude_installed().config("egress = ['pypi.org', '*.anthropic.com']").start().await;
    let session =
        host.open(json!({"scratch": true, "agent": "claude", "egress": ["pypi.org"]})).await;
    let hosts = session.status().await["sandbox"]["egress"].take();
    assert_eq!(hosts, json!(["pypi.org", "api.anthropic.com", "console.anthropic.com"]));
}
