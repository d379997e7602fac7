//! Giving a reply the form that its client needs: JSON alone, or a stream that shows signs of life.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::time::timeout;

pub(super) const EVENT_STREAM: &str = "text/event-stream";

pub(super) fn is_stream(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == EVENT_STREAM)
}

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

/// Turns a reply that is slow to start into a stream of comments, or a proxy would cut it.
pub(super) async fn kept_alive(
    heartbeat: Duration,
    mut response: BoxFuture<'static, Response>,
) -> Response {
    if let Ok(response) = timeout(heartbeat, &mut response).await {
        return response;
    }
    let comment = || stream::iter([Ok(Bytes::from_static(b":\n\n"))]).boxed();
    let pieces = stream::unfold(Some(response), move |response| async move {
        let mut response = response?;
        Some(match timeout(heartbeat, &mut response).await {
            Ok(response) => (events(response), None),
            Err(_) => (comment(), Some(response)),
        })
    });
    let body = Body::from_stream(comment().chain(pieces.flatten()));
    let headers = [(CONTENT_TYPE, EVENT_STREAM), (CACHE_CONTROL, "no-cache")];
    (headers, [("x-accel-buffering", "no")], body).into_response()
}

fn events(response: Response) -> BoxStream<'static, Result<Bytes, axum::Error>> {
    let (before, after) = if is_stream(&response) { ("", "") } else { ("data: ", "\n\n") };
    let piece = |text| stream::iter([Ok(Bytes::from_static(str::as_bytes(text)))]);
    piece(before).chain(response.into_body().into_data_stream()).chain(piece(after)).boxed()
}
