//! Serves a request with rmcp's HTTP service, and adapts what real clients send that rmcp would refuse:
//! an `Accept` header without both media types, and a batch.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::future::try_join_all;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;
use sse_stream::SseStream;
use tracing::Span;
use wharfd_config::{Config, McpMode};
use wharfd_host::Principal;
use wharfd_protocol::Code;

use super::factory::Factory;
use super::handler::{Handler, JsonOnly, Mode};
use super::local::LocalBackend;
use super::transport_sessions::{TRANSPORT_SESSION, TransportSessions};
use crate::auth::Throttle;
use crate::http::{error_response, event_stream};

const MAX_BATCH_MESSAGES: usize = 100;

pub(super) struct RmcpService {
    service: StreamableHttpService<Handler<LocalBackend>, TransportSessions>,
    /// `None` in stateless mode.
    transport_sessions: Option<Arc<TransportSessions>>,
    throttle: Arc<Throttle>,
    heartbeat: Duration,
}

impl RmcpService {
    pub fn new(config: &Config, factory: Factory, throttle: Arc<Throttle>) -> Self {
        let (limits, is_stateful) = (&config.limits, config.mcp_mode == McpMode::Stateful);
        let settings = StreamableHttpServerConfig::default()
            // The router's origin check does this for every route.
            .disable_allowed_hosts()
            .with_legacy_session_mode(is_stateful)
            .with_json_response(true)
            .with_sse_keep_alive(Some(limits.heartbeat()))
            .with_max_request_body_bytes(limits.request_bytes);
        let mode = if is_stateful { Mode::Stateful } else { Mode::Stateless };
        let make_handler = move || Ok(factory.handler(mode.clone()));
        let sessions = Arc::new(TransportSessions::new(limits));
        Self {
            service: StreamableHttpService::new(make_handler, sessions.clone(), settings),
            transport_sessions: is_stateful.then_some(sessions),
            throttle,
            heartbeat: limits.heartbeat(),
        }
    }

    /// False if the request names a transport session that is gone or is another principal's.
    pub fn may_use_transport_session(&self, request: &HeaderMap, principal: &Principal) -> bool {
        let Some(sessions) = &self.transport_sessions else { return true };
        let id = request.get(TRANSPORT_SESSION);
        id.is_none_or(|id| sessions.record_use(id.to_str().unwrap_or_default(), principal.name()))
    }

    pub async fn serve(
        self: Arc<Self>,
        mut parts: Parts,
        body: Bytes,
        reads_streams: bool,
    ) -> Response {
        parts
            .headers
            .insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        // rmcp runs the handler in another task, which needs the span to log the request's id.
        parts.extensions.insert(Span::current());
        if parts.method == Method::DELETE {
            let mut response = self.forward(parts, body).await;
            // The Python SDK treats rmcp's 202 as a failure.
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
            without_stream(self.forward(parts, body).await).await
        }
    }

    async fn forward(self: Arc<Self>, parts: Parts, body: Bytes) -> Response {
        let principal = parts.extensions.get::<Principal>().cloned();
        let response = self.service.handle(Request::from_parts(parts, Body::from(body))).await;
        if let (Some(sessions), Some(principal)) = (&self.transport_sessions, principal)
            && let Some(id) = response.headers().get(TRANSPORT_SESSION)
        {
            sessions.set_owner(id.to_str().unwrap_or_default(), principal.name());
        }
        response.map(Body::new)
    }

    /// Revision 2025-03-26 allows batches. Each message is served as if it had come alone, and counts
    /// against the principal's quotas. If rmcp refuses one, that refusal is the whole response.
    async fn forward_batch(self: Arc<Self>, parts: Parts, batch: Vec<&RawValue>) -> Response {
        if !(1..=MAX_BATCH_MESSAGES).contains(&batch.len()) {
            let message = format!("A batch must have 1 to {MAX_BATCH_MESSAGES} messages.");
            return error_response(&Code::InvalidArgument.because(message));
        }
        // The authentication middleware has already counted one.
        let acquire = |principal| self.throttle.acquire(principal, batch.len() - 1);
        let _permit = match parts.extensions.get().map(acquire).transpose() {
            Ok(permit) => permit,
            Err(error) => return error_response(&error),
        };
        let mut pending = Vec::new();
        for message in batch {
            let body = Bytes::copy_from_slice(message.get().as_bytes());
            let response = self.clone().forward(parts.clone(), body);
            pending.push(async move { read_message(response.await).await });
        }
        match try_join_all(pending).await {
            Ok(messages) if messages.iter().all(Option::is_none) => {
                StatusCode::ACCEPTED.into_response()
            }
            Ok(messages) => {
                Json(messages.into_iter().flatten().collect::<Vec<_>>()).into_response()
            }
            Err(refusal) => *refusal,
        }
    }
}

/// The field that tells a JSON-RPC request or notification from a response.
#[derive(Deserialize)]
struct MessageKind {
    method: Option<IgnoredAny>,
}

/// Replaces an event stream with the JSON-RPC response in it, and drops the notifications before that.
async fn without_stream(response: Response) -> Response {
    if !event_stream::is_stream(&response) {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    parts.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let mut events = SseStream::new(body);
    while let Some(Ok(event)) = events.next().await {
        let data = event.data.unwrap_or_default();
        if let Ok(MessageKind { method: None }) = serde_json::from_str(&data) {
            return Response::from_parts(parts, data.into());
        }
    }
    StatusCode::ACCEPTED.into_response()
}

/// The JSON-RPC response, or `None` after a notification. The error is an HTTP response that failed.
async fn read_message(response: Response) -> Result<Option<Value>, Box<Response>> {
    if !response.status().is_success() {
        return Err(Box::new(response));
    }
    let bytes = axum::body::to_bytes(without_stream(response).await.into_body(), usize::MAX).await;
    Ok(bytes.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::http::testing::text_of;

    #[tokio::test]
    async fn a_stream_is_reduced_to_its_response() {
        let result = r#"{"id":1,"result":{"method":"nested"}}"#;
        let before = ":\n\ndata: \nid: 0\n\ndata: {\"method\":\"notifications/progress\"}\n\n";
        for (stream, status, body) in
            [(format!("{before}data: {result}\n\n"), 200, result), (before.into(), 202, "")]
        {
            let stream = ([(CONTENT_TYPE, "text/event-stream")], stream).into_response();
            let response = without_stream(stream).await;
            assert!(response.status() == status && !event_stream::is_stream(&response));
            assert_eq!(text_of(response).await, body);
        }
    }
}
