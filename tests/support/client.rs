//! A low-level MCP client over HTTP, and the assertions that tests make on tool calls.

use std::sync::{Arc, Mutex};

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use reqwest::{Method, RequestBuilder, Response};
use sse_stream::SseStream;

use super::*;

pub const MODERN: &str = "2026-07-28";
pub const LEGACY: &str = "2025-11-25";

pub trait Calls {
    /// The whole result of a tool call.
    async fn result(&self, tool: &str, arguments: Value) -> Value;

    /// The structured result of a call that must succeed.
    async fn call(&self, tool: &str, arguments: Value) -> Value {
        let mut result = self.result(tool, arguments).await;
        assert_eq!(result["isError"], false, "{tool}: {result}");
        assert!(!text(&result["content"][0]["text"]).is_empty());
        result["structuredContent"].take()
    }

    /// Follows `next_cursor` to the end, and returns the list of all the pages.
    async fn pages(&self, tool: &str, mut arguments: Value) -> Value {
        let mut pages = Vec::new();
        loop {
            let page = self.call(tool, arguments.clone()).await;
            arguments["cursor"] = page["next_cursor"].clone();
            pages.push(page);
            if arguments["cursor"].is_null() {
                return pages.into();
            }
        }
    }

    /// Asserts that the call fails with `code`, and returns the error message.
    async fn fails(&self, tool: &str, arguments: Value, code: &str) -> String {
        let error = self.error(tool, arguments).await;
        assert_eq!(error["code"], code, "{tool}: {error}");
        text(&error["message"]).into()
    }

    async fn error(&self, tool: &str, arguments: Value) -> Value {
        let result = self.result(tool, arguments).await;
        assert_eq!(result["isError"], true, "{tool}: {result}");
        assert!(result.get("structuredContent").is_none());
        text(&result["content"][0]["text"]).parse::<Value>().unwrap()["error"].take()
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Arc<Mutex<String>>,
    token: String,
    revision: &'static str,
    capabilities: Value,
    pub transport_session: Option<String>,
}

impl Client {
    pub fn new(url: &str, token: &str) -> Self {
        Self::over(reqwest::Client::builder().no_proxy().tls_certs_only([]), url, token)
    }

    pub fn over(http: reqwest::ClientBuilder, url: &str, token: &str) -> Self {
        Self {
            http: http.build().unwrap(),
            url: Arc::new(Mutex::new(url.into())),
            token: token.into(),
            revision: MODERN,
            capabilities: json!({}),
            transport_session: None,
        }
    }

    pub fn url(&self) -> String {
        self.url.lock().unwrap().clone()
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn move_to(&self, url: &str) {
        *self.url.lock().unwrap() = url.into();
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    pub async fn open(&self, arguments: Value) -> Session {
        Session::new(self, self.call("session_new", arguments).await)
    }

    pub fn offering(&self, capabilities: Value) -> Self {
        Self { capabilities, ..self.clone() }
    }

    /// Does the `initialize` handshake of an earlier revision. Returns a client for that revision,
    /// and the host's response.
    pub async fn initialize(&self, revision: &'static str) -> (Self, Value) {
        let mut client = Self { revision, transport_session: None, ..self.clone() };
        let params = hello(revision, &self.capabilities);
        let response = client.prepare("initialize", params).send().await.unwrap();
        let id = response.headers().get("mcp-session-id");
        client.transport_session = id.map(|id| id.to_str().unwrap().into());
        let answer = last(response).await;
        client.notify(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        (client, answer["result"].clone())
    }

    /// A request with no token and no MCP headers.
    pub fn bare(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, self.url() + path)
    }

    /// A request to `/mcp` with this client's headers, and no body.
    pub fn http(&self, method: Method) -> RequestBuilder {
        let request = self.bare(method, "/mcp").bearer_auth(&self.token);
        let request = request.header("accept", "application/json, text/event-stream");
        let request = request.header("mcp-protocol-version", self.revision);
        self.transport_session.iter().fold(request, |it, id| it.header("mcp-session-id", id))
    }

    pub fn authorised(&self, method: Method, path: &str) -> RequestBuilder {
        self.bare(method, path).bearer_auth(&self.token)
    }

    /// The status and body of a REST call such as `GET /api/sessions`. A null body is left out.
    pub async fn rest(&self, route: &str, body: Value) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        let request = self.authorised(method.parse().unwrap(), path);
        let request = if body.is_null() { request } else { request.json(&body) };
        let response = soon(route, request.send()).await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    pub async fn metrics(&self) -> String {
        self.authorised(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap()
    }

    /// The status of a GET with no token.
    pub async fn probe(&self, path: &str) -> u16 {
        soon(path, self.bare(Method::GET, path).send()).await.unwrap().status().as_u16()
    }

    pub async fn until_ready(&self) {
        super::until("the host to be ready", async || self.probe("/readyz").await == 200).await
    }

    /// An MCP request, ready to be sent.
    pub fn prepare(&self, method: &str, mut params: Value) -> RequestBuilder {
        let mut request = self.http(Method::POST);
        if self.revision == MODERN {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = MODERN.into();
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
            request = request.header("mcp-method", method);
            if let Some(name) =
                ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str())
            {
                request = request.header("mcp-name", name);
            }
        }
        let id = fastrand::u32(..);
        request.json(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    }

    pub async fn notify(&self, message: Value) {
        let response = self.http(Method::POST).json(&message).send().await.unwrap();
        assert_eq!(response.status(), 202);
    }

    /// Sends a request, and streams the messages of its response as they arrive.
    pub async fn stream(&self, method: &str, params: Value) -> BoxStream<'static, Value> {
        messages(soon(method, self.prepare(method, params).send()).await.unwrap()).await
    }

    /// The response to a request, with its `result` or `error`.
    pub async fn response(&self, method: &str, params: Value) -> Value {
        last(soon(method, self.prepare(method, params).send()).await.unwrap()).await
    }

    pub async fn request(&self, method: &str, params: Value) -> Value {
        let mut response = self.response(method, params).await;
        assert!(response["result"].is_object(), "{method}: {response}");
        response["result"].take()
    }
}

impl Calls for Client {
    async fn result(&self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments})).await
    }
}

/// The parameters of `initialize`.
pub(super) fn hello(revision: &str, capabilities: &Value) -> Value {
    let info = json!({"name": "test", "version": "1"});
    json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": info})
}

/// A client's answer to the elicitation form that asks for an approval.
pub fn form_answer(allow: bool) -> Value {
    json!({"action": "accept", "content": {"allow": allow}})
}

async fn messages(response: Response) -> BoxStream<'static, Value> {
    if response.headers()["content-type"] != "text/event-stream" {
        return stream::iter([response.json().await.unwrap()]).boxed();
    }
    let events = SseStream::from_bytes_stream(response.bytes_stream());
    events.filter_map(|event| async { event.ok()?.data?.parse().ok() }).boxed()
}

async fn last(response: Response) -> Value {
    soon("a response", messages(response).await.collect::<Vec<_>>()).await.pop().unwrap()
}
