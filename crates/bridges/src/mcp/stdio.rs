//! MCP's stdio transport. Unlike rmcp's, it puts the request's id in the error for a request that it
//! cannot parse, such as one with half of a surrogate pair. Otherwise the client would wait for ever.

use futures::channel::mpsc::{self, Sender};
use futures::stream::BoxStream;
use futures::{SinkExt, StreamExt};
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinHandle;
use wharfd_server::encode;

use crate::request_id::id_in;

type Transport = (Sender<ServerJsonRpcMessage>, BoxStream<'static, ClientJsonRpcMessage>);

/// Returns the transport, and a task that ends once everything sent on it has been written.
pub(super) fn transport() -> (Transport, JoinHandle<std::io::Result<()>>) {
    let (input, mut output) = rmcp::transport::io::stdio_pipes();
    let (sender, mut outgoing) = mpsc::channel::<ServerJsonRpcMessage>(16);
    let writer = tokio::spawn(async move {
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
            let _ = errors.send(parse_error(&line, &error)).await;
            None
        }
    });
    ((sender, incoming.boxed()), writer)
}

fn parse_error(line: &[u8], error: &serde_json::Error) -> ServerJsonRpcMessage {
    let id = id_in::<RequestId>(line);
    let message = format!("The message cannot be read: {error}. Nothing was done.");
    ServerJsonRpcMessage::error(ErrorData::parse_error(message, None), id)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_parse_error_has_the_requests_id_if_that_can_be_read() {
        for (line, id) in [(r#"{"id": 7, "method": "\ud83d"}"#, json!(7)), ("{", Value::Null)] {
            let error = serde_json::from_str::<Value>(line).unwrap_err();
            let response = json!(parse_error(line.as_bytes(), &error));
            assert_eq!((&response["id"], &response["error"]["code"]), (&id, &json!(-32700)));
        }
    }
}
