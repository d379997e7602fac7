use std::sync::atomic::{AtomicUsize, Ordering};

use axum::routing::get;
use axum::{Json, Router};
use futures::future::join_all;
use serde_json::json;
use tokio::net::TcpListener;

use super::*;

/// Starts a mock provider on loopback. Returns its issuer, and the number of fetches of its keys.
async fn mock() -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let issuer = format!("http://{}", listener.local_addr().unwrap());
    let discovery = json!({"issuer": issuer, "jwks_uri": format!("{issuer}/keys")});
    let fetches = Arc::new(AtomicUsize::new(0));
    let counter = fetches.clone();
    let keys = async move || {
        counter.fetch_add(1, Ordering::Relaxed);
        Json(json!({"keys": []}))
    };
    let router = Router::new()
        .route("/.well-known/openid-configuration", get(Json(discovery)))
        .route("/keys", get(keys));
    tokio::spawn(axum::serve(listener, router).into_future());
    (issuer, fetches)
}

/// Moves the latest fetch into the past, so that a test need not wait.
fn age_latest_fetch(provider: &Provider, age: Duration) {
    provider.cache.lock().latest_fetch.as_mut().unwrap().began_at = Some(Instant::now() - age);
}

#[tokio::test]
async fn concurrent_requests_share_one_fetch_and_later_ones_use_the_cache() {
    let (issuer, fetches) = mock().await;
    let provider = Provider::new(&issuer).unwrap();
    assert!(join_all((0..20).map(|_| provider.published())).await.iter().all(Result::is_ok));
    provider.published().await.unwrap();
    assert_eq!(fetches.load(Ordering::Relaxed), 1);

    age_latest_fetch(&provider, MIN_FETCH_INTERVAL);
    let now = Instant::now();
    join_all((0..20).map(|_| provider.fetched_since(now))).await;
    assert_eq!(fetches.load(Ordering::Relaxed), 2);
}

#[tokio::test]
async fn a_pending_fetch_does_not_delay_a_request_that_can_use_the_cache() {
    let provider = Provider::new(&mock().await.0).unwrap();
    provider.published().await.unwrap();
    assert!(provider.fetched_since(Instant::now()).now_or_never().is_none());
    assert!(provider.published().now_or_never().unwrap().is_ok());
}

#[tokio::test]
async fn a_provider_that_reports_another_issuer_is_not_used() {
    let provider = Provider::new(&format!("{}/", mock().await.0)).unwrap();
    let error = provider.published().await.err().unwrap();
    assert!(error.code == Code::Unavailable && error.message.contains("calls itself"), "{error}");
}

#[test]
fn encryption_keys_and_unknown_keys_are_skipped() {
    let rsa = |id, usage| json!({"kty": "RSA", "kid": id, "use": usage, "n": "AQAB", "e": "AQAB"});
    let keys = vec![json!("junk"), rsa("a", Some("enc")), rsa("b", Some("sig")), rsa("c", None)];
    let ids: Vec<_> = KeySet { keys }.signing_keys().into_iter().filter_map(|key| key.id).collect();
    assert_eq!(ids, ["b", "c"]);
}

#[test]
fn the_secret_goes_in_the_form_only_if_http_basic_is_not_supported() {
    for (methods, expected) in [
        (json!(null), false),
        (json!(["client_secret_post"]), true),
        (json!(["client_secret_post", "client_secret_basic"]), false),
    ] {
        let discovery = json!({
            "issuer": "", "jwks_uri": "https://id.example",
            "token_endpoint_auth_methods_supported": methods,
        });
        assert_eq!(Discovery::deserialize(discovery).unwrap().wants_secret_in_form(), expected);
    }
}
