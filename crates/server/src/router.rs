//! Every route of the server, and the checks that a request passes on the way to it.
//!
//! | Routes | Request id and origin check | Authentication |
//! |---|---|---|
//! | `/mcp`, `/api/*`, `/metrics`, `/auth/link`, `/auth/logout` | yes | yes |
//! | The dashboard's files, the other sign-in routes, OAuth metadata | yes | no |
//! | `/healthz`, `/readyz` | no | no |

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::Method;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{any, get};
use tracing::Instrument;
use wharfd_config::Transport;
use wharfd_host::Host;
use wharfd_protocol::Code;

use crate::auth::{self, Authenticator, authenticate};
use crate::http::{HttpError, OriginCheck, RequestId, error_response, method_not_allowed};
use crate::mcp::{Endpoint, Factory};
use crate::{rest, web};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) fn router(
    host: &Arc<Host>,
    origin_check: OriginCheck,
    authenticator: Authenticator,
    factory: Factory,
) -> Router {
    let (origin_check, authenticator) = (Arc::new(origin_check), Arc::new(authenticator));
    let transport = host.config.transport;

    let mut protected = metrics(host.clone());
    let mut public = auth::public_routes(authenticator.clone());
    if transport != Transport::Mcp {
        protected = protected
            .merge(rest::router(host.clone()))
            .merge(auth::protected_routes(authenticator.clone()));
        public = public.merge(web::dashboard());
    }
    let mut router = protected
        .method_not_allowed_fallback(wrong_method)
        .route_layer(from_fn_with_state(authenticator.clone(), auth_layer))
        .merge(public.method_not_allowed_fallback(wrong_method))
        .fallback(async move || no_such_route(transport))
        .layer(from_fn_with_state(origin_check.clone(), origin_layer));

    // The layers above apply only to the routes that were added before them.
    if transport != Transport::Rest {
        let endpoint = Endpoint::new(&host.config, factory, authenticator.throttle());
        let state = McpRoute { origin_check, authenticator, endpoint };
        let mcp = any(serve_mcp).with_state(Arc::new(state));
        router = router.route("/mcp", mcp.clone()).route("/mcp/", mcp);
    }
    router.merge(probes(host.clone()))
}

struct McpRoute {
    origin_check: Arc<OriginCheck>,
    authenticator: Arc<Authenticator>,
    endpoint: Endpoint,
}

/// Makes the same checks as the two layers, but as plain calls. axum clones and boxes a layer for
/// each request, which would slow the quick path.
async fn serve_mcp(State(route): State<Arc<McpRoute>>, request: Request) -> Response {
    let McpRoute { origin_check, authenticator, endpoint } = &*route;
    let handle = |request| endpoint.handle(request);
    receive(origin_check, request, |request| authenticate(authenticator, request, handle)).await
}

async fn origin_layer(check: State<Arc<OriginCheck>>, request: Request, next: Next) -> Response {
    receive(&check, request, |request| next.run(request)).await
}

async fn auth_layer(auth: State<Arc<Authenticator>>, request: Request, next: Next) -> Response {
    authenticate(&auth, request, |request| next.run(request)).await
}

/// Gives the request an id, and passes it to `next` if its `Host` and `Origin` are allowed.
async fn receive<F: Future<Output = Response>>(
    origin_check: &OriginCheck,
    request: Request,
    next: impl FnOnce(Request) -> F,
) -> Response {
    let id = RequestId::of(request.headers());
    let mut response = match origin_check.check(request.headers()) {
        Ok(()) => next(request).instrument(id.span()).await,
        Err(error) => error_response(&error),
    };
    id.add_to(&mut response);
    response
}

fn metrics(host: Arc<Host>) -> Router {
    let metrics = async move || ([(CONTENT_TYPE, OPEN_METRICS)], host.metrics.text());
    Router::new().route("/metrics", get(metrics))
}

/// Probes skip the origin check, because an orchestrator may use any name for the host. They reveal
/// nothing about its sessions.
fn probes(host: Arc<Host>) -> Router {
    let ready =
        async move || host.health.check_ready().map(|()| "ready\n").map_err(HttpError::from);
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready))
}

/// axum adds the `Allow` header.
async fn wrong_method(method: Method) -> Response {
    method_not_allowed(format!("This route does not take {method}."))
}

fn no_such_route(transport: Transport) -> Response {
    let hint = match transport {
        Transport::All => "MCP is at /mcp, and /api/openapi.json lists the other routes.",
        Transport::Mcp => "This host has --transport mcp, and serves it at /mcp.",
        Transport::Rest => "This host has --transport rest: /api/openapi.json lists its routes.",
    };
    error_response(&Code::NotFound.because(format!("No such route. {hint}")))
}
