//! Real nginx with TLS, set up as `docs/reverse-proxy.md` says.

use futures::StreamExt;

use crate::support::*;
use crate::{output, program};

pub const NAME: &str = "wharf.example.com";

fn documented(language: &str) -> &'static str {
    let (_, block) = include_str!("../../docs/reverse-proxy.md")
        .split_once(&format!("```{language}\n"))
        .unwrap();
    block.split_once("```").unwrap().0
}

/// Starts nginx with the documented config, using this test's addresses.
pub async fn nginx(host: &Host, address: std::net::SocketAddr) -> (tokio::process::Child, Client) {
    let folder = host.setup.folder("nginx", "");
    let make = format!(
        "req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem -subj /CN={NAME} -addext subjectAltName=DNS:{NAME} -addext basicConstraints=CA:false"
    );
    output(program("openssl").args(make.split(' ')).current_dir(&folder)).await;
    let server = documented("nginx")
        .replace("443", &address.to_string())
        .replace("/etc/ssl/wharf", folder.to_str().unwrap())
        .replace("http://127.0.0.1:7420", &host.client.url());
    let nginx = crate::nginx(&folder, &server).await;
    let certificate =
        reqwest::Certificate::from_pem(&std::fs::read(folder.join("fullchain.pem")).unwrap())
            .unwrap();
    let http =
        reqwest::Client::builder().no_proxy().resolve(NAME, address).tls_certs_only([certificate]);
    (nginx, Client::over(http, &format!("https://{NAME}:{}", address.port()), &host.setup.token()))
}

#[tokio::test]
async fn mcp_and_the_event_stream_work_behind_nginx() {
    let model = Model::start(Wire::Chat).await;
    let host = Setup::new().model(&model).config(documented("toml")).start().await;
    let (_nginx, client) = nginx(&host, free_address()).await;
    let session = Session::new(
        &client.initialize(LEGACY).await.0,
        client.call("session_new", json!({"scratch": true})).await,
    );
    session.write("large", &"x".repeat(10 << 20)).await;

    // The reply is still being written, so a proxy that buffered would delay these events.
    let (mut events, say) = (session.events("").await, model.speak());
    say(Some("live"));
    let call = json!({"name": "session_prompt", "arguments": {"session_id": session.id, "text": "talk"}, "_meta": {"progressToken": 1}});
    let mut messages = client.stream("tools/call", call).await;
    assert_eq!(
        soon("progress", messages.next()).await.unwrap()["method"],
        "notifications/progress"
    );
    while soon("an event", events.next()).await.unwrap().2["text"] != "live" {}
    say(None);
    assert_eq!(
        messages.collect::<Vec<_>>().await.last().unwrap()["result"]["structuredContent"]["final_text"],
        "live"
    );
}
