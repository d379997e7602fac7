//! `/api`: each route is a tool, with the tool's own arguments, result and status.

use std::sync::Arc;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request, State};
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::Value;
use wharfd_host::{Access, Code, Host, Object, Output, Principal, Result, Table};

use super::routes::success;
use super::{Failure, events, openapi, read_body, wrong_method};

pub(super) fn router(host: Arc<Host>) -> Router {
    let document = Json(Arc::new(openapi(&host.table)));
    Router::new()
        .route("/api/openapi.json", get(async move || document))
        .route("/api/sessions", any(call))
        .route("/api/sessions/{id}", any(call))
        .route("/api/sessions/{id}/events", get(events::stream))
        .route("/api/sessions/{id}/{action}", any(call))
        .route("/api/sessions/{id}/tools/{tool}", any(call))
        .route("/api/tools/{tool}", any(call))
        .with_state(host)
}

#[derive(Deserialize)]
struct Named {
    id: Option<String>,
    action: Option<String>,
    tool: Option<String>,
}

impl Named {
    /// Only a tool that reads answers to GET, which browsers and proxies send freely.
    fn tool(&self, method: &Method, table: &Table) -> Option<String> {
        let named = self.tool.clone().or(self.action.as_ref().map(|it| format!("session_{it}")));
        let name = match (named, &self.id, method) {
            (Some(name), _, &Method::GET | &Method::POST) => name,
            (None, None, &Method::GET) => "session_list".into(),
            (None, None, &Method::POST) => "session_new".into(),
            (None, Some(_), &Method::GET) => "session_status".into(),
            (None, Some(_), &Method::DELETE) => "session_close".into(),
            _ => return None,
        };
        let changes = table.get(&name).is_some_and(|tool| tool.access != Access::Read);
        (method != Method::GET || !changes).then_some(name)
    }
}

async fn call(
    State(host): State<Arc<Host>>,
    Extension(principal): Extension<Principal>,
    named: std::result::Result<Path<Named>, PathRejection>,
    query: std::result::Result<Query<Vec<(String, String)>>, QueryRejection>,
    request: Request,
) -> std::result::Result<Response, Failure> {
    let (Path(named), Query(query)) = (named?, query?);
    let Some(tool) = named.tool(request.method(), &host.table) else {
        let allowed = [Method::GET, Method::POST, Method::DELETE]
            .into_iter()
            .filter(|it| named.tool(it, &host.table).is_some());
        let allowed = allowed.map(|it| it.to_string()).collect::<Vec<_>>().join(", ");
        let refusal = wrong_method(&format!("This route takes {allowed}."));
        return Ok(([("allow", allowed)], refusal).into_response());
    };
    let mut arguments: Object =
        query.into_iter().map(|(name, value)| (name, value.into())).collect();
    arguments
        .extend(object(&read_body(request.into_body(), host.config.limits.request_bytes).await?)?);
    arguments.extend(named.id.map(|id| ("session_id".into(), id.into())));
    let Output { mut structured, image, .. } =
        host.call(&principal, &tool, arguments, None).await?;
    if let Some(image) = image {
        structured["base64"] = image.base64.into();
    }
    Ok((success(&tool), Json(structured)).into_response())
}

/// Whatever its `Content-Type`, since `curl -d` names a form.
fn object(body: &[u8]) -> Result<Object> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    let refuse =
        |why: &str| Code::InvalidArgument.because(format!("The body is not a JSON object: {why}."));
    match serde_json::from_slice(body) {
        _ if body.is_empty() => Ok(Object::new()),
        Ok(Value::Object(arguments)) => Ok(arguments),
        Ok(_) => Err(refuse("it must hold the arguments by name")),
        Err(error) => Err(refuse(&error.to_string())),
    }
}
