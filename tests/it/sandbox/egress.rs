//! `egress`, with servers on loopback. `tests/real/egress.rs` has real tools, and other addresses.

use std::net::TcpListener;

use super::add_http;
use super::kernels::{NO_LANDLOCK, NO_NAMESPACES, on_kernel};
use crate::support::*;

/// Starts a server that answers with the `Host` header that it gets, and returns its port.
async fn serve() -> u16 {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let answer = async |headers: axum::http::HeaderMap| format!("served {:?}", headers["host"]);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    port
}

fn through_proxy(request: &str) -> String {
    format!("./http ask ${{HTTPS_PROXY##*:}} '{request}'")
}

fn version_of_log(host: &Host, session: &Session) -> Value {
    host.log(session).lines().next().unwrap().parse::<Value>().unwrap()["wharf_log"].take()
}

#[test]
fn only_the_proxy_leads_out_and_only_to_listed_hosts() {
    for refused in [&[][..], &[NO_LANDLOCK]] {
        on_kernel(refused, async || {
            for setup in Setup::for_each_user() {
                let (listed, unlisted) = (serve().await, TcpListener::bind("127.0.0.1:0").unwrap());
                unlisted.set_nonblocking(true).unwrap();
                let (host, other) = (setup.start().await, unlisted.local_addr().unwrap().port());
                let egress = json!(["*", format!("127.0.0.1:{listed}")]);
                let session = host.open(json!({"scratch": true, "egress": egress})).await;
                add_http(&session).await;

                for name in ["127.0.0.1", "localhost"] {
                    let ran =
                        session.run(&through_proxy(&format!("GET http://{name}:{listed}/"))).await;
                    assert_has!(ran["output"], format!("served \"{name}:{listed}\""));
                    assert!(ran["hint"].is_null(), "{ran}");
                }
                let direct = session.run(&format!("./http ask {listed} 'GET /'")).await;
                assert_has!(direct["hint"], "only through the proxy");
                for (name, said) in [
                    ("0x7f.1", "127.0.0.1 (port"),
                    ("[::ffff:127.0.0.1]", "::ffff:127.0.0.1 (port"),
                    ("0.0.0.0", "0.0.0.0 (port"),
                    ("LocalHost.", "localhost is at the loopback address"),
                ] {
                    for request in
                        [format!("GET http://{name}:{other}/"), format!("CONNECT {name}:{other}")]
                    {
                        let ran = session.run(&through_proxy(&request)).await;
                        assert_has!(ran["output"], "403 Forbidden");
                        assert_has!(ran["hint"], said);
                        assert_has!(ran["hint"], "the egress that the session was opened with");
                    }
                }
                assert!(unlisted.accept().is_err());
                assert_has!(session.output(&through_proxy("GET /")).await, "400 Bad Request");
                let sandbox = session.status().await["sandbox"].take();
                assert_eq!(
                    (&sandbox["egress"], &sandbox["sockets_confined"]),
                    (&egress, &json!(true))
                );
                assert_eq!(list(&sandbox["refused_hosts"]).last().unwrap(), "localhost");
            }
        });
    }
}

#[tokio::test]
async fn a_host_must_be_in_every_list_and_the_rules_outlive_the_host_and_the_file() {
    let port = serve().await;
    let config = "egress = ['127.0.0.1', '*.example.test']";
    let mut host = Setup::new().config(config).start().await;
    let file = r#"echo 'egress = ["127.0.0.0/8", "a.example.test", "b.test"]' > .wharf.toml"#;
    let project = host.setup.folder("project", file);
    let name = host.setup.stdout(&["new", "project", "--egress", "*,127.0.0.1"]).await;
    let status = host.call("session_status", json!({"session_id": name.trim()})).await;
    assert_eq!(status["sandbox"]["egress"], json!(["a.example.test", "127.0.0.1"]));
    let session = Session::new(&host.client, status);
    assert_eq!(version_of_log(&host, &session), 2);
    add_http(&session).await;
    let shell = session.open_terminal(json!({})).await;

    std::fs::remove_file(project.join(".wharf.toml")).unwrap();
    host.crash().await;
    let ask = |request: &str| through_proxy(request) + "\n";
    shell.send(&ask(&format!("GET http://127.0.0.1:{port}/")), "served").await;
    shell.send(&ask("CONNECT b.test:443"), "Forbidden").await;
    assert_has!(
        shell.read().await["hint"],
        "b.test (port 443) is not listed in egress in the host's config.toml"
    );
    shell.send("echo $((6 * 7))\n", "42").await;
    assert!(shell.read().await["hint"].is_null());

    let fork = session.fork(json!({})).await;
    assert_has!(fork.run(&ask("CONNECT c.example.test:22")).await["hint"], "in .wharf.toml");
    assert_eq!(version_of_log(&host, &fork), 2);
    assert_eq!(session.status().await["sandbox"]["refused_hosts"], json!(["b.test"]));
}

#[tokio::test]
async fn egress_that_the_config_gains_binds_the_next_program_of_an_open_session() {
    let (mut host, port) = (Host::start().await, serve().await);
    let session = host.scratch().await;
    assert_eq!(version_of_log(&host, &session), 1);
    add_http(&session).await;
    session.terminal("echo ready; read", "ready").await;
    let direct = format!("./http ask {port} 'GET /'");
    session.output(&direct).await;
    std::fs::write(host.setup.home().join("config.toml"), "egress = []").unwrap();
    host.crash().await;
    super::denied(&session, &direct).await;
}

#[tokio::test]
async fn with_the_network_off_no_listed_host_is_reached() {
    let (host, port) = (Setup::new().config("network = false").start().await, serve().await);
    let session = host.open(json!({"scratch": true, "egress": ["127.0.0.1"]})).await;
    add_http(&session).await;
    assert_eq!(session.output("echo \"$HTTPS_PROXY\"").await, "\n");
    assert_ne!(session.run(&format!("./http ask {port} 'GET /'")).await["exit_code"], 0);
}

#[test]
fn where_a_rule_cannot_be_enforced_the_session_is_refused_or_runs_nothing() {
    for (refused, config, reason) in
        [(&[NO_NAMESPACES][..], "", "namespaces"), (&[], "sandbox = 'off'", "off")]
    {
        on_kernel(refused, async || {
            let mut host = Setup::new().config(config).start().await;
            let hiding = host.setup.folder("hiding", r#"echo 'hide = [".env"]' > .wharf.toml"#);
            for (request, setting) in [
                (json!({"scratch": true, "egress": ["*"]}), "egress"),
                (json!({"cwd": hiding}), "hide"),
            ] {
                let refusal = host.fails("session_new", request, "unavailable").await;
                assert!(refusal.contains(setting) && refusal.contains(reason), "{refusal}");
            }
            let session = host.scratch().await;
            let stricter = format!("{config}\negress = []");
            std::fs::write(host.setup.home().join("config.toml"), stricter).unwrap();
            host.crash().await;
            let refusal =
                session.fails("run_command", json!({"command": "touch ran"}), "unavailable");
            assert_has!(refusal.await, reason);
            assert!(!session.root.join("ran").exists());
            assert_has!(host.setup.run(&["doctor"]).await.1, "every session is refused");
        });
    }
}

#[tokio::test]
async fn a_wrong_list_or_project_file_is_an_error_that_says_where() {
    let host = Host::start().await;
    let request = json!({"scratch": true, "egress": ["pypi.org/simple"]});
    assert_has!(host.fails("session_new", request, "invalid_argument").await, "not a host");
    for (text, said) in [
        ("egress = [\n'a b']", "\"a b\" is not a host"),
        ("\nhide = ['../x']", "\"../x\" cannot be used"),
        ("\nnetwork = true", "unknown field `network`"),
        ("\nhide = '.env'", "invalid type"),
    ] {
        let cwd = host.setup.folder("project", "");
        std::fs::write(cwd.join(".wharf.toml"), text).unwrap();
        let error = host.fails("session_new", json!({"cwd": cwd}), "invalid_argument").await;
        assert_has!(error, format!(".wharf.toml, line 2: {said}"));
    }
    let cwd =
        host.setup.folder("linked", "echo 'secret = 1' > ../outside; ln -s ../outside .wharf.toml");
    assert!(
        !host
            .fails("session_new", json!({"cwd": cwd}), "outside_workspace")
            .await
            .contains("secret")
    );
    assert_eq!(host.call("session_list", json!({})).await["sessions"], json!([]));
    assert_has!(Setup::new().config("\negress = ['*.*']").refusal().await, "line 2");
}
