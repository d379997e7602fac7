//! Runs the official conformance suite: every scenario that does not need the suite's own test
//! tools.

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;

use crate::support::*;
use crate::{installed, program};

const EVERY_REVISION: [&str; 4] =
    ["tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"];

/// The suite cannot send a token, so this proxy adds one and forwards everything else unchanged.
async fn proxy(host: &Host) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let (client, token) = (host.client.clone(), host.setup.token());
    let forward = async move |request: Request| {
        let (parts, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let request = client.bare(parts.method, "/mcp").headers(parts.headers).bearer_auth(&token);
        Response::<reqwest::Body>::from(request.body(body).send().await.unwrap()).map(Body::new)
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());
    url
}

/// The ids of the checks that did not pass.
async fn failures(mode: &str, revision: &str, scenarios: &[&str]) -> Vec<String> {
    let host = Setup::new().flags(&["--mcp-mode", mode]).start().await;
    host.scratch().await;
    let (url, mut failures) = (proxy(&host).await, Vec::new());
    for scenario in EVERY_REVISION.iter().chain(scenarios) {
        let results = host.setup.folder(scenario, "");
        let mut suite = program("node");
        suite.arg(installed("node_modules/.bin/conformance")).args(["server", "--url", &url]);
        suite.args(["--spec-version", revision, "--scenario", scenario, "-o"]).arg(&results);
        soon(scenario, suite.output()).await.unwrap();
        let checks: Value = shell(&results, "cat */checks.json").parse().unwrap();
        assert!(
            each(&checks, "status").iter().any(|status| ["SUCCESS", "INFO"].contains(status)),
            "{checks}"
        );
        for check in
            list(&checks).iter().filter(|it| it["status"] == "FAILURE" || it["status"] == "WARNING")
        {
            eprintln!("{scenario}: {}: {}", check["id"], check["errorMessage"]);
            failures.push(text(&check["id"]).to_owned());
        }
    }
    failures
}

#[tokio::test]
async fn revision_2025_conforms() {
    // The last scenario needs a transport session, so it runs only in stateful mode.
    let scenarios =
        ["server-initialize", "ping", "server-session-lifecycle", "server-sse-multiple-streams"];
    assert_eq!(failures("stateless", LEGACY, &scenarios[..3]).await, [""; 0]);
    assert_eq!(failures("stateful", LEGACY, &scenarios).await, [""; 0]);
}

#[tokio::test]
async fn revision_2026_conforms() {
    let scenarios = [
        "server-stateless",
        "caching",
        "sep-2164-resource-not-found",
        "http-header-validation",
        "server-sse-multiple-streams",
    ];
    // These call `test_missing_capability`, a tool that only the suite's reference server has.
    let not_applicable =
        ["sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"];
    assert_eq!(failures("stateless", MODERN, &scenarios).await, not_applicable);
}
