//! Signing a browser in, by a one-time link or through the OIDC provider, and OAuth's metadata.
//!
//! Both ways end at the dashboard with a code in the fragment, which the page trades for a cookie.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, RawQuery, State};
use axum::http::HeaderMap;
use axum::http::header::{COOKIE, HOST, SET_COOKIE};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde_json::{Value, json};
use wharfd_host::Code;
use wharfd_store::{Credential, CredentialKind, random_secret};

use super::Failure;
use crate::auth::{Auth, COOKIE_TIME, Oidc};

/// The header in which the dashboard sends its half of the secret.
pub(super) const KEY: &str = "x-wharf-key";
pub(super) const METADATA: &str = "/.well-known/oauth-protected-resource";
const ATTEMPT_SECONDS: i64 = 900;

type Shared = State<Arc<Auth>>;

/// The routes that need no credential.
pub(super) fn open(auth: Arc<Auth>) -> Router {
    let metadata = |path| {
        get(async move |State(auth): Shared| Ok::<_, Failure>(Json(oidc(&auth)?.metadata(path))))
    };
    let ways = async |State(auth): Shared| {
        Json(json!({"oidc": auth.oidc.as_ref().is_some_and(Oidc::signs_in)}))
    };
    Router::new()
        .route(METADATA, metadata(""))
        .route(&format!("{METADATA}/mcp"), metadata("/mcp"))
        .route("/auth/ways", get(ways))
        .route("/auth/login", get(login))
        .route("/auth/callback", get(callback))
        .route("/auth/redeem", post(redeem))
        .with_state(auth)
}

pub(super) fn guarded(auth: Arc<Auth>) -> Router {
    Router::new()
        .route("/auth/link", post(link))
        .route("/auth/logout", post(logout))
        .with_state(auth)
}

fn oidc(auth: &Auth) -> wharfd_host::Result<&Oidc> {
    auth.oidc.as_ref().ok_or_else(|| {
        Code::NotFound.because("This host has no [oidc] table. It takes its own tokens.")
    })
}

async fn link(
    State(auth): Shared,
    Extension(credential): Extension<Arc<Credential>>,
) -> Result<Json<Value>, Failure> {
    Ok(Json(json!({"code": auth.make_link(&credential).await?})))
}

async fn redeem(
    State(auth): Shared,
    headers: HeaderMap,
    code: String,
) -> Result<Response, Failure> {
    let (cookie, key) = auth.redeem(code.trim()).await?;
    let cookie =
        set_cookie(&auth, &headers, &cookie_name(&headers), &cookie, COOKIE_TIME.as_secs());
    Ok((cookie, Json(json!({"key": key}))).into_response())
}

async fn logout(
    State(auth): Shared,
    Extension(credential): Extension<Arc<Credential>>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    if credential.kind == CredentialKind::Cookie {
        auth.remove(&credential).await?;
    }
    Ok((set_cookie(&auth, &headers, &cookie_name(&headers), "", 0), Json(json!({})))
        .into_response())
}

/// Each attempt has a cookie of its own, so tabs do not undo each other and the host keeps nothing.
async fn login(State(auth): Shared, RawQuery(query): RawQuery, headers: HeaderMap) -> Response {
    // The provider returns to the public URL, so the cookie must be set there. The query ends a loop
    // behind a proxy that rewrites `Host`.
    if let (Some(oidc), Some(public), None) = (&auth.oidc, &auth.host.config.public_url, query)
        && headers.get(HOST).is_none_or(|name| name != public.authority())
    {
        return Redirect::to(&format!("{}/auth/login?public", oidc.base)).into_response();
    }
    let (state, verifier) = (random_secret(), random_secret());
    match async { oidc(&auth)?.sign_in_url(&state, &verifier).await }.await {
        Ok(url) => (
            set_cookie(&auth, &headers, &format!("wharf_{state}"), &verifier, ATTEMPT_SECONDS),
            Redirect::to(url.as_str()),
        )
            .into_response(),
        Err(error) => to_dashboard("error", &error.message).into_response(),
    }
}

async fn callback(
    State(auth): Shared,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    let field = |name: &str| query.get(name).map_or("", String::as_str);
    let name = format!("wharf_{}", field("state"));
    let Some(verifier) = cookie(&headers, &name).filter(|_| name != cookie_name(&headers)) else {
        return to_dashboard(
            "error",
            "This sign-in began in another browser, or too long ago. Try again.",
        )
        .into_response();
    };
    let signed_in = async {
        if !field("error").is_empty() {
            return Err(Oidc::sign_in_refused(field("error"), field("error_description")));
        }
        auth.make_link(&oidc(&auth)?.finish_sign_in(field("code"), field("state"), verifier).await?)
            .await
    };
    let onward = signed_in.await.map_or_else(
        |error| to_dashboard("error", &error.message),
        |code| to_dashboard("code", &code),
    );
    (set_cookie(&auth, &headers, &name, "", 0), onward).into_response()
}

fn to_dashboard(name: &str, value: &str) -> Redirect {
    Redirect::to(&format!(
        "/#{}",
        url::form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish()
    ))
}

/// Hosts on two ports of one machine share a browser's cookies.
pub(super) fn cookie_name(headers: &HeaderMap) -> String {
    let port = || headers.get(HOST)?.to_str().ok()?.rsplit_once(':')?.1.parse::<u16>().ok();
    format!("wharf_{}", port().unwrap_or_default())
}

pub(super) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let pairs = headers
        .get_all(COOKIE)
        .iter()
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .find(|(key, _)| *key == name)
        .map(|(_, value)| value)
}

/// `Lax`, because the provider's redirect comes from another site.
fn set_cookie(
    auth: &Auth,
    headers: &HeaderMap,
    name: &str,
    value: &str,
    seconds: i64,
) -> [(axum::http::HeaderName, String); 1] {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let public =
        auth.host.config.public_url.as_ref().filter(|url| url.authority() == header("host"));
    let is_secure =
        header("origin").starts_with("https:") || public.is_some_and(|url| url.scheme() == "https");
    [(
        SET_COOKIE,
        format!(
            "{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{}",
            if is_secure { "; Secure" } else { "" }
        ),
    )]
}
