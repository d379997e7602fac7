//! Tests the configs that `docs/team.md` gives for hosted providers, against mocks of those
//! providers.

use reqwest::header::{COOKIE, LOCATION, SET_COOKIE};
use reqwest::redirect::Policy;
use reqwest::{Response, Url};
use tokio::process::Child;

use super::whoami;
use crate::support::*;
use crate::{node, serve};

const SECRET: &str = "s3cret +/%";
/// The URL prefixes in the docs, each with its path on the mock server.
const ORIGINS: [(&str, &str); 5] = [
    ("https://example.okta.com", ""),
    ("https://keycloak.example.com", ""),
    ("https://login.microsoftonline.com", ""),
    ("https://sts.windows.net", "/sts"),
    ("https://cognito-idp.REGION.amazonaws.com", ""),
];

struct Vendor {
    _process: Child,
    base: String,
    host: Host,
    http: reqwest::Client,
}

/// The first block of TOML after a heading.
fn documented(heading: &str) -> String {
    let page = include_str!("../../../docs/team.md");
    let section = page.split_once(&format!("### {heading}\n")).expect(heading).1;
    section.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0.into()
}

fn header(response: &Response, name: reqwest::header::HeaderName) -> String {
    response.headers()[name].to_str().unwrap().split(';').next().unwrap().into()
}

impl Vendor {
    async fn start(name: &str, table: &str, secret: &str) -> Self {
        let address = free_address();
        let public_url = format!("http://{address}");
        let (process, line) = serve(node("vendors.cjs").arg(&public_url), "ready at").await;
        let base = format!("{}/{name}", line.rsplit(' ').next().unwrap());
        let config = ORIGINS.iter().fold(table.to_owned(), |table, (origin, path)| {
            table.replace(origin, &format!("{base}{path}"))
        });
        let config = format!("public_url = {public_url:?}\n{config}");
        let setup = Setup::new().config(&config).env("OIDC_CLIENT_SECRET", secret);
        let http = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
        Self { _process: process, base, host: setup.start_on(address.port()).await, http }
    }

    /// Signs in as a browser would, with `claims` overriding those of the ID token. Returns the
    /// signed-in principal, or the error that the dashboard is given.
    async fn sign_in(&self, claims: Value) -> Result<Value, String> {
        let (http, host) = (&self.http, self.host.client.url());
        let login = http.get(format!("{host}/auth/login")).send().await.unwrap();
        let mut authorize = Url::parse(&header(&login, LOCATION)).unwrap();
        authorize.query_pairs_mut().append_pair("claims", &claims.to_string());
        let callback = header(&http.get(authorize).send().await.unwrap(), LOCATION);
        let back = http.get(callback).header(COOKIE, header(&login, SET_COOKIE));
        let fragment = header(&back.send().await.unwrap(), LOCATION).replace('#', "?");
        let dashboard = Url::parse(&format!("{host}{fragment}")).unwrap();
        let (field, value) = dashboard.query_pairs().into_owned().next().unwrap();
        if field == "error" {
            return Err(value);
        }
        let redeemed = http.post(format!("{host}/auth/redeem")).body(value).send().await.unwrap();
        let (cookie, key) =
            (header(&redeemed, SET_COOKIE), redeemed.json::<Value>().await.unwrap());
        let ask = http.post(format!("{host}/api/tools/host_whoami")).header(COOKIE, cookie);
        let ask = ask.header("x-wharf-key", text(&key["key"])).header("origin", host);
        Ok(ask.json(&json!({})).send().await.unwrap().json().await.unwrap())
    }

    /// Returns the principal for an access token with these extra claims, or the error.
    async fn by_access_token(&self, claims: Value) -> Value {
        let claims = [("claims", claims.to_string())];
        let url = Url::parse_with_params(&format!("{}/access", self.base), claims).unwrap();
        let token = self.http.get(url).send().await.unwrap().text().await.unwrap();
        whoami(&self.host.client.with_token(&token)).await.1
    }
}

#[tokio::test]
async fn each_documented_config_gives_a_browser_and_a_client_the_same_principal() {
    for (name, heading, principal) in [
        ("okta", "Okta", "ana@example.com"),
        ("keycloak", "Keycloak", "ana@example.com"),
        ("entra", "Microsoft Entra ID", "0f6e"),
        ("entra1", "Microsoft Entra ID", "0f6e"),
        ("cognito", "Amazon Cognito", "ana"),
    ] {
        let vendor = Vendor::start(name, &documented(heading), SECRET).await;
        for me in
            [vendor.sign_in(json!({})).await.unwrap(), vendor.by_access_token(json!({})).await]
        {
            assert_eq!([&me["name"], &me["role"]], [principal, "member"], "{name}: {me}");
        }
        for (claims, reason) in [
            (json!({"aud": "another"}), "its audience is not"),
            (json!({"iss": format!("{}/sts/OTHER_TENANT/", vendor.base)}), "its issuer is not"),
        ] {
            assert_has!(vendor.by_access_token(claims.clone()).await, reason);
            assert_has!(vendor.sign_in(claims).await.unwrap_err(), reason);
        }
    }
}

#[tokio::test]
async fn a_token_with_no_audience_is_taken_only_from_the_configured_cognito_client() {
    let vendor = Vendor::start("cognito", &documented("Amazon Cognito"), SECRET).await;
    assert_has!(vendor.by_access_token(json!({"client_id": "other"})).await, "its audience is not");
    assert_has!(vendor.by_access_token(json!({"token_use": "id"})).await, "it has no claim");
}

#[tokio::test]
async fn an_email_is_unverified_whether_the_flag_is_a_boolean_or_a_string() {
    let vendor = Vendor::start("keycloak", &documented("Keycloak"), SECRET).await;
    for flag in [json!(false), json!("false"), json!("False"), json!(0)] {
        let claims = json!({"email_verified": flag});
        assert_has!(vendor.by_access_token(claims.clone()).await, "not verified");
        assert_has!(vendor.sign_in(claims).await.unwrap_err(), "not verified");
    }
    assert_eq!(vendor.sign_in(json!({"email_verified": "true"})).await.unwrap()["role"], "member");
}

#[tokio::test]
async fn claims_that_only_userinfo_has_count_for_the_same_subject() {
    let table = "[oidc]\nissuer = 'https://example.okta.com'\nclient_id = 'CLIENT_ID'\n\
        client_secret_env = 'OIDC_CLIENT_SECRET'\nname_claim = 'email'\nroles_claim = 'groups'\n\
        roles.'Wharf users' = 'viewer'";
    let vendor = Vendor::start("plain", table, SECRET).await;
    let me = vendor.sign_in(json!({})).await.unwrap();
    assert_eq!([&me["name"], &me["role"]], ["ana@example.com", "viewer"]);
    assert_has!(vendor.sign_in(json!({"sub": "2"})).await.unwrap_err(), "it has no claim");
}

#[tokio::test]
async fn a_refused_sign_in_is_explained_in_the_providers_words() {
    let vendor = Vendor::start("okta", &documented("Okta"), "another secret").await;
    assert_has!(vendor.sign_in(json!({})).await.unwrap_err(), "The client secret is wrong.");
}
