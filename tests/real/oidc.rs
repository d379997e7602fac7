//! Wharf as a resource server, with the `oidc-provider` package as its authorization server.

mod vendors;

use std::time::{Duration, SystemTime};

use futures::StreamExt;
use reqwest::Method;
use tokio::process::Child;

use crate::support::*;
use crate::{component, node, output, program, serve};

/// `{"alg":"none"}`
const NO_ALGORITHM: &str = "eyJhbGciOiJub25lIn0";
/// `{"alg":"HS256"}`
const SHARED_SECRET: &str = "eyJhbGciOiJIUzI1NiJ9";

pub struct Provider {
    process: Child,
    client: Client,
    /// The URL of the host that it issues tokens for.
    host: String,
}

impl Provider {
    async fn start(host: &str) -> Self {
        let (process, line) = serve(node("provider.cjs").arg(host), "ready at").await;
        let client = Client::new(line.rsplit(' ').next().unwrap(), "");
        Self { process, client, host: host.into() }
    }

    /// Starts the provider and a host that trusts it. `keys` are extra settings for the host's
    /// `[oidc]`.
    pub async fn with_host(setup: Setup, keys: &str) -> (Self, Host) {
        Self::with_host_at(setup, keys, None).await
    }

    /// `public_url` is that of a proxy in front of the host.
    pub async fn with_host_at(
        setup: Setup,
        keys: &str,
        public_url: Option<String>,
    ) -> (Self, Host) {
        let address = free_address();
        let provider = Self::start(&public_url.unwrap_or(format!("http://{address}"))).await;
        let config = format!(
            "public_url = {:?}\n[oidc]\nissuer = {:?}\nscopes = ['wharf']\nroles_claim = 'groups'\n\
             roles = {{ staff = 'viewer', developers = 'member', operators = 'admin' }}\n{keys}",
            provider.host,
            provider.client.url(),
        );
        (provider, setup.config(&config).start_on(address.port()).await)
    }

    /// An access token, in which `claims` replace the provider's own.
    async fn token(&self, name: &str, claims: Value) -> String {
        let resource = format!("{}/mcp", self.host);
        let request = self.client.bare(Method::POST, "/token").basic_auth(name, Some("secret"));
        let request = request.header("x-claims", claims.to_string());
        let request =
            request.form(&[("grant_type", "client_credentials"), ("resource", &resource)]);
        let answer: Value = request.send().await.unwrap().json().await.unwrap();
        answer["access_token"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
    }

    async fn client(&self, name: &str) -> Client {
        Client::new(&self.host, &self.token(name, json!({})).await)
    }
}

async fn whoami(client: &Client) -> (u16, Value) {
    client.rest("POST /api/tools/host_whoami", Value::Null).await
}

fn in_seconds(seconds: i64) -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().as_ref().map_or(0, Duration::as_secs).cast_signed() + seconds
}

#[tokio::test]
async fn a_token_has_the_highest_role_that_its_claim_names() {
    let (provider, _host) = Provider::with_host(Setup::new(), "").await;
    for (name, role) in [("vic", "viewer"), ("alice", "member"), ("ada", "admin")] {
        let me = whoami(&provider.client(name).await).await.1;
        assert_eq!([&me["name"], &me["role"]], [name, role]);
    }
    let (status, refusal) = whoami(&provider.client("guest").await).await;
    assert_eq!(status, 403);
    assert_has!(refusal, "guest has no role");

    let (alice, vic) = (provider.client("alice").await, provider.client("vic").await);
    alice.call("session_new", json!({"scratch": true, "name": "hers"})).await;
    let status = json!({"session_id": "hers"});
    assert_eq!(alice.call("session_status", status.clone()).await["owner"], "alice");
    vic.fails("session_status", status, "session_not_found").await;
}

#[tokio::test]
async fn the_name_the_audience_and_a_default_role_can_be_configured() {
    let keys = "name_claim = 'email'\naudience = 'api://wharf'\ndefault_role = 'viewer'";
    let (provider, _host) = Provider::with_host(Setup::new(), keys).await;
    let ask = async |audience: &str, verified: bool| {
        let claims = json!({"aud": audience, "email": "g@example.com", "email_verified": verified});
        whoami(&Client::new(&provider.host, &provider.token("guest", claims).await)).await
    };
    let me = ask("api://wharf", true).await.1;
    assert_eq!([&me["name"], &me["role"]], ["g@example.com", "viewer"]);
    assert_has!(ask("api://wharf", false).await.1, "not verified");
    assert_has!(ask(&provider.host, true).await.1, "audience");
}

#[tokio::test]
async fn bad_tokens_are_refused_with_the_reason_and_a_challenge() {
    let (provider, _host) = Provider::with_host(Setup::new(), "").await;
    let stranger = Provider::start(&provider.host).await;
    let with = async |claims| provider.token("alice", claims).await;
    let (good, admins) = (with(json!({})).await, provider.token("ada", json!({})).await);
    let [header, claims, signature] = good.split('.').collect::<Vec<_>>()[..] else {
        panic!("not a JWT: {good}")
    };
    let cases = [
        (with(json!({"exp": in_seconds(-60)})).await, "it has expired"),
        (with(json!({"exp": null})).await, "no claim"),
        (with(json!({"nbf": in_seconds(600)})).await, "not valid yet"),
        (with(json!({"aud": "https://other.example/mcp"})).await, "its audience is not"),
        (with(json!({"iss": stranger.client.url()})).await, "its issuer is not"),
        (with(json!({"sub": "owner"})).await, "owner"),
        (stranger.token("alice", json!({"iss": provider.client.url()})).await, "no key"),
        (format!("{header}.{}.{signature}", admins.split('.').nth(1).unwrap()), "no key"),
        (format!("{header}.{claims}."), "no key"),
        (format!("{NO_ALGORITHM}.{claims}."), "not a signed JWT"),
        (format!("{SHARED_SECRET}.{claims}.{signature}"), "not signed with a key"),
    ];
    for (token, reason) in cases {
        let request = Client::new(&provider.host, &token).prepare("tools/list", json!({}));
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 401, "{reason}");
        let metadata = format!("{}/.well-known/oauth-protected-resource/mcp", provider.host);
        assert_has!(response.headers()["www-authenticate"].to_str().unwrap(), metadata);
        assert_has!(response.text().await.unwrap(), reason);
    }
    assert_eq!(whoami(&Client::new(&provider.host, &good)).await.0, 200);
}

#[tokio::test]
async fn a_new_key_works_with_no_restart_and_the_old_one_ends() {
    let (provider, _host) = Provider::with_host(Setup::new(), "").await;
    let mut old = provider.client("alice").await;
    assert_eq!(whoami(&old).await.0, 200);
    for algorithm in ["RS256", "ES256"] {
        provider.client.bare(Method::POST, &format!("/rotate/{algorithm}")).send().await.unwrap();
        let new = provider.client("alice").await;
        assert_eq!(whoami(&new).await.0, 200, "{algorithm}");
        assert_eq!(whoami(&old).await.0, 401, "{algorithm}");
        old = new;
    }
}

#[tokio::test]
async fn known_keys_serve_while_the_provider_is_down() {
    let (mut provider, mut host) = Provider::with_host(Setup::new(), "").await;
    let alice = provider.client("alice").await;
    assert_eq!(whoami(&alice).await.0, 200);
    provider.process.kill().await.unwrap();
    assert_eq!(whoami(&alice).await.0, 200);

    // A host that cannot fetch the provider's keys still starts, and accepts its own tokens.
    host.crash().await;
    alice.move_to(&host.client.url());
    assert_eq!(whoami(&alice).await.0, 503);
    assert_eq!(whoami(&host.client).await.0, 200);
}

#[tokio::test]
async fn a_token_that_expires_loses_its_stream() {
    let (provider, _host) = Provider::with_host(Setup::new(), "").await;
    let alice = provider.client("alice").await;
    let opened = alice.call("session_new", json!({"scratch": true})).await;
    let brief = provider.token("alice", json!({"exp": in_seconds(3)})).await;
    let brief = Client::new(&provider.host, &brief);
    let events = Session::new(&brief, opened).events("0").await;
    soon("the stream to end", events.count()).await;
    assert_has!(whoami(&brief).await.1, "it has expired");
}

#[tokio::test]
async fn the_python_client_finds_the_provider_from_the_401_alone() {
    let (_provider, host) = Provider::with_host(Setup::new(), "").await;
    let mut client = program("python");
    output(client.arg(component("oauth_client.py")).arg(host.client.url() + "/mcp").arg("alice"))
        .await;
    assert_eq!(each(&host.call("session_list", json!({})).await["sessions"], "owner"), ["alice"]);
}
