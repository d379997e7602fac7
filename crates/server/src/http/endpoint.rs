//! `/mcp`: rmcp's service, behind what lets real clients in that it would turn away.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::header::ACCEPT;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::value::RawValue;
use tracing::Span;
use wharfd_host::config::McpMode;
use wharfd_host::{Code, Host, Principal};

use super::direct::QuickCall;
use super::transport_sessions::TransportSessions;
use super::{error_response, event_stream, read_body, reply};
use crate::Factory;
use crate::auth::Throttle;
use crate::mcp::{Handler, JsonOnly, Local, Mode};

pub(super) const TRANSPORT_SESSION: &str = "mcp-session-id";
const LARGEST_BATCH: usize = 100;

pub(super) struct Endpoint {
    service: StreamableHttpService<Handler<Local>, TransportSessions>,
    /// Only in stateful mode.
    transport_sessions: Option<Arc<TransportSessions>>,
    backend: Arc<Local>,
    throttle: Arc<Throttle>,
    request_bytes: usize,
    heartbeat: Duration,
}

impl Endpoint {
    pub fn new(host: &Arc<Host>, factory: Factory, throttle: Arc<Throttle>) -> Self {
        let config = &host.config;
        let (limits, stateful) = (&config.limits, config.mcp_mode == McpMode::Stateful);
        let heartbeat = limits.heartbeat();
        let settings = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_legacy_session_mode(stateful)
            .with_json_response(true)
            .with_sse_keep_alive(Some(heartbeat))
            .with_max_request_body_bytes(limits.request_bytes);
        let mode = if stateful { Mode::Stateful } else { Mode::Stateless };
        let sessions = Arc::new(TransportSessions::new(limits));
        let backend = factory.backend();
        let handler = move || Ok(factory.handler(mode.clone()));
        Self {
            service: StreamableHttpService::new(handler, sessions.clone(), settings),
            transport_sessions: stateful.then_some(sessions),
            backend,
            throttle,
            request_bytes: limits.request_bytes,
            heartbeat,
        }
    }

    async fn serve_by_rmcp(
        self: Arc<Self>,
        mut parts: Parts,
        body: Bytes,
        reads_streams: bool,
    ) -> Response {
        let both = HeaderValue::from_static("application/json, text/event-stream");
        parts.headers.insert(ACCEPT, both);
        // rmcp runs its handler in another task.
        parts.extensions.insert(Span::current());
        if parts.method == Method::DELETE {
            let mut response = self.forward(parts, body).await;
            // The Python SDK takes rmcp's 202 for a failure.
            if response.status() == StatusCode::ACCEPTED {
                *response.status_mut() = StatusCode::NO_CONTENT;
            }
            response
        } else if parts.method != Method::POST {
            self.forward(parts, body).await
        } else if let Ok(batch) = serde_json::from_slice(&body) {
            parts.extensions.insert(JsonOnly);
            self.forward_batch(parts, batch).await
        } else if reads_streams {
            let heartbeat = self.heartbeat;
            event_stream::with_heartbeat(Box::pin(self.forward(parts, body)), heartbeat).await
        } else {
            parts.extensions.insert(JsonOnly);
            reply::as_json(self.forward(parts, body).await).await
        }
    }

    async fn forward(self: Arc<Self>, parts: Parts, body: Bytes) -> Response {
        let principal = parts.extensions.get::<Principal>().cloned();
        let response = self.service.handle(Request::from_parts(parts, Body::from(body))).await;
        let made = response.headers().get(TRANSPORT_SESSION).and_then(|id| id.to_str().ok());
        if let (Some(sessions), Some(id), Some(principal)) =
            (&self.transport_sessions, made, principal)
        {
            sessions.bind(id, principal);
        }
        response.map(Body::new)
    }

    /// Revision 2025-03-26 has batches. Each message is served as if it had come alone.
    async fn forward_batch(self: Arc<Self>, parts: Parts, batch: Vec<&RawValue>) -> Response {
        if !(1..=LARGEST_BATCH).contains(&batch.len()) {
            let message = format!("A batch has 1 to {LARGEST_BATCH} messages.");
            return error_response(&Code::InvalidArgument.because(message));
        }
        let _open = match parts
            .extensions
            .get()
            .map(|principal| self.throttle.acquire(principal, batch.len() - 1))
        {
            Some(Err(error)) => return error_response(&error),
            admitted => admitted,
        };
        let mut answers = Vec::new();
        for message in batch {
            let (endpoint, parts) = (self.clone(), parts.clone());
            let body = Bytes::copy_from_slice(message.get().as_bytes());
            answers.push(async move { reply::answer(endpoint.forward(parts, body).await).await });
        }
        match futures::future::try_join_all(answers).await {
            Ok(answers) if answers.iter().all(Option::is_none) => {
                StatusCode::ACCEPTED.into_response()
            }
            Ok(answers) => Json(answers.into_iter().flatten().collect::<Vec<_>>()).into_response(),
            Err(refusal) => *refusal,
        }
    }
}

pub(super) async fn handle(endpoint: &Arc<Endpoint>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let principal = parts.extensions.get::<Principal>().expect("the gate has let it in").clone();
    if let Some(sessions) = &endpoint.transport_sessions
        && let Some(id) = parts.headers.get(TRANSPORT_SESSION)
        && !sessions.admits(id.to_str().unwrap_or_default(), &principal)
    {
        return error_response(
            &Code::NotFound.because("The transport session is gone. Initialize again."),
        );
    }
    let body = match read_body(body, endpoint.request_bytes).await {
        Ok(body) => body,
        Err(error) => return error_response(&error),
    };
    let reads_streams = event_stream::is_accepted(&parts.headers);
    match QuickCall::parse(&parts, &body, endpoint.transport_sessions.is_some()) {
        Some(call) => call.serve(endpoint.backend.clone(), principal, reads_streams).await,
        None => Box::pin(endpoint.clone().serve_by_rmcp(parts, body, reads_streams)).await,
    }
}
