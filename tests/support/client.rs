//! An MCP client over HTTP that hides nothing, and shorthands for calling tools.

use std::path::PathBuf;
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

    /// The message of a call that must fail with `code`.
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

    /// Shakes hands as a client of an earlier revision, and returns it with the host's answer.
    pub async fn initialize(&self, revision: &'static str) -> (Self, Value) {
        let mut client = Self { revision, transport_session: None, ..self.clone() };
        let params = json!({
            "protocolVersion": revision, "capabilities": self.capabilities,
            "clientInfo": {"name": "test", "version": "1"},
        });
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

    /// The status of a GET that needs no token.
    pub async fn probe(&self, path: &str) -> u16 {
        soon(path, self.bare(Method::GET, path).send()).await.unwrap().status().as_u16()
    }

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

    /// The messages that answer a request, as they come.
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

pub async fn messages(response: Response) -> BoxStream<'static, Value> {
    if response.headers()["content-type"] != "text/event-stream" {
        return stream::iter([response.json().await.unwrap()]).boxed();
    }
    let events = SseStream::from_bytes_stream(response.bytes_stream());
    events.filter_map(|event| async { event.ok()?.data?.parse().ok() }).boxed()
}

async fn last(response: Response) -> Value {
    soon("a response", messages(response).await.collect::<Vec<_>>()).await.pop().unwrap()
}

/// Fills in `session_id`.
#[derive(Clone)]
pub struct Session {
    pub client: Client,
    pub id: String,
    pub root: PathBuf,
}

impl Session {
    pub fn new(client: &Client, opened: Value) -> Self {
        let (id, root) = (text(&opened["session_id"]).into(), text(&opened["workspace"]).into());
        Self { client: client.clone(), id, root }
    }

    /// The same session, called by someone else.
    pub fn by(&self, client: &Client) -> Self {
        Self { client: client.clone(), ..self.clone() }
    }

    pub async fn prompt(&self, text: &str) -> Value {
        self.call("session_prompt", json!({"text": text, "wait_seconds": 100})).await
    }

    /// Starts a turn and does not wait for it.
    pub async fn begin(&self, text: &str) -> Value {
        self.call("session_prompt", json!({"text": text, "wait_seconds": 0})).await
    }

    pub async fn wait(&self) -> Value {
        self.call("session_wait", json!({"wait_seconds": 100})).await
    }

    pub async fn status(&self) -> Value {
        self.call("session_status", json!({})).await
    }

    pub async fn run(&self, command: &str) -> Value {
        self.call("run_command", json!({"command": command})).await
    }

    /// The output of a command that must succeed.
    pub async fn output(&self, command: &str) -> String {
        let ran = self.run(command).await;
        assert_eq!(ran["exit_code"], 0, "{command}: {ran}");
        text(&ran["output"]).into()
    }

    pub async fn write(&self, path: &str, content: &str) {
        self.call("write_file", json!({"path": path, "content": content})).await;
    }

    /// A file as it is on disk.
    pub fn file(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path))
            .unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Every entry of the log.
    pub async fn history(&self) -> Value {
        let (mut entries, mut after) = (Vec::new(), json!(0));
        while !after.is_null() {
            let mut page = self.call("session_history", json!({"after": after})).await;
            entries.extend_from_slice(list(&page["entries"]));
            after = page["next_after"].take();
        }
        entries.into()
    }

    /// Its event stream, as the kind, id and data of each event.
    pub async fn events(&self, last_id: &str) -> BoxStream<'static, (String, String, Value)> {
        let request =
            self.client.authorised(Method::GET, &format!("/api/sessions/{}/events", self.id));
        let response = request.header("last-event-id", last_id).send().await.unwrap();
        assert_eq!(response.status(), 200);
        let events =
            SseStream::from_bytes_stream(response.bytes_stream()).filter_map(|event| async {
                let event = event.ok()?;
                Some((event.event?, event.id.unwrap_or_default(), event.data?.parse().ok()?))
            });
        events.boxed()
    }

    pub fn transcript_uri(&self) -> String {
        format!("wharf://sessions/{}/transcript", self.id)
    }
}

impl Calls for Session {
    async fn result(&self, tool: &str, mut arguments: Value) -> Value {
        arguments["session_id"] = self.id.clone().into();
        self.client.result(tool, arguments).await
    }
}
