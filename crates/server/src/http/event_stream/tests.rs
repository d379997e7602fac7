use futures::FutureExt;
use tokio::sync::oneshot;

use super::*;
use crate::http::testing::{headers, text_of};

#[test]
fn a_client_reads_streams_only_if_it_names_them() {
    for (accept, expected) in [
        ("application/json, text/event-stream", true),
        ("text/event-stream;q=0.9", true),
        ("application/json", false),
        ("*/*", false),
    ] {
        assert_eq!(is_accepted(&headers(&[("accept", accept)])), expected, "{accept}");
    }
    assert!(!is_accepted(&HeaderMap::new()));
}

#[tokio::test]
async fn a_response_that_is_ready_first_is_unchanged() {
    let ready = async { "{}".into_response() }.boxed();
    let response = with_interim_events(ready, stream::iter([event(b"1")])).await;
    assert!(!is_stream(&response));
    assert_eq!(text_of(response).await, "{}");
}

#[tokio::test]
async fn a_late_response_is_the_last_event_of_a_stream() {
    for late in ["{}".into_response(), ([(CONTENT_TYPE, MEDIA_TYPE)], event(b"{}")).into_response()]
    {
        let (sender, receiver) = oneshot::channel();
        let interim = stream::iter([event(b"1"), event(b"2")]);
        let response = with_interim_events(receiver.map(Result::unwrap).boxed(), interim).await;
        assert!(is_stream(&response));
        let (text, _) = tokio::join!(biased; text_of(response), async { sender.send(late) });
        assert_eq!(text, "data: 1\n\ndata: 2\n\ndata: {}\n\n");
    }
}
