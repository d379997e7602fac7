//! Messages as lines on a pipe, in bounded memory whatever the other side writes.

use std::io;

use agent_client_protocol::Lines;
use futures::{Sink, Stream, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

/// Above any limit that a host can have, so that it is the host that refuses, in its own words.
pub const LONGEST_MESSAGE: u64 = 65 << 20;

/// The lines that are not blank, without a byte order mark. Of one that is too long, only its start.
pub fn lines(input: impl AsyncRead + Unpin) -> impl Stream<Item = Vec<u8>> {
    futures::stream::unfold((BufReader::new(input), true), |(mut input, mut is_start)| async move {
        loop {
            let mut line = Vec::new();
            let read = (&mut input).take(LONGEST_MESSAGE).read_until(b'\n', &mut line).await;
            read.ok().filter(|read| *read > 0)?;
            let was_start = std::mem::replace(&mut is_start, line.ends_with(b"\n"));
            if line.starts_with("\u{feff}".as_bytes()) {
                line.drain(..3);
            }
            line.truncate(line.trim_ascii_end().len());
            if was_start && !line.is_empty() {
                return Some((line, (input, is_start)));
            }
        }
    })
}

/// ACP's own transport for pipes holds a line of any length.
pub fn acp_transport(
    input: impl AsyncRead + Unpin + Send + 'static,
    output: impl AsyncWrite + Unpin + Send + 'static,
) -> Lines<impl Sink<String, Error = io::Error> + Send, impl Stream<Item = io::Result<String>> + Send>
{
    let outgoing = futures::sink::unfold(output, |mut output, line: String| async move {
        output.write_all((line + "\n").as_bytes()).await?;
        output.flush().await.map(|()| output)
    });
    let incoming = lines(input).map(|line| String::from_utf8(line).map_err(io::Error::other));
    Lines::new(outgoing, incoming)
}
