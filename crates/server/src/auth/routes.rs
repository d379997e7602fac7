//! The routes that sign a browser in and out, and those that publish the OAuth metadata.
//!
//! A browser signs in with a link from `wharf open`, or through the OIDC provider. Either way it
//! arrives at the dashboard with a one-time code in the URL's fragment, which the page then exchanges
//! for a cookie and a key at `/auth/redeem`.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, RawQuery, State};
use axum::http::HeaderMap;
use axum::http::header::HOST;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use jiff::SignedDuration;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};
use wharfd_protocol::{Code, Error, Result};
use wharfd_store::{Credential, CredentialKind, random_secret};

use super::authenticator::Authenticator;
use super::headers::cookie_name;
use super::oidc::{METADATA_PATH, Oidc, sign_in_refused};
use super::stored::{BrowserSecret, COOKIE_LIFETIME};
use crate::http::{HttpError, cookies, log_detail};

/// How long a person has to sign in at the provider.
const ATTEMPT_LIFETIME: SignedDuration = SignedDuration::from_mins(15);

type Auth = State<Arc<Authenticator>>;
type HttpResult<T> = std::result::Result<T, HttpError>;

/// The routes that need no credential.
pub(crate) fn public_routes(authenticator: Arc<Authenticator>) -> Router {
    let metadata = |resource| {
        get(async move |auth: Auth| HttpResult::Ok(Json(oidc(&auth)?.metadata(resource))))
    };
    Router::new()
        .route(METADATA_PATH, metadata(""))
        .route(&format!("{METADATA_PATH}/mcp"), metadata("/mcp"))
        .route("/auth/ways", get(sign_in_methods))
        .route("/auth/login", get(begin_oidc_sign_in))
        .route("/auth/callback", get(finish_oidc_sign_in))
        .route("/auth/redeem", post(redeem_link))
        .with_state(authenticator)
}

/// The routes that must be behind the authentication middleware.
pub(crate) fn protected_routes(authenticator: Arc<Authenticator>) -> Router {
    Router::new()
        .route("/auth/link", post(create_link))
        .route("/auth/logout", post(sign_out))
        .with_state(authenticator)
}

async fn sign_in_methods(auth: Auth) -> Json<Value> {
    Json(json!({"oidc": auth.oidc.as_ref().is_some_and(Oidc::offers_sign_in)}))
}

async fn create_link(
    auth: Auth,
    credential: Extension<Arc<Credential>>,
) -> HttpResult<Json<Value>> {
    Ok(Json(json!({"code": auth.stored.create_link(&credential).await?})))
}

async fn redeem_link(auth: Auth, headers: HeaderMap, code: String) -> HttpResult<Response> {
    let BrowserSecret { cookie, key } = auth.stored.redeem_link(code.trim()).await?;
    let is_https = is_https(auth.public_url(), &headers);
    let cookie = cookies::set(&cookie_name(&headers), &cookie, COOKIE_LIFETIME, is_https);
    Ok((cookie, Json(json!({"key": key}))).into_response())
}

async fn sign_out(
    auth: Auth,
    credential: Extension<Arc<Credential>>,
    headers: HeaderMap,
) -> HttpResult<Response> {
    if credential.kind == CredentialKind::Cookie {
        auth.stored.remove(&credential).await?;
    }
    let removal = cookies::remove(&cookie_name(&headers), is_https(auth.public_url(), &headers));
    Ok((removal, Json(json!({}))).into_response())
}

/// Sends the browser to the provider. The PKCE verifier goes in a cookie that is named after the
/// attempt, so the host stores nothing, and attempts in several tabs do not overwrite each other.
async fn begin_oidc_sign_in(auth: Auth, RawQuery(query): RawQuery, headers: HeaderMap) -> Response {
    // The provider sends the browser back to the public URL, so the cookie must be set there. The
    // query marks the redirect, which would otherwise loop behind a proxy that rewrites `Host`.
    if let (Some(oidc), Some(public_url), None) = (&auth.oidc, auth.public_url(), query)
        && headers.get(HOST).is_none_or(|host| host != public_url.authority())
    {
        return Redirect::to(&format!("{}/auth/login?public", oidc.public_url())).into_response();
    }
    let (state, verifier) = (random_secret(), random_secret());
    match async { oidc(&auth)?.sign_in_url(&state, &verifier).await }.await {
        Ok(url) => {
            let is_https = is_https(auth.public_url(), &headers);
            let cookie =
                cookies::set(&attempt_cookie(&state), &verifier, ATTEMPT_LIFETIME, is_https);
            (cookie, Redirect::to(url.as_str())).into_response()
        }
        Err(error) => to_dashboard(Err(error)).into_response(),
    }
}

async fn finish_oidc_sign_in(
    auth: Auth,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    let [state, code, error, description] = ["state", "code", "error", "error_description"]
        .map(|name| query.get(name).map_or("", String::as_str));
    let name = attempt_cookie(state);
    // A `state` that is the port number would name a signed-in browser's cookie, and remove it.
    let Some(verifier) = cookies::find(&headers, &name).filter(|_| name != cookie_name(&headers))
    else {
        let message = "This sign-in began in another browser, or too long ago. Try again.";
        return to_dashboard(Err(Code::Unauthorized.because(message))).into_response();
    };
    let link = async {
        if !error.is_empty() {
            return Err(sign_in_refused(error, description));
        }
        let credential = oidc(&auth)?.finish_sign_in(code, state, verifier).await?;
        auth.stored.create_link(&credential).await
    };
    let removal = cookies::remove(&name, is_https(auth.public_url(), &headers));
    (removal, to_dashboard(link.await)).into_response()
}

fn oidc(authenticator: &Authenticator) -> Result<&Oidc> {
    authenticator.oidc.as_ref().ok_or_else(|| {
        Code::NotFound.because("This host has no [oidc] table, so it accepts only its own tokens.")
    })
}

fn attempt_cookie(state: &str) -> String {
    format!("wharf_{state}")
}

/// Passes a link's code or an error to the dashboard in the fragment, which browsers send to no server.
fn to_dashboard(link: Result<String>) -> Redirect {
    let (name, value) = match link.inspect_err(log_detail) {
        Ok(code) => ("code", code),
        Err(Error { message, .. }) => ("error", message),
    };
    let value: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    Redirect::to(&format!("/#{name}={value}"))
}

/// Whether the browser uses HTTPS. A proxy ends the TLS connection, so only the headers can tell.
fn is_https(public_url: Option<&Url>, headers: &HeaderMap) -> bool {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    header("origin").starts_with("https:")
        || public_url
            .is_some_and(|url| url.scheme() == "https" && url.authority() == header("host"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::http::testing::headers;

    #[test]
    fn https_is_known_from_the_origin_or_the_public_url() {
        for (public_url, header, expected) in [
            (None, ("origin", "https://a.example"), true),
            (None, ("origin", "http://a.example"), false),
            (Some("https://a.example"), ("host", "a.example"), true),
            (Some("https://a.example"), ("host", "localhost:7000"), false),
            (Some("http://a.example"), ("host", "a.example"), false),
        ] {
            let url = public_url.map(|url| Url::parse(url).unwrap());
            assert_eq!(is_https(url.as_ref(), &headers(&[header])), expected, "{url:?} {header:?}");
        }
    }

    #[test]
    fn the_dashboard_gets_a_code_or_an_escaped_message_with_no_detail() {
        assert_eq!(to_dashboard(Ok("a-b_c".into())).location(), "/#code=a-b_c");
        let error = Code::Unavailable.because("No &code=1\n").with_detail("the cause");
        assert_eq!(to_dashboard(Err(error)).location(), "/#error=No+%26code%3D1%0A");
    }
}
