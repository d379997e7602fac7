//! The framing that a host uses with holders and pod workers: each message is one line of JSON.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// The longest line accepted. It fits the largest request with worst-case JSON escaping.
pub(crate) const LONGEST: u64 = 512 << 20;

/// The first message that a holder or a worker sends. It gives the protocol version.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub protocol: u32,
    /// Set by a holder that has namespaces.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub namespaces: bool,
    /// Set by a holder that knows of ports, `egress`, `hide` and limits on resources. An earlier one
    /// would ignore those rules.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restricts: bool,
    /// Set by a holder or a worker that keeps a tape for an outside agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_tapes: bool,
    /// The controllers of the holder's cgroup.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub controllers: Vec<String>,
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
    max_bytes: u64,
) -> io::Result<T> {
    let mut line = Vec::new();
    stream.take(max_bytes).read_until(b'\n', &mut line).await?;
    Ok(serde_json::from_slice(&line)?)
}
