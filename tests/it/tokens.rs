//! Tokens, and the links and cookies that sign a browser in.

use futures::StreamExt;
use reqwest::Method;

use crate::support::*;

async fn status(client: &Client) -> u16 {
    client.rest("GET /api/sessions", Value::Null).await.0
}

/// Exchanges a sign-in link's code for the `Set-Cookie` header and the key.
async fn redeem(client: &Client, code: &str) -> Option<(String, String)> {
    let response =
        client.bare(Method::POST, "/auth/redeem").body(code.to_owned()).send().await.unwrap();
    let cookie = response.headers().get("set-cookie")?.to_str().unwrap().to_owned();
    Some((cookie, text(&response.json::<Value>().await.unwrap()["key"]).into()))
}

async fn browse(client: &Client, headers: &[(&str, &str)]) -> u16 {
    let request = client.bare(Method::POST, "/api/tools/session_list");
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_token_is_shown_once_and_works_until_it_is_revoked() {
    let setup = Setup::new();
    let printed = setup.stdout(&["token", "create", "ana"]).await;
    let (token, host) = (printed.strip_suffix('\n').unwrap(), setup.start().await);
    let (first, second) =
        (host.client.with_token(token), host.principal(&["ana", "--expires", "90d"]).await);
    let session = first.open(json!({"scratch": true})).await;
    session.by(&second).status().await;
    assert_eq!(shell(&host.setup.home(), &format!("grep -rl -e {token:?} . || true")), "");

    let listed = host.setup.json(&["token", "list"]).await;
    assert_eq!(each(&listed["tokens"], "role"), ["member", "member"]);
    host.setup.stdout(&["token", "revoke", text(&listed["tokens"][0]["id"])]).await;
    assert_eq!([status(&first).await, status(&second).await], [401, 200]);
    host.setup.stdout(&["token", "revoke", "ana"]).await;
    assert_eq!(status(&second).await, 401);

    for (arguments, cause) in [
        (&["create", "owner"][..], "the host's own"),
        (&["create", "../ana"], "no / or *"),
        (&["create", "ana", "--role", "boss"], "admin, member, viewer"),
        (&["create", "ana", "--root", "missing"], "not a folder"),
        (&["create", "ana", "--expires", "soon"], "12h"),
        (&["revoke", "ana"], "no token"),
    ] {
        let (code, stdout, stderr) = host.setup.cli(&[&["token"], arguments].concat(), b"").await;
        assert!(code != 0 && stdout.is_empty(), "{arguments:?}");
        assert_has!(stderr, cause);
    }
}

#[tokio::test]
async fn a_revoked_or_expired_token_loses_its_open_streams() {
    let host = Host::start().await;
    let session = host.principal(&["ana"]).await.open(json!({"scratch": true})).await;
    let wanted = json!({"notifications": {"resourceSubscriptions": [session.transcript_uri()]}});
    let (events, updates) =
        (session.events("0").await, session.client.stream("subscriptions/listen", wanted).await);
    host.setup.stdout(&["token", "revoke", "ana"]).await;
    soon("the streams to end", async { tokio::join!(events.count(), updates.count()) }).await;

    // On a slow machine the token has expired before the request, which is then refused.
    let brief = host.principal(&["ana", "--expires", "1s"]).await;
    let events = brief.authorised(Method::GET, &format!("/api/sessions/{}/events", session.id));
    soon("the stream to end", events.send().await.unwrap().text()).await.unwrap();
    assert_eq!(status(&brief).await, 401);
}

#[tokio::test]
async fn a_link_works_once_and_its_cookie_only_with_its_key() {
    let host = Host::start().await;
    let link = host.setup.json(&["open"]).await;
    let code = text(&link["url"]).split_once("/#code=").unwrap().1;
    assert_eq!(status(&host.client.with_token(code)).await, 401);
    let (set, key) = redeem(&host.client, code).await.unwrap();
    assert_eq!(redeem(&host.client, code).await, None);
    assert_has!(set, "HttpOnly; SameSite=Lax");

    let (cookie, key) = (("cookie", set.split_once(';').unwrap().0), ("x-wharf-key", &*key));
    assert_eq!(browse(&host.client, &[cookie, key]).await, 200);
    assert_eq!(browse(&host.client, &[cookie]).await, 401);
    assert_eq!(browse(&host.client, &[key]).await, 401);
    assert_eq!(
        browse(&host.client, &[cookie, key, ("origin", "https://other.example")]).await,
        403
    );

    let logout = host
        .client
        .bare(Method::POST, "/auth/logout")
        .header(cookie.0, cookie.1)
        .header(key.0, key.1);
    assert_eq!(logout.send().await.unwrap().status(), 200);
    assert_eq!(browse(&host.client, &[cookie, key]).await, 401);
}

#[tokio::test]
async fn a_sign_in_ends_with_the_token_that_made_it() {
    let host = Host::start().await;
    let link = host.principal(&["ana"]).await.rest("POST /auth/link", Value::Null).await.1;
    let (set, key) = redeem(&host.client, text(&link["code"])).await.unwrap();
    let headers = [("cookie", set.split_once(';').unwrap().0), ("x-wharf-key", &*key)];
    assert_eq!(browse(&host.client, &headers).await, 200);
    let listed = host.setup.json(&["token", "list"]).await;
    host.setup.stdout(&["token", "revoke", text(&listed["tokens"][0]["id"])]).await;
    assert_eq!(browse(&host.client, &headers).await, 401);
}

#[tokio::test]
async fn only_those_who_may_open_a_session_are_told_how() {
    let host = Host::start().await;
    for (role, is_told) in [("member", true), ("viewer", false)] {
        let token = host.setup.stdout(&["token", "create", role, "--role", role]).await;
        let laptop = Setup::new().env("WHARF_URL", &host.client.url()).env("WHARF_TOKEN", &token);
        let (_, said) = laptop.run(&["ls"]).await;
        assert_has!(said, "No sessions.");
        assert_eq!(said.contains("wharf new"), is_told, "{said}");
    }
}

#[tokio::test]
async fn a_member_uses_the_cli_by_url() {
    let host = Host::start().await;
    let shared = host.open(json!({"scratch": true, "name": "api"})).await;
    shared.call("session_share", json!({"with": "ana", "access": "read"})).await;
    let token = host.setup.stdout(&["token", "create", "ana"]).await;
    let laptop = Setup::new().env("WHARF_URL", &host.client.url()).env("WHARF_TOKEN", &token);
    assert_has!(laptop.stdout(&["ls"]).await, "owner/api");
    laptop.stdout(&["status", "owner/api"]).await;
    assert_has!(laptop.stdout(&["connect", "codex"]).await, host.client.url());
    for command in [&["restart"][..], &["stop"], &["token", "list"]] {
        assert_has!(laptop.run(command).await.1, "WHARF_URL");
    }
}

#[tokio::test]
async fn connect_has_each_client_pass_the_token_to_the_bridge_and_never_prints_it() {
    let laptop = Setup::new().env("WHARF_TOKEN", "wharf_secret").env("SSL_CERT_FILE", "/ca.pem");
    for (client, passing) in [
        ("codex", r#"env_vars = ["WHARF_TOKEN","SSL_CERT_FILE"]"#),
        ("cursor", r#""WHARF_TOKEN": "${env:WHARF_TOKEN}""#),
        ("vscode", r#""WHARF_TOKEN": "${env:WHARF_TOKEN}""#),
        ("opencode", r#""WHARF_TOKEN": "{env:WHARF_TOKEN}""#),
        ("claude-desktop", r#""WHARF_TOKEN": "PUT YOUR TOKEN HERE""#),
    ] {
        let printed = laptop.stdout(&["connect", client, "--url", "https://wharf.example"]).await;
        assert_has!(printed, passing);
        assert!(!printed.contains("wharf_secret"), "{printed}");
        // A local host that was started with `WHARF_TOKEN` refuses its home's token, so the set-up
        // mentions the variable here too.
        assert_has!(laptop.stdout(&["connect", client]).await, "WHARF_TOKEN");
    }
}
