//! Reads a request's body, up to the configured limit.

use axum::body::{Body, Bytes};
use futures::StreamExt;
use wharfd_protocol::{Code, Result};

/// A body that is over the limit is still read up to this size, and discarded. A client that is
/// disconnected while it sends would see a connection reset instead of the error.
const MAX_DRAINED_BYTES: usize = 128 << 20;

pub(crate) async fn read_body(body: Body, limit: usize) -> Result<Bytes> {
    let (mut chunks, mut bytes, mut total) = (body.into_data_stream(), Vec::new(), 0);
    while total <= MAX_DRAINED_BYTES
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(|error| {
            Code::InvalidArgument.because("The request's body is incomplete.").with_detail(error)
        })?;
        total += chunk.len();
        if total <= limit {
            bytes.extend_from_slice(&chunk);
        }
    }
    if total > limit {
        return Err(Code::TooLarge.because(format!(
            "A request may have at most {limit} bytes (limits.request_bytes). Send less at a time."
        )));
    }
    Ok(bytes.into())
}

#[cfg(test)]
mod tests {
    use futures::stream;

    use super::*;

    #[tokio::test]
    async fn a_body_is_read_whole_or_refused() {
        for (chunks, expected) in [
            (vec![], Ok("")),
            (vec![Ok("ab"), Ok("cd")], Ok("abcd")),
            (vec![Ok("abcde")], Err(Code::TooLarge)),
            (vec![Ok("abcd"), Ok("e")], Err(Code::TooLarge)),
            (vec![Ok("ab"), Err("reset")], Err(Code::InvalidArgument)),
        ] {
            let read = read_body(Body::from_stream(stream::iter(chunks.clone())), 4).await;
            assert_eq!(read.map_err(|error| error.code), expected.map(Bytes::from), "{chunks:?}");
        }
    }

    #[tokio::test]
    async fn an_endless_body_is_refused() {
        let chunks = stream::repeat(Ok::<_, &str>(Bytes::from(vec![0; 1 << 20])));
        assert_eq!(read_body(Body::from_stream(chunks), 4).await.unwrap_err().code, Code::TooLarge);
    }
}
