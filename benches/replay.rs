//! Reads a file with the HTTP requests that a real client was recorded sending.

use crate::client::{Http, check_reply};
use crate::support::*;

/// Stands for the JSON-RPC id of a message, which is different in each request.
const ID: &str = "the id";

/// What one client sends to connect, and what it sends for each `read_file`.
pub struct ReadScript {
    pub client: String,
    handshake: Vec<Request>,
    call: Request,
    /// opencode sends `notifications/cancelled` after each result, so that is part of its read.
    after_call: Vec<Request>,
}

/// A request that is already serialised, so that sending it takes little CPU time.
struct Request {
    headers: String,
    before_id: String,
    /// `None` for a notification, which has no id.
    after_id: Option<String>,
}

impl ReadScript {
    /// Only the call's arguments and the JSON-RPC ids differ from the recording.
    pub fn recorded(recording: &Recording, arguments: &Value) -> Self {
        let requests = &recording.requests;
        let read = requests.iter().position(|it| it.tool() == Some("read_file")).unwrap();
        // opencode's GET asks for a stream of server messages, which a read does not use.
        let until_next_call = |requests: &[RecordedRequest]| {
            let others = requests.iter().take_while(|it| it.tool().is_none());
            others.filter(|it| it.method == "POST").map(Request::new).collect()
        };
        Self {
            client: format!("{} {}", recording.client, recording.version),
            handshake: until_next_call(requests),
            call: Request::new(&requests[read].with_arguments(arguments.clone())),
            after_call: until_next_call(&requests[read + 1..]),
        }
    }

    /// The smallest valid call, with no `_meta`. No recorded client sends it. It shows what the
    /// other requests' metadata and progress tokens cost.
    pub fn minimal(arguments: &Value) -> Self {
        let headers = [
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
            ("mcp-protocol-version", LEGACY),
        ];
        let params = json!({"name": "read_file", "arguments": arguments});
        let call = Request::new(&RecordedRequest {
            method: "POST".into(),
            headers: headers.map(|(name, value)| (name.into(), value.into())).into(),
            body: json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}),
            status: 200,
        });
        let client = "a minimal client".into();
        Self { client, handshake: Vec::new(), call, after_call: Vec::new() }
    }

    pub async fn connect(&self, url: &str) -> Http {
        let mut client = Http::open(url).await;
        for request in &self.handshake {
            request.send(&mut client).await;
        }
        client
    }

    /// Reads the file, and checks that the reply contains `expected`.
    pub async fn read(&self, client: &mut Http, expected: &str) {
        check_reply("read_file", &self.call.send(client).await, expected);
        for request in &self.after_call {
            request.send(client).await;
        }
    }
}

impl Request {
    fn new(recorded: &RecordedRequest) -> Self {
        let headers = recorded.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let mut body = recorded.body.clone();
        if let Some(id) = body.get_mut("id") {
            *id = ID.into();
        }
        let body = body.to_string();
        let (before_id, after_id) = match body.split_once(&format!("{ID:?}")) {
            Some((before, after)) => (before.into(), Some(after.into())),
            None => (body, None),
        };
        Self { headers: headers.collect(), before_id, after_id }
    }

    async fn send(&self, client: &mut Http) -> String {
        let Self { headers, before_id, after_id } = self;
        match after_id {
            Some(after_id) => {
                client.post(headers, &format!("{before_id}{}{after_id}", fastrand::u32(..))).await
            }
            None => client.post(headers, before_id).await,
        }
    }
}
