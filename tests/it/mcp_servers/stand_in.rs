//! A mock MCP server over HTTP. A test can change its tools, and read the requests that it
//! received.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use tokio::sync::watch;

use crate::support::*;

const PAGE: usize = 50;

/// Serves `/mcp`, where every tool echoes its arguments, except that `hang` never answers.
/// `/307?URL` and `/308?URL` redirect to the URL.
pub struct StandIn {
    pub url: String,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    tools: Mutex<Vec<Value>>,
    received: watch::Sender<Vec<(HeaderMap, Value)>>,
}

pub fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

impl StandIn {
    pub async fn start(tools: impl IntoIterator<Item = Value>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, shared: Arc::default() };
        server.set_tools(tools);
        let router = axum::Router::new()
            .route("/mcp", post(answer))
            .route("/307", post(async |uri: Uri| Redirect::temporary(uri.query().unwrap())))
            .route("/308", post(async |uri: Uri| Redirect::permanent(uri.query().unwrap())))
            .with_state(server.shared.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        server
    }

    pub fn set_tools(&self, tools: impl IntoIterator<Item = Value>) {
        *self.shared.tools.lock().unwrap() = tools.into_iter().collect();
    }

    pub fn table(&self, name: &str) -> String {
        format!("[mcp_servers.{name}]\nurl = '{}/mcp'\n", self.url)
    }

    /// Waits for the first message with this method.
    pub async fn message(&self, method: &str) -> Value {
        let find = |all: &[(HeaderMap, Value)]| {
            all.iter().map(|(_, it)| it).find(|it| it["method"] == method).cloned()
        };
        let mut received = self.shared.received.subscribe();
        find(&soon(method, received.wait_for(|all| find(all).is_some())).await.unwrap()).unwrap()
    }

    /// The headers of each message, as text.
    pub fn headers(&self) -> Vec<String> {
        self.shared.received.borrow().iter().map(|(headers, _)| format!("{headers:?}")).collect()
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    Json(message): Json<Value>,
) -> Response {
    shared.received.send_modify(|all| all.push((headers, message.clone())));
    let params = &message["params"];
    let result = match text(&message["method"]) {
        _ if message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        "initialize" => json!({
            "protocolVersion": LEGACY,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "stand-in", "version": "1"},
        }),
        "tools/list" => {
            let tools = shared.tools.lock().unwrap();
            let from = params["cursor"].as_str().map_or(0, |it| it.parse().unwrap());
            let to = tools.len().min(from + PAGE);
            let next = (to < tools.len()).then(|| to.to_string());
            json!({"tools": tools[from..to], "nextCursor": next})
        }
        "tools/call" if params["name"] == "hang" => std::future::pending().await,
        "tools/call" => {
            json!({"content": [{"type": "text", "text": params["arguments"].to_string()}]})
        }
        // Imitate a server whose handler throws an exception on an unknown method.
        _ => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    };
    Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result})).into_response()
}
