//! The REST interface at `/api`. Each route calls one tool, and has that tool's arguments and result.
//!
//! `routes` maps a method and a path to a tool, and `arguments` collects the tool's arguments.
//! `client` calls the host. `events` streams a session's log, and `openapi` describes all of it.
//! `window` is the dashboard's own stream.

mod arguments;
mod client;
mod events;
mod openapi;
mod routes;
mod window;

use std::sync::Arc;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request, State};
use axum::http::header::ALLOW;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Extension, Json, Router};
use serde::Serialize;
use serde_json::Value;
use wharfd_client::Client;
use wharfd_host::{Host, Principal};
use wharfd_protocol::Output;

use self::client::HostClient;
pub use self::openapi::openapi;
use self::routes::PathParameters;
use crate::http::{HttpError, method_not_allowed, read_body};

pub(crate) fn router(host: Arc<Host>) -> Router {
    let document = Json(Arc::new(openapi(&host.table)));
    Router::new()
        .route("/api/openapi.json", get(async move || document))
        .route("/api/window", get(window::stream))
        .route("/api/sessions", any(call_tool))
        .route("/api/sessions/{id}", any(call_tool))
        .route("/api/sessions/{id}/events", get(events::stream))
        .route("/api/sessions/{id}/{action}", any(call_tool))
        .route("/api/sessions/{id}/tools/{tool}", any(call_tool))
        .route("/api/tools/{tool}", any(call_tool))
        .with_state(host)
}

/// A result that includes an image.
#[derive(Serialize)]
struct WithImage {
    #[serde(flatten)]
    result: Value,
    base64: String,
}

async fn call_tool(
    State(host): State<Arc<Host>>,
    Extension(principal): Extension<Principal>,
    path: Result<Path<PathParameters>, PathRejection>,
    query: Result<Query<Vec<(String, String)>>, QueryRejection>,
    request: Request,
) -> Result<Response, HttpError> {
    let (Path(path), Query(query)) = (path?, query?);
    let Some(tool) = path.tool(request.method(), &host.table) else {
        let allowed = path.allowed_methods(&host.table);
        let refusal = method_not_allowed(format!("This route takes {allowed}."));
        return Ok(([(ALLOW, allowed)], refusal).into_response());
    };
    let body = read_body(request.into_body(), host.config.limits.request_bytes).await?;
    let arguments = arguments::collect(query, &body, path.session)?;
    let Output { structured: result, image, .. } =
        HostClient { host, principal }.call_tool(&tool, arguments).await?;
    let status = routes::success_status(&tool);
    Ok(match image {
        Some(image) => (status, Json(WithImage { result, base64: image.base64 })).into_response(),
        None => (status, Json(result)).into_response(),
    })
}
