//! Reads the JSON-RPC message out of rmcp's response.

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde_json::Value;
use sse_stream::SseStream;

use super::event_stream::is_stream;

/// The same reply, with only the last message of a stream.
pub(super) async fn as_json(response: Response) -> Response {
    if !is_stream(&response) {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    parts.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let mut events = SseStream::new(body);
    while let Some(Ok(event)) = events.next().await {
        let data = event.data.unwrap_or_default();
        if serde_json::from_str::<Value>(&data).is_ok_and(|message| message["method"].is_null()) {
            return Response::from_parts(parts, data.into());
        }
    }
    StatusCode::ACCEPTED.into_response()
}

/// The message in a reply, if it has one. The error is a reply that refuses its request.
pub(super) async fn answer(response: Response) -> Result<Option<Value>, Box<Response>> {
    if !response.status().is_success() {
        return Err(Box::new(response));
    }
    let bytes = axum::body::to_bytes(as_json(response).await.into_body(), usize::MAX).await;
    Ok(bytes.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}
