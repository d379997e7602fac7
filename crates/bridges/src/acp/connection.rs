//! JSON-RPC with the editor, one message on each line.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use crate::request_id::id_in;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RpcError {
    pub code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

impl RpcError {
    pub fn new(code: i32, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), data: Value::Null }
    }
}

pub(super) type Response = Result<Value, RpcError>;

/// A request of the editor's, or a notification if it has no id.
pub(super) struct Call {
    pub id: Option<Value>,
    pub method: String,
    pub params: Value,
}

#[derive(Clone)]
pub(super) struct Connection {
    /// `None` ends the writer.
    outgoing: mpsc::UnboundedSender<Option<Value>>,
    unanswered: Arc<Mutex<HashMap<String, oneshot::Sender<Response>>>>,
}

impl Connection {
    /// Also returns the writer, which ends once it has written all that was sent before `close`.
    pub fn new(
        mut output: impl AsyncWrite + Unpin,
    ) -> (Self, impl Future<Output = std::io::Result<()>>) {
        let (outgoing, mut queue) = mpsc::unbounded_channel();
        let writer = async move {
            while let Some(Some(message)) = queue.recv().await {
                output.write_all(format!("{message}\n").as_bytes()).await?;
                output.flush().await?;
            }
            Ok(())
        };
        (Self { outgoing, unanswered: Arc::default() }, writer)
    }

    pub fn close(&self) {
        let _ = self.outgoing.send(None);
    }

    /// Returns the call on this line. A response goes to its request, and anything else is refused.
    pub fn receive(&self, line: &[u8]) -> Option<Call> {
        const PARSE_ERROR: i32 = -32700;
        const INVALID_REQUEST: i32 = -32600;
        let mut message = match serde_json::from_slice(line) {
            Ok(Value::Object(message)) => message,
            other => {
                let invalid = |_| RpcError::new(INVALID_REQUEST, "A message must be an object.");
                let error = other.map_or_else(|it| RpcError::new(PARSE_ERROR, it), invalid);
                self.respond(
                    id_in(line).filter(|_| error.code == PARSE_ERROR).unwrap_or_default(),
                    Err(error),
                );
                return None;
            }
        };
        let [id, method, params, result, error] =
            ["id", "method", "params", "result", "error"].map(|key| message.remove(key));
        let error = error
            .filter(|it| !it.is_null())
            .map(|it| serde_json::from_value(it).unwrap_or_default());
        match (method, error.map(Err).or(result.map(Ok))) {
            (Some(Value::String(method)), _) => {
                return Some(Call { id, method, params: params.unwrap_or_default() });
            }
            (None, Some(response)) => {
                _ = self.unanswered.lock().remove(id?.as_str()?)?.send(response)
            }
            _ => self.respond(
                id.unwrap_or_default(),
                Err(RpcError::new(INVALID_REQUEST, "The method is missing.")),
            ),
        }
        None
    }

    pub fn respond(&self, id: Value, response: Response) {
        self.send(match response {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        });
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// Dropping the future withdraws the request.
    pub async fn request(&self, method: &str, params: Value) -> Response {
        let ((sender, response), id) = (oneshot::channel(), wharfd_protocol::random_hex());
        self.unanswered.lock().insert(id.clone(), sender);
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        let _withdrawal = Withdrawal { connection: self, id };
        response.await.expect("the sender is kept until it is used, or this future is dropped")
    }

    fn send(&self, message: Value) {
        let _ = self.outgoing.send(Some(message));
    }
}

/// When dropped, withdraws its request unless that has been answered.
struct Withdrawal<'a> {
    connection: &'a Connection,
    id: String,
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        if self.connection.unanswered.lock().remove(&self.id).is_some() {
            self.connection.notify("$/cancel_request", json!({"requestId": self.id}));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    /// The messages that are written while `act` uses a connection.
    fn written(act: impl FnOnce(&Connection)) -> Vec<Value> {
        let mut output = Vec::new();
        let (connection, writer) = Connection::new(&mut output);
        act(&connection);
        connection.close();
        writer.now_or_never().unwrap().unwrap();
        serde_json::Deserializer::from_slice(&output).into_iter().map(Result::unwrap).collect()
    }

    #[test]
    fn a_line_that_is_no_message_is_refused_and_a_stray_response_is_not() {
        for (line, expected) in [
            ("{", json!([[null, -32700]])),
            (r#"{"id": 7, "method": "\ud83d"}"#, json!([[7, -32700]])),
            ("[]", json!([[null, -32600]])),
            (r#"{"id": 1, "method": 2}"#, json!([[1, -32600]])),
            (r#"{"id": "gone", "result": null}"#, json!([])),
        ] {
            let sent = written(|it| assert!(it.receive(line.as_bytes()).is_none()));
            assert_eq!(
                Value::from_iter(sent.iter().map(|it| json!([it["id"], it["error"]["code"]]))),
                expected
            );
        }
    }

    #[test]
    fn a_request_that_is_dropped_is_withdrawn() {
        let sent = written(|it| assert!(it.request("ask", json!({})).now_or_never().is_none()));
        assert_eq!(
            [&sent[1]["method"], &sent[1]["params"]["requestId"]],
            [&json!("$/cancel_request"), &sent[0]["id"]]
        );
    }
}
