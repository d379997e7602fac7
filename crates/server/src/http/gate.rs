//! Letting a request in as a principal, within its quota, for as long as its credential holds.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, COOKIE, WWW_AUTHENTICATE};
use axum::response::Response;
use futures::{FutureExt, StreamExt};
use wharfd_host::{Code, Error, Result};

use super::{failure, login, reply};
use crate::auth::{Auth, Identity, no_token};

pub(super) async fn authenticate<F: Future<Output = Response>>(
    auth: &Arc<Auth>,
    mut request: Request,
    next: impl FnOnce(Request) -> F,
) -> Response {
    let admitted = identify(auth, request.headers())
        .await
        .and_then(|identity| Ok((auth.throttle.admit(&identity.principal, 1)?, identity)));
    let (open, identity) = match admitted {
        Ok(admitted) => admitted,
        Err(error) => return refusal(auth, &error, request.uri().path()),
    };
    request.headers_mut().remove(AUTHORIZATION);
    request.headers_mut().remove(COOKIE);
    request.extensions_mut().insert(identity.principal);
    request.extensions_mut().insert(identity.credential.clone());
    let mut lapse = auth.clone().lapse(identity.credential).boxed();
    let response = tokio::select! {
        biased;
        response = next(request) => response,
        () = &mut lapse => return refusal(auth, &no_token(), ""),
    };
    if !reply::is_stream(&response) {
        return response;
    }
    response.map(|body| {
        Body::from_stream(body.into_data_stream().take_until(lapse.map(|()| drop(open))))
    })
}

async fn identify(auth: &Auth, headers: &HeaderMap) -> Result<Identity> {
    let bearer = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    if let Some((_, token)) = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        return auth.by_token(token.trim()).await;
    }
    let key = headers.get(login::KEY).and_then(|key| key.to_str().ok()).ok_or_else(no_token)?;
    let cookie = login::cookie(headers, &login::cookie_name(headers));
    auth.by_cookie(cookie.unwrap_or_default(), key).await
}

/// The challenge tells an MCP client where to learn of the provider.
fn refusal(auth: &Auth, error: &Error, path: &str) -> Response {
    let mut response = failure(error);
    if error.code == Code::Unauthorized {
        let resource = if path.starts_with("/mcp") { "/mcp" } else { "" };
        let challenge = auth.oidc.as_ref().map_or("Bearer".into(), |oidc| {
            format!("Bearer resource_metadata=\"{}{}{resource}\"", oidc.base, login::METADATA)
        });
        response
            .headers_mut()
            .extend(challenge.parse().ok().map(|value| (WWW_AUTHENTICATE, value)));
    }
    response
}
