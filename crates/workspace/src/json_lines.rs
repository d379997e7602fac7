//! Messages as a line of JSON each, which is how a host talks to holders and to pods.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// A request of the largest size, at its worst in JSON.
pub(crate) const LONGEST: u64 = 512 << 20;

/// The first message of a holder or a pod.
#[derive(Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub protocol: u32,
}

pub(crate) async fn send(
    stream: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line).await?;
    stream.flush().await
}

pub(crate) async fn receive<T: DeserializeOwned>(
    stream: &mut (impl AsyncBufRead + Unpin),
    most: u64,
) -> io::Result<T> {
    let mut line = Vec::new();
    stream.take(most).read_until(b'\n', &mut line).await?;
    Ok(serde_json::from_slice(&line)?)
}
