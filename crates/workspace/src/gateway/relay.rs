//! Copying bytes both ways between two connections.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const BUFFER_BYTES: usize = 32 << 10;
/// How long one side may be silent after the other has finished. A peer that never closes its side would
/// otherwise use up the gateway's connections.
const LINGER: Duration = Duration::from_secs(30);

pub(super) async fn relay(a: impl AsyncRead + AsyncWrite, b: impl AsyncRead + AsyncWrite) {
    let ((from_a, to_a), (from_b, to_b)) = (split(a), split(b));
    let one_ended = CancellationToken::new();
    let _ = tokio::try_join!(copy(from_a, to_b, &one_ended), copy(from_b, to_a, &one_ended));
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    one_ended: &CancellationToken,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    loop {
        let lingered = async {
            one_ended.cancelled().await;
            sleep(LINGER).await
        };
        let read = tokio::select! {
            read = from.read_buf(&mut buffer) => read?,
            () = lingered => 0,
        };
        if read == 0 {
            one_ended.cancel();
            return to.shutdown().await;
        }
        to.write_all(&buffer).await?;
        buffer.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_reply_follows_the_end_of_its_request_and_a_silent_server_is_then_dropped() {
        let ((mut client, a), (b, mut server)) = (tokio::io::duplex(9), tokio::io::duplex(9));
        let relaying = tokio::spawn(relay(a, b));
        sleep(LINGER * 3).await;
        client.shutdown().await.unwrap();
        for _ in 0..3 {
            sleep(LINGER / 2).await;
            server.write_all(b"x").await.unwrap();
        }
        let mut received = String::new();
        client.read_to_string(&mut received).await.unwrap();
        assert_eq!((&*received, relaying.await.is_ok()), ("xxx", true));
    }
}
