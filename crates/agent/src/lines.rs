//! Reading messages as lines from a pipe, in bounded memory whatever the other side writes.

use futures::Stream;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// The longest line that is read whole. It is above any request limit that a host can be given, so
/// that an oversized request reaches the host and gets the host's own error message.
pub const LONGEST_MESSAGE: u64 = 65 << 20;

/// The lines of `input` that are not blank, without a byte order mark or trailing whitespace. A
/// line longer than [`LONGEST_MESSAGE`] is cut to that length, and the rest of it is skipped.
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
