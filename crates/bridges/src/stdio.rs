//! MCP's stdio transport. Unlike rmcp's, it answers a request that it cannot read under that
//! request's id, so that the client does not wait for ever on, say, half an emoji.

use futures::channel::mpsc::{self, Sender};
use futures::stream::BoxStream;
use futures::{SinkExt, StreamExt};
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::task::JoinHandle;
use wharfd_server::encode;

type Transport = (Sender<ServerJsonRpcMessage>, BoxStream<'static, ClientJsonRpcMessage>);

/// The transport, and a task that ends when all that was sent on it has been written.
pub(crate) fn transport() -> (Transport, JoinHandle<std::io::Result<()>>) {
    let (input, mut output) = rmcp::transport::io::stdio_pipes();
    let (sender, mut outgoing) = mpsc::channel::<ServerJsonRpcMessage>(16);
    let written = tokio::spawn(async move {
        while let Some(message) = outgoing.next().await {
            let mut line = encode(&message);
            line.push(b'\n');
            output.write_all(&line).await?;
            output.flush().await?;
        }
        Ok(())
    });
    let errors = sender.clone();
    let incoming = wharfd_agent::lines(input).filter_map(move |line| {
        let mut errors = errors.clone();
        async move {
            let error = match serde_json::from_slice(&line) {
                Ok(message) => return Some(message),
                Err(error) => error,
            };
            let _ = errors.send(refusal(&line, &error)).await;
            None
        }
    });
    ((sender, incoming.boxed()), written)
}

fn refusal(line: &[u8], error: &serde_json::Error) -> ServerJsonRpcMessage {
    #[derive(Deserialize)]
    struct Identified {
        id: RequestId,
    }
    let id = serde_json::from_slice(line).ok().map(|Identified { id }| id);
    let message = format!("The message cannot be read: {error}. Nothing was done.");
    ServerJsonRpcMessage::error(ErrorData::parse_error(message, None), id)
}
