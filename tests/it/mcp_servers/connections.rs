//! MCP servers that hang, redirect, or are particular about the first request.

use super::stand_in::{StandIn, tool};
use crate::support::*;

fn calling(tool: &str) -> String {
    script(json!([[[format!("mcp__s__{tool}"), {}]]]))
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
