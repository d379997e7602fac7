//! The authentication middleware.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, COOKIE, WWW_AUTHENTICATE};
use axum::response::Response;
use futures::{FutureExt, StreamExt};
use wharfd_protocol::{Code, Error};

use super::authenticator::{Authenticator, Identity, invalid_token};
use super::oidc::METADATA_PATH;
use crate::http::{error_response, event_stream};

/// Passes the request to `next` if its credential is valid and its principal is within the request
/// quotas. `next` finds the `Principal` and the `Arc<Credential>` in the request's extensions.
///
/// If the credential expires or is revoked meanwhile, a waiting request gets a 401 and a stream ends.
pub(crate) async fn authenticate<F: Future<Output = Response>>(
    authenticator: &Arc<Authenticator>,
    mut request: Request,
    next: impl FnOnce(Request) -> F,
) -> Response {
    let accepted = authenticator.identify(request.headers()).await.and_then(|identity| {
        Ok((authenticator.throttle.acquire(&identity.principal, 1)?, identity))
    });
    let (permit, Identity { principal, credential }) = match accepted {
        Ok(accepted) => accepted,
        Err(error) => return refusal(authenticator, &error, request.uri().path()),
    };
    // Remove the secrets, so that no later code can log them.
    request.headers_mut().remove(AUTHORIZATION);
    request.headers_mut().remove(COOKIE);
    request.extensions_mut().insert(principal);
    request.extensions_mut().insert(credential.clone());

    let mut invalidated = authenticator.clone().wait_until_invalid(credential).boxed();
    let response = tokio::select! {
        biased;
        response = next(request) => response,
        () = &mut invalidated => return refusal(authenticator, &invalid_token(), ""),
    };
    if !event_stream::is_stream(&response) {
        return response;
    }
    // The stream owns the permit, so it counts as an open request until it ends.
    let end = invalidated.map(|()| drop(permit));
    response.map(|body| Body::from_stream(body.into_data_stream().take_until(end)))
}

fn refusal(authenticator: &Authenticator, error: &Error, path: &str) -> Response {
    let mut response = error_response(error);
    let public_url = authenticator.oidc.as_ref().map(|oidc| oidc.public_url());
    if error.code == Code::Unauthorized
        && let Ok(challenge) = challenge(public_url, path).parse()
    {
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    response
}

/// The `WWW-Authenticate` header. On a host with OIDC it links to the metadata from which an MCP client
/// learns the provider.
fn challenge(oidc_public_url: Option<&str>, path: &str) -> String {
    let Some(url) = oidc_public_url else { return "Bearer".into() };
    let resource = if path.starts_with("/mcp") { "/mcp" } else { "" };
    format!("Bearer resource_metadata=\"{url}{METADATA_PATH}{resource}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_challenge_links_to_the_metadata_of_the_requested_resource() {
        assert_eq!(challenge(None, "/mcp"), "Bearer");
        for (path, resource) in [("/mcp", "/mcp"), ("/mcp/", "/mcp"), ("/api/sessions", "")] {
            let url = format!("https://a.example/.well-known/oauth-protected-resource{resource}");
            let expected = format!("Bearer resource_metadata=\"{url}\"");
            assert_eq!(challenge(Some("https://a.example"), path), expected);
        }
    }
}
