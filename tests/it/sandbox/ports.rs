//! The ports that a session listens on, and their URLs.

use super::{add_http, with_each_layer};
use crate::support::*;

async fn get(url: &Value) -> String {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.get(text(url)).send().await.unwrap().text().await.unwrap()
}

#[test]
fn a_session_on_the_machines_network_lists_only_its_own_ports() {
    with_each_layer(async || {
        let host = Host::start().await;
        let (session, other, port) =
            (host.scratch().await, host.scratch().await, free_address().port());
        add_http(&session).await;
        other.terminal("echo ready; read", "ready").await;
        // This server is a daemon, which has left its program.
        session.terminal(&format!("(setsid ./http serve {port} hello &); read"), "listening").await;
        let ports = session.status().await["ports"].take();
        assert_eq!(ports, json!([{"port": port, "url": format!("http://127.0.0.1:{port}")}]));
        assert_eq!(get(&ports[0]["url"]).await, "hello");
        assert_eq!(other.status().await["ports"], json!([]));
    });
}

#[tokio::test]
async fn three_sessions_with_egress_all_bind_3000_and_their_urls_outlive_the_host() {
    for setup in Setup::for_each_user() {
        let (mut host, mut served) = (setup.start().await, Vec::new());
        for name in ["one", "two", "three"] {
            let session = host.open(json!({"scratch": true, "name": name, "egress": []})).await;
            add_http(&session).await;
            let server = session.terminal(&format!("./http serve 3000 {name}"), "listening").await;
            let ports = session.status().await["ports"].take();
            assert_eq!((list(&ports).len(), &ports[0]["port"]), (1, &json!(3000)));
            served.push((name, server, ports));
        }
        host.kill().await;
        for (name, _, ports) in &served {
            assert_eq!(get(&ports[0]["url"]).await, *name);
        }
        host.revive().await;
        let (_, server, ports) = &served[0];
        let session = &server.session;
        assert!(session.output("./http ask 3000 'GET /'").await.ends_with("one"));
        assert_has!(host.setup.stdout(&["status", "one"]).await, text(&ports[0]["url"]));

        session.terminal("echo ready; read", "ready").await;
        server.call("terminal_close", json!({})).await;
        assert_eq!(session.status().await["ports"], json!([]));
        session.terminal("./http serve 3000 again", "listening").await;
        assert_eq!(session.status().await["ports"], *ports);
        assert_eq!(get(&ports[0]["url"]).await, "again");
    }
}
