//! The HTTP requests that real MCP clients sent to Wharf, for tests and benchmarks to replay.
//! `tests/real/components/record-clients.cjs` recorded them.

use super::*;

const RECORDINGS: &str = include_str!("../fixtures/client-requests.json");

/// Everything that one client sent: its handshake, and then calls in a session named `repo`.
pub struct Recording {
    pub client: String,
    pub version: String,
    pub requests: Vec<RecordedRequest>,
}

#[derive(Clone)]
pub struct RecordedRequest {
    pub method: String,
    /// All headers except `Host`, `Authorization` and `Content-Length`.
    pub headers: Vec<(String, String)>,
    /// Null if the request had no body.
    pub body: Value,
    /// The status that the host answered with.
    pub status: u64,
}

/// The recordings of Claude Code, Codex and opencode, in that order.
pub fn recordings() -> [Recording; 3] {
    let request = |request: &Value| {
        let headers = request["headers"].as_object().unwrap().iter();
        RecordedRequest {
            method: text(&request["method"]).into(),
            headers: headers.map(|(name, value)| (name.clone(), text(value).into())).collect(),
            body: request["body"].clone(),
            status: request["status"].as_u64().unwrap(),
        }
    };
    serde_json::from_str::<[Value; 3]>(RECORDINGS).unwrap().map(|recording| Recording {
        client: text(&recording["client"]).into(),
        version: text(&recording["version"]).into(),
        requests: list(&recording["requests"]).iter().map(request).collect(),
    })
}

impl Recording {
    pub fn call_of(&self, tool: &str) -> &RecordedRequest {
        self.requests.iter().find(|request| request.tool() == Some(tool)).unwrap()
    }
}

impl RecordedRequest {
    /// The tool's name, if this is a `tools/call`.
    pub fn tool(&self) -> Option<&str> {
        (self.body["method"] == "tools/call").then(|| text(&self.body["params"]["name"]))
    }

    pub fn with_arguments(&self, arguments: Value) -> Self {
        let mut request = self.clone();
        request.body["params"]["arguments"] = arguments;
        request
    }
}
