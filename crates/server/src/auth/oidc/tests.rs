use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::*;
use crate::http::testing::config;

/// The example Ed25519 key pair in RFC 8037.
const PRIVATE_KEY: &str = "nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A";
const PUBLIC_KEY: &str = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo";
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

const VALID: &str = "public_url = 'https://a.example'\n[oidc]\nissuer = 'https://id.example'\n";

#[test]
fn an_invalid_table_is_reported_with_the_reason() {
    for (toml, reason) in [
        (VALID.replace("public_url", "#"), "needs public_url"),
        (VALID.replace("https://id", "http://id"), "https URL"),
        (VALID.replace("https://id", "id"), "not a URL"),
        (format!("{VALID}default_role = 'boss'"), "no role \"boss\""),
        (format!("{VALID}roles.staff = 'boss'"), "no role \"boss\""),
        (format!("{VALID}client_secret_env = 'WHARF_NEVER_SET'"), "is not set"),
    ] {
        let error = format!("{:#}", Oidc::from_config(&config(&toml)).err().unwrap());
        assert!(error.starts_with("[oidc]") && error.contains(reason), "{error}");
    }
}

#[test]
fn the_metadata_and_the_default_audiences_come_from_the_public_url() {
    let oidc = Oidc::from_config(&config(VALID)).unwrap().unwrap();
    assert_eq!(
        oidc.audiences,
        ["https://a.example/mcp", "https://a.example", "https://a.example/"]
    );
    let expected = json!({
        "resource": "https://a.example/mcp",
        "resource_name": "Wharf",
        "authorization_servers": ["https://id.example"],
        "bearer_methods_supported": ["header"],
    });
    assert_eq!(json!(oidc.metadata("/mcp")), expected);
}

/// Starts a mock provider on loopback. Its token endpoint responds with the authorization code, read as
/// JSON, so each test chooses the response. Its UserInfo endpoint says that ana is an admin.
async fn with_mock_provider() -> Oidc {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let issuer = format!("http://{}", listener.local_addr().unwrap());
    let discovery = json!({
        "issuer": issuer, "jwks_uri": format!("{issuer}/keys"),
        "token_endpoint": format!("{issuer}/token"), "userinfo_endpoint": format!("{issuer}/user"),
    });
    let keys = json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": PUBLIC_KEY}]});
    let token = async |form: String| {
        let mut fields = url::form_urlencoded::parse(form.as_bytes()).into_owned();
        fields.find(|(name, _)| name == "code").unwrap().1
    };
    let router = Router::new()
        .route("/.well-known/openid-configuration", get(Json(discovery)))
        .route("/keys", get(Json(keys)))
        .route("/token", post(token))
        .route("/user", get(Json(json!({"sub": "ana", "roles": "admin"}))));
    tokio::spawn(axum::serve(listener, router).into_future());
    let toml =
        VALID.replace("https://id.example", &issuer) + "client_id = 'wharf'\naudience = 'wharf'";
    Oidc::from_config(&config(&toml)).unwrap().unwrap()
}

/// A token for ana as a member, in which `overrides` replace the valid claims.
fn token(oidc: &Oidc, overrides: Value) -> String {
    let mut claims = json!({
        "iss": oidc.table.issuer, "aud": "wharf", "exp": in_seconds(60), "nonce": "state",
        "sub": "ana", "roles": "member",
    });
    claims.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    let key = [PKCS8_PREFIX, &BASE64_URL_SAFE_NO_PAD.decode(PRIVATE_KEY).unwrap()].concat();
    jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), &claims, &EncodingKey::from_ed_der(&key))
        .unwrap()
}

fn in_seconds(seconds: i64) -> i64 {
    Timestamp::now().as_second() + seconds
}

/// `expected` is the role, or part of the error's message.
#[track_caller]
fn assert_outcome(outcome: Result<Credential>, expected: std::result::Result<&str, &str>) {
    match (outcome, expected) {
        (Ok(credential), Ok(role)) => {
            assert!(credential.role == role && credential.expires_at.is_some(), "{credential:?}")
        }
        (Err(error), Err(reason)) => assert!(error.message.contains(reason), "{error}"),
        (outcome, _) => panic!("expected {expected:?}, but got {outcome:?}"),
    }
}

#[tokio::test]
async fn an_access_token_gives_a_role_or_is_refused_with_the_reason() {
    let oidc = with_mock_provider().await;
    for (overrides, expected) in [
        (json!({}), Ok("member")),
        (json!({"nbf": in_seconds(2)}), Ok("member")),
        (json!({"nbf": in_seconds(600)}), Err("not valid yet")),
        (json!({"exp": in_seconds(-60)}), Err("it has expired")),
        (json!({"exp": in_seconds(-5)}), Err("it has expired")),
        (json!({"exp": null}), Err("no claim \"exp\"")),
        (json!({"iss": "https://other.example"}), Err("its issuer is not")),
        (json!({"aud": "other"}), Err("its audience is not")),
    ] {
        assert_outcome(oidc.verify_access_token(&token(&oidc, overrides)).await, expected);
    }
}

#[tokio::test]
async fn a_signature_does_not_verify_other_claims() {
    let oidc = with_mock_provider().await;
    let (member, admin) = (token(&oidc, json!({})), token(&oidc, json!({"roles": "admin"})));
    let mixed = [admin.rsplit_once('.').unwrap().0, member.rsplit_once('.').unwrap().1].join(".");
    let keys = &oidc.provider.published().await.unwrap().keys;
    let verified = Jwt::parse(&mixed).unwrap().verify(keys, &oidc.access_token_issuers());
    assert!(verified.unwrap().is_none());
}

#[tokio::test]
async fn a_sign_in_finds_the_role_in_the_id_token_the_access_token_or_userinfo() {
    let oidc = with_mock_provider().await;
    let viewer = &*token(&oidc, json!({"aud": "other", "roles": "viewer"}));
    for (id_token, access_token, expected) in [
        (json!({}), viewer, Ok("member")),
        (json!({"roles": null}), viewer, Ok("viewer")),
        (json!({"roles": null}), "opaque", Ok("admin")),
        (json!({"roles": null, "sub": "bo"}), "opaque", Err("bo has no role")),
        (json!({"nonce": "other"}), viewer, Err("another sign-in")),
        (json!({"aud": "other"}), viewer, Err("its audience is not")),
    ] {
        let response = json!({"id_token": token(&oidc, id_token), "access_token": access_token});
        assert_outcome(oidc.finish_sign_in(&response.to_string(), "state", "").await, expected);
    }
}

#[tokio::test]
async fn a_refused_sign_in_is_explained_in_the_providers_words() {
    let oidc = with_mock_provider().await;
    for (response, reason) in [
        (r#"{"error": "invalid_client", "error_description": "Why."}"#, "invalid_client. Why."),
        ("{}", "it gave no ID token"),
        ("<html>", "cannot be used"),
    ] {
        assert_outcome(oidc.finish_sign_in(response, "state", "").await, Err(reason));
    }
}
