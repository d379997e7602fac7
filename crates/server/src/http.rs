//! The host's routes, and what they share: a request's id, its body, and the form of a failure.

mod direct;
mod endpoint;
mod events;
mod gate;
mod guard;
mod login;
mod openapi;
mod reply;
mod rest;
mod routes;
mod transport_sessions;

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use futures::StreamExt;
use tracing::Instrument;
use wharfd_host::config::Transport;
use wharfd_host::{Code, Error, Result};

use self::endpoint::Endpoint;
pub(crate) use self::guard::Guard;
pub use self::openapi::openapi;
use crate::Factory;
use crate::auth::Auth;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// A body past the limit is read this far, because a client that is cut off while it sends sees a
/// reset and not the error.
const MOST_DISCARDED: usize = 128 << 20;

pub(crate) fn router(auth: Auth, factory: Factory, guard: Guard) -> Router {
    let (host, auth) = (auth.host.clone(), Arc::new(auth));
    let mut open = login::open(auth.clone());
    let (guard, transport, counted) = (Arc::new(guard), host.config.transport, host.clone());
    let mut router = Router::new().route(
        "/metrics",
        get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], counted.metrics.text())),
    );
    let mut unlayered = Router::new();
    if transport != Transport::Rest {
        let endpoint = Endpoint::new(&host, factory, auth.throttle.clone());
        let steps =
            McpSteps { guard: guard.clone(), auth: auth.clone(), endpoint: endpoint.into() };
        let mcp = any(serve_mcp).with_state(Arc::new(steps));
        unlayered = unlayered.route("/mcp", mcp.clone()).route("/mcp/", mcp);
    }

    if transport != Transport::Mcp {
        router = router.merge(rest::router(host.clone())).merge(login::guarded(auth.clone()));
        open = open.merge(crate::web::dashboard());
    }
    let missing = match transport {
        Transport::All => "No such route. MCP is at /mcp, and /api/openapi.json lists the rest.",
        Transport::Mcp => "No such route. This host has --transport mcp, and serves it at /mcp.",
        Transport::Rest => {
            "No such route. This host has --transport rest: /api/openapi.json lists its routes."
        }
    };
    let ready = async move || host.check_ready().map(|()| "ready\n").map_err(Failure);
    // The router adds the `Allow` header.
    let other_method =
        async |method: Method| wrong_method(&format!("This route does not take {method}."));
    let gated = async |State(auth): State<Arc<Auth>>, request: Request, next: Next| {
        gate::authenticate(&auth, request, |request| next.run(request)).await
    };
    let received = async |State(guard): State<Arc<Guard>>, request: Request, next: Next| {
        receive(&guard, request, |request| next.run(request)).await
    };
    router
        .method_not_allowed_fallback(other_method)
        .route_layer(from_fn_with_state(auth, gated))
        .merge(open.method_not_allowed_fallback(other_method))
        .fallback(async move || failure(&Code::NotFound.because(missing)))
        .layer(from_fn_with_state(guard, received))
        .merge(unlayered)
        // Probes come under whatever name the orchestrator knows, and learn nothing.
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
}

struct McpSteps {
    guard: Arc<Guard>,
    auth: Arc<Auth>,
    endpoint: Arc<Endpoint>,
}

/// Calls what the other routes have as layers, which would be cloned and boxed for each request.
async fn serve_mcp(State(steps): State<Arc<McpSteps>>, request: Request) -> Response {
    let McpSteps { guard, auth, endpoint } = &*steps;
    let handle = |request| endpoint::handle(endpoint, request);
    receive(guard, request, |request| gate::authenticate(auth, request, handle)).await
}

/// Gives the request an id, for the reply and every line that is logged, and checks its names.
async fn receive<F: Future<Output = Response>>(
    guard: &Guard,
    request: Request,
    next: impl FnOnce(Request) -> F,
) -> Response {
    let id = proxys_id(request.headers()).unwrap_or_else(|| fastrand::u64(..).into());
    let span = tracing::info_span!("request", request_id = id.to_str().unwrap_or_default());
    let mut response = match guard.check(request.headers()) {
        Ok(()) => next(request).instrument(span).await,
        Err(error) => failure(&error),
    };
    response.headers_mut().insert(REQUEST_ID, id);
    response
}

fn proxys_id(headers: &HeaderMap) -> Option<HeaderValue> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let id = headers.get(REQUEST_ID)?;
    (id.len() <= 128 && id.as_bytes().iter().all(is_plain)).then(|| id.clone())
}

fn failure(error: &Error) -> Response {
    let status = StatusCode::from_u16(error.code.status()).unwrap_or_default();
    let pause = (error.code == Code::QuotaExceeded).then_some([("retry-after", "1")]);
    (status, pause, Json(error.body())).into_response()
}

fn wrong_method(message: &str) -> Response {
    let (status, mut body) =
        (StatusCode::METHOD_NOT_ALLOWED, Code::InvalidArgument.because(message).body());
    body["error"]["status"] = status.as_u16().into();
    (status, Json(body)).into_response()
}

/// An error that a route can return with `?`.
struct Failure(Error);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        failure(&self.0)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<PathRejection> for Failure {
    fn from(rejection: PathRejection) -> Self {
        Self(Code::InvalidArgument.because(rejection.body_text()))
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        Self(Code::InvalidArgument.because(rejection.body_text()))
    }
}

async fn read_body(body: Body, most: usize) -> Result<Bytes> {
    let (mut chunks, mut bytes, mut total) = (body.into_data_stream(), Vec::new(), 0);
    while total <= MOST_DISCARDED
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(|_| Code::InvalidArgument.because("The request was cut."))?;
        total += chunk.len();
        if total <= most {
            bytes.extend_from_slice(&chunk);
        }
    }
    if total > most {
        return Err(Code::TooLarge.because(format!(
            "A request has at most {most} bytes (limits.request_bytes). Send less at a time."
        )));
    }
    Ok(bytes.into())
}
