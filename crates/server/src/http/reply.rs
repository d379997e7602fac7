//! Giving a reply the form that its client needs: JSON alone, or a stream that shows signs of life.

use std::task::Poll;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use serde_json::Value;
use sse_stream::SseStream;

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

/// Like [`with_interim_events`], with a comment every `heartbeat`, so that a proxy does not close the
/// connection as idle.
pub(super) async fn kept_alive(
    heartbeat: Duration,
    response: BoxFuture<'static, Response>,
) -> Response {
    let comments = stream::repeat(()).then(move |()| async move {
        tokio::time::sleep(heartbeat).await;
        Bytes::from_static(b":\n\n")
    });
    with_interim_events(response, comments).await
}

/// Returns `response` unchanged if it is ready before the first of the `interim` events. Otherwise
/// returns an event stream, which has the interim events until `response` is ready, and then its body.
pub(super) async fn with_interim_events(
    mut response: BoxFuture<'static, Response>,
    interim: impl Stream<Item = Bytes> + Send + 'static,
) -> Response {
    // A small read finishes on its first poll, and then needs no allocation or timer.
    if let Poll::Ready(response) = futures::poll!(&mut response) {
        return response;
    }
    let mut interim = interim.boxed();
    let first = tokio::select! {
        biased;
        response = &mut response => return response,
        Some(first) = interim.next() => first,
    };
    let single = |event| stream::iter([Ok(event)]).boxed();
    let rest = stream::unfold(Some((response, interim)), move |waiting| async move {
        let (mut response, mut interim) = waiting?;
        Some(tokio::select! {
            biased;
            response = &mut response => (events(response), None),
            Some(event) = interim.next() => (single(event), Some((response, interim))),
        })
    });
    let body = Body::from_stream(single(first).chain(rest.flatten()));
    let headers = [(CONTENT_TYPE, EVENT_STREAM), (CACHE_CONTROL, "no-cache")];
    (headers, [("x-accel-buffering", "no")], body).into_response()
}

/// One server-sent event. `data` must have no line break.
pub(super) fn event(data: &[u8]) -> Bytes {
    [b"data: ", data, b"\n\n"].concat().into()
}

fn events(response: Response) -> BoxStream<'static, Result<Bytes, axum::Error>> {
    let (before, after) = if is_stream(&response) { ("", "") } else { ("data: ", "\n\n") };
    let piece = |text| stream::iter([Ok(Bytes::from_static(str::as_bytes(text)))]);
    piece(before).chain(response.into_body().into_data_stream()).chain(piece(after)).boxed()
}
