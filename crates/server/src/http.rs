//! The host's routes.

mod endpoint;
mod guard;
mod reply;
mod transport_sessions;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use wharfd_host::{Code, Error, Host};

use self::endpoint::Endpoint;
pub(crate) use self::endpoint::JsonOnly;
pub(crate) use self::guard::Guard;
use crate::Factory;

pub(crate) fn router(host: Arc<Host>, factory: Factory, guard: Guard) -> Router {
    let (guard, endpoint) = (Arc::new(guard), Arc::new(Endpoint::new(&host.config, factory)));
    let ready = async move || match host.is_stopping() {
        true => failure(&Code::Unavailable.because("The host is shutting down.")),
        false => "ready\n".into_response(),
    };
    Router::new()
        .route("/mcp", any(endpoint::handle))
        .route("/mcp/", any(endpoint::handle))
        .route_layer(from_fn_with_state(guard.clone(), guard::authenticate))
        .fallback(async || failure(&Code::NotFound.because("No such route. MCP is at /mcp.")))
        .layer(from_fn_with_state(guard, guard::check_names))
        // Probes come under whatever name the orchestrator knows, and learn nothing.
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .with_state(endpoint)
}

fn failure(error: &Error) -> Response {
    let status = StatusCode::from_u16(error.code.status()).unwrap_or_default();
    (status, Json(error.body())).into_response()
}
