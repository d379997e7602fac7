//! Agents that ask for ACP's `authenticate`.

use crate::support::*;

/// An agent that refuses the method `$GUARDED` until it has been authenticated. Its auth method
/// `browser` never answers, and `api-key` needs `$KEY`. It records each request in the file
/// `requests`.
const AGENT: &str = r#"
send() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
while read -r line; do
    [[ $line =~ \"id\":(\"[^\"]*\"|[0-9]+) ]] && id=${BASH_REMATCH[1]}
    [[ $line =~ \"method\":\"([^\"]*) ]] && method=${BASH_REMATCH[1]}
    [[ $line =~ \"methodId\":\"([^\"]*) ]] && method=${BASH_REMATCH[1]}
    echo -n "$method " >>requests
    case $method in
    initialize) send '"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true},"authMethods":[
        {"id":"browser","name":"Sign in"},{"id":"setup-key","name":"Set up","type":"terminal"},
        {"id":"other-key","name":"Another key"},{"id":"api-key","name":"API Key"},{"id":"cloud","name":"Cloud"}]}' | tr -d '\n'; echo ;;
    browser) ;;
    cloud | ${KEY:+api-key}) GUARDED=none; send '"result":{}' ;;
    *-key) send '"error":{"code":-32603,"message":"KEY is not set"}' ;;
    $GUARDED) . ./refusing; send '"error":{"code":-32000,"message":"Authentication required"}' ;;
    *) send '"result":{"sessionId":"s","stopReason":"end_turn"}' ;;
    esac
done"#;

async fn guarding(method: &str, keys: &str) -> (Host, Session) {
    let config = format!(
        "[agents.a]\ncommand = 'bash'\nargs = ['-c', {AGENT:?}]\nenv.GUARDED = '{method}'\n{keys}"
    );
    let host = Setup::new().config(&config).start().await;
    let session = host.open(json!({"scratch": true, "agent": "a"})).await;
    std::fs::write(session.root.join("refusing"), "").unwrap();
    (host, session)
}

#[tokio::test]
async fn an_agent_that_asks_is_authenticated_by_a_method_that_reads_a_key() {
    let (mut host, session) = guarding("session/*", "env.KEY = 'k'").await;
    for opening in ["session/new", "session/load"] {
        assert_eq!(session.prompt("hi").await["stop_reason"], "end_turn");
        let expected = format!("initialize {opening} other-key api-key {opening} session/prompt ");
        assert!(session.file("requests").ends_with(&expected), "{}", session.file("requests"));
        host.crash().await;
    }
}

#[tokio::test]
async fn an_agent_that_does_not_ask_is_not_authenticated() {
    let (_host, session) = guarding("none", "env.KEY = 'k'").await;
    session.prompt("hi").await;
    assert_eq!(session.file("requests"), "initialize session/new session/prompt ");
}

#[tokio::test]
async fn a_refused_prompt_is_sent_again_only_if_the_agent_did_nothing_for_it() {
    let (_host, session) = guarding("session/prompt", "env.KEY = 'k'").await;
    let work = r#"echo '{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"tool_call","toolCallId":"a"}}}'"#;
    std::fs::write(session.root.join("refusing"), work).unwrap();
    assert_has!(session.prompt("one").await["error"], "Authentication required");
    assert_eq!(session.file("requests"), "initialize session/new session/prompt ");

    std::fs::write(session.root.join("refusing"), "").unwrap();
    assert_eq!(session.prompt("two").await["stop_reason"], "end_turn");
    assert_has!(session.file("requests"), "session/prompt other-key api-key session/prompt ");
}

#[tokio::test]
async fn a_failed_authentication_names_the_cause_and_the_other_methods() {
    let (_host, session) = guarding("session/new", "").await;
    let error = session.prompt("hi").await["error"].take();
    assert_has!(error, "KEY is not set");
    assert_has!(error, "auth_method there to one of: browser, other-key, api-key, cloud");

    let (_host, session) = guarding("session/new", "auth_method = 'cloud'").await;
    assert_eq!(session.prompt("hi").await["stop_reason"], "end_turn");
    assert_has!(session.file("requests"), "session/new cloud session/new");
}
