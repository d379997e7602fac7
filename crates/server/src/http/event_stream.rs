//! Turns a slow response into a stream of server-sent events, so that its connection is not idle.

use std::task::Poll;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};

const MEDIA_TYPE: &str = "text/event-stream";
/// Tells nginx to pass each event on at once.
pub(crate) const NO_BUFFERING: [(&str, &str); 1] = [("x-accel-buffering", "no")];

/// Whether the request's `Accept` header names event streams. A wildcard does not count.
pub(crate) fn is_accepted(request: &HeaderMap) -> bool {
    let mut accepted = request.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    accepted.any(|types| types.contains(MEDIA_TYPE))
}

pub(crate) fn is_stream(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|media_type| media_type == MEDIA_TYPE)
}

/// One server-sent event. `data` must have no line break.
pub(crate) fn event(data: &[u8]) -> Bytes {
    [b"data: ", data, b"\n\n"].concat().into()
}

/// Like [`with_interim_events`], with a comment every `heartbeat`, so that a proxy does not close the
/// connection as idle.
pub(crate) async fn with_heartbeat(
    response: BoxFuture<'static, Response>,
    heartbeat: Duration,
) -> Response {
    let comments = stream::repeat(()).then(move |()| async move {
        tokio::time::sleep(heartbeat).await;
        Bytes::from_static(b":\n\n")
    });
    with_interim_events(response, comments).await
}

/// Returns `response` unchanged if it is ready before the first of the `interim` events. Otherwise
/// returns an event stream, which has the interim events until `response` is ready, and then its body.
pub(crate) async fn with_interim_events(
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
            response = &mut response => (body_as_events(response), None),
            Some(event) = interim.next() => (single(event), Some((response, interim))),
        })
    });
    let body = Body::from_stream(single(first).chain(rest.flatten()));
    ([(CONTENT_TYPE, MEDIA_TYPE), (CACHE_CONTROL, "no-cache")], NO_BUFFERING, body).into_response()
}

/// An event stream is passed through, and any other body becomes one event.
fn body_as_events(response: Response) -> BoxStream<'static, Result<Bytes, axum::Error>> {
    let (before, after) = if is_stream(&response) { ("", "") } else { ("data: ", "\n\n") };
    let piece = |text| stream::iter([Ok(Bytes::from_static(str::as_bytes(text)))]);
    piece(before).chain(response.into_body().into_data_stream()).chain(piece(after)).boxed()
}

#[cfg(test)]
mod tests;
