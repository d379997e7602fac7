//! MCP servers that hang, redirect, or accept only a particular first request.

use super::stand_in::{StandIn, tool};
use crate::support::*;

/// A stdio server that exits unless its first request is `$1`. It appends its input to the file
/// `received`. Its tool `ping` answers, and its tool `hang` never does.
const STRICT: &str = r#"
echo 'Listening on stdio'
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":{%s}}\n' "$id" "$1"; }
first=$1 about='"capabilities":{"tools":{}},"serverInfo":{"name":"strict","version":"1"}'
while read -r line; do
    echo "$line" >>received
    [[ $line == *"$first"* ]] || exit 1
    first=
    [[ $line =~ \"id\":([0-9]+) ]] && id=${BASH_REMATCH[1]}
    case $line in
    *'"initialize"'*) reply '"protocolVersion":"2024-11-05",'"$about" ;;
    *server/discover*) reply '"resultType":"complete","supportedVersions":["2026-07-28"],"ttlMs":0,"cacheScope":"private",'"$about" ;;
    *tools/list*) reply '"tools":[{"name":"ping","inputSchema":{}},{"name":"hang","inputSchema":{}}]' ;;
    *'"ping"'*) reply '"content":[{"type":"text","text":"pong"}]' ;;
    esac
done"#;

fn strict(first_method: &str) -> String {
    format!("[mcp_servers.s]\ncommand = 'bash'\nargs = ['-c', {STRICT:?}, '-', '{first_method}']\n")
}

fn calling(tool: &str) -> String {
    script(json!([[[format!("mcp__s__{tool}"), {}]]]))
}

#[tokio::test]
async fn a_server_that_exits_on_an_unknown_first_method_is_served() {
    for method in ["initialize", "server/discover"] {
        let model = Model::start(Wire::Chat).await;
        let host = Setup::new().model(&model).config(&strict(method)).start().await;
        let turn = host.scratch().await.prompt(&calling("ping")).await;
        assert_eq!(turn["final_text"], "done: pong", "{method}: {:?}", model.last().dialogue());
    }
}

#[tokio::test]
async fn a_call_on_stdio_that_is_never_answered_times_out_and_is_cancelled() {
    let model = Model::start(Wire::Chat).await;
    let config = strict("initialize") + "timeout_seconds = 1";
    let host = Setup::new().model(&model).config(&config).start().await;
    let session = host.scratch().await;
    assert_has!(session.prompt(&calling("hang")).await["final_text"], "timed out after 1 s");
    let is_told = async || session.file("received").contains("notifications/cancelled");
    until("the server to be told", is_told).await;
    assert_eq!(session.prompt(&calling("ping")).await["final_text"], "done: pong");
}

#[tokio::test]
async fn a_call_over_http_is_cancelled_by_its_timeout_or_with_its_turn() {
    for times_out in [true, false] {
        let server = StandIn::start([tool("hang")]).await;
        let model = Model::start(Wire::Chat).await;
        let config = server.table("s") + if times_out { "timeout_seconds = 1" } else { "" };
        let host = Setup::new().model(&model).config(&config).start().await;
        let session = host.scratch().await;
        session.begin(&calling("hang")).await;
        let call = server.message("tools/call").await;
        if times_out {
            assert_has!(session.wait().await["final_text"], "may still have taken effect");
        } else {
            session.call("session_cancel", json!({})).await;
        }
        let cancel = server.message("notifications/cancelled").await;
        assert_eq!(cancel["params"]["requestId"], call["id"]);
    }
}

#[tokio::test]
async fn redirects_are_followed_and_credentials_stay_with_their_origin() {
    for (status, leaves_origin) in [(307, false), (308, false), (307, true), (308, true)] {
        let (first, other) = (StandIn::start([tool("t")]).await, StandIn::start([tool("t")]).await);
        let last = if leaves_origin { &other } else { &first };
        // The second redirect stays within the origin that the first one leads to.
        let config = format!(
            "[mcp_servers.s]\nurl = '{}/{status}?{}/{status}?/mcp'\nbearer_token_env = 'TOKEN'\n\
             headers.x-api-key = 'secret-key'",
            first.url, last.url
        );
        let model = Model::start(Wire::Chat).await;
        let setup = Setup::new().model(&model).config(&config).env("TOKEN", "secret-token");
        let host = setup.start().await;
        assert_eq!(host.scratch().await.prompt(&calling("t")).await["final_text"], "done: {}");
        last.message("tools/call").await;
        for headers in last.headers() {
            let secrets = ["secret-key", "secret-token"].map(|it| headers.contains(it));
            assert_eq!(secrets, [!leaves_origin; 2], "{headers}");
        }
    }
}
