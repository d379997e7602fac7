//! A client of a host in another process. It speaks revision 2026-07-28, which needs no handshake,
//! so each call stands alone and finds the host anew.

mod locate;

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio::sync::watch;
use url::Url;
use wharfd_config::Home;
use wharfd_protocol::{Code, Error, Image, Object, Output, Result};

pub use self::locate::{Absent, Target};
use crate::{Client, VERSION};

type Progress = watch::Sender<String>;

const REVISION: &str = "2026-07-28";
/// A host that refuses the connection has not had the call, and may just have been replaced.
const CONNECT_ATTEMPTS: u32 = 3;

#[derive(Clone)]
pub struct Remote {
    target: Target,
    http: reqwest::Client,
    absent: Absent,
}

impl Remote {
    pub fn new(target: Target) -> anyhow::Result<Self> {
        let http = match &target {
            Target::Url(url) => http_client(url),
            // The host of a home is on this machine, whatever its port turns out to be.
            _ => http_client(&"http://localhost".parse()?),
        };
        Ok(Self { target, http: http.build()?, absent: Absent::Start })
    }

    /// The same client, with another way to meet a host that is not running.
    pub fn when_absent(&self, absent: Absent) -> Self {
        Self { absent, ..self.clone() }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// A tool's structured result.
    pub async fn ask(&self, tool: &str, arguments: Value) -> Result<Value> {
        Ok(self.call_with_progress(tool, crate::object(arguments), None).await?.structured)
    }

    /// The host's URL, without a path.
    pub async fn url(&self) -> anyhow::Result<String> {
        Ok(self.target.locate(self.absent).await?.0)
    }

    pub async fn call_with_progress(
        &self,
        tool: &str,
        mut arguments: Object,
        progress: Option<Progress>,
    ) -> Result<Output> {
        if tool == "session_new" && !matches!(self.target, Target::Url(_)) {
            add_surroundings(&mut arguments);
        }
        let params = json!({"name": tool, "arguments": arguments});
        let mut result = match self.request("tools/call", params, progress).await {
            // A tool's own failure is a result, so this is a host that serves no MCP.
            Err(error) if error.code == Code::NotFound => {
                return self.call_by_rest(tool, &arguments).await;
            }
            result => result?,
        };
        let text = result["content"][0]["text"].as_str().unwrap_or_default().to_owned();
        if result["isError"] == true {
            return Err(reported(&text));
        }
        let image = &result["content"][1];
        let image = image["mimeType"].as_str().zip(image["data"].as_str());
        let image = image.map(|(kind, data)| Image { mime_type: kind.into(), base64: data.into() });
        Ok(Output { structured: result["structuredContent"].take(), text, image })
    }

    async fn call_by_rest(&self, tool: &str, arguments: &Object) -> Result<Output> {
        let name = String::from_iter(url::form_urlencoded::byte_serialize(tool.as_bytes()));
        let structured = self.post_json(&format!("/api/tools/{name}"), arguments).await?;
        Ok(Output { text: structured.to_string(), structured, image: None })
    }

    pub async fn post_json(&self, path: &str, body: &Object) -> Result<Value> {
        let response = self.post(path, self.absent, |request| request.json(body)).await?;
        let (status, text) = (response.status(), response.text().await.map_err(|_| lost())?);
        text.parse().ok().filter(|_| status.is_success()).ok_or_else(|| refusal(status, &text))
    }

    pub async fn request(
        &self,
        method: &str,
        mut params: Value,
        progress: Option<Progress>,
    ) -> Result<Value> {
        if progress.is_some() {
            params["_meta"]["progressToken"] = 1.into();
        }
        let mut messages = self.send(method, params, self.absent).await?;
        while let Some(mut message) = messages.next().await {
            if let Some(error) = message.get("error") {
                let ours = Error::from_body(&error["data"].to_string());
                let code = if error["data"]["uri"].is_null() {
                    Code::Internal
                } else {
                    Code::SessionNotFound
                };
                return Err(
                    ours.unwrap_or(code.because(error["message"].as_str().unwrap_or_default()))
                );
            }
            if let Some(result) = message.get_mut("result") {
                return Ok(result.take());
            }
            if let Some((progress, text)) =
                progress.as_ref().zip(message["params"]["message"].as_str())
            {
                progress.send_replace(text.into());
            }
        }
        Err(lost())
    }

    /// Sends a request once, and returns the messages that answer it.
    pub async fn send(
        &self,
        method: &str,
        mut params: Value,
        absent: Absent,
    ) -> Result<BoxStream<'static, Value>> {
        let meta = &mut params["_meta"];
        meta["io.modelcontextprotocol/protocolVersion"] = REVISION.into();
        meta["io.modelcontextprotocol/clientInfo"] = json!({"name": "wharf", "version": VERSION});
        meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
        let name = params["name"].as_str().or(params["uri"].as_str()).map(header_text);
        let mut body = json!({"jsonrpc": "2.0", "id": 1, "method": method});
        body["params"] = params;

        let sent = self.post("/mcp", absent, |request| {
            let request = request
                .header(ACCEPT, "application/json, text/event-stream")
                .header("mcp-protocol-version", REVISION)
                .header("mcp-method", method);
            name.iter().fold(request, |request, name| request.header("mcp-name", name)).json(&body)
        });
        messages(sent.await?).await
    }

    async fn post(
        &self,
        path: &str,
        absent: Absent,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let mut attempts = 0;
        loop {
            let found = self.target.locate(absent).await;
            let (url, token) =
                found.map_err(|error| Code::Unavailable.because(format!("{error:#}")))?;
            attempts += 1;
            match fill(self.http.post(format!("{url}{path}")).bearer_auth(token.expose()))
                .send()
                .await
            {
                Ok(response) => return Ok(response),
                Err(error) if !error.is_connect() => return Err(lost()),
                Err(_) if attempts < CONNECT_ATTEMPTS => {
                    tokio::time::sleep(crate::daemon::POLL).await
                }
                Err(error) => {
                    let cause = anyhow::Error::new(error).root_cause().to_string();
                    return Err(Code::Unavailable.because(format!(
                        "No host answers at {url}: {cause}. Start it with `wharf serve`."
                    )));
                }
            }
        }
    }
}

impl Client for Remote {
    async fn call_tool(&self, tool: &str, arguments: Object) -> Result<Output> {
        self.call_with_progress(tool, arguments, None).await
    }
}

fn http_client(url: &Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .connect_timeout(std::time::Duration::from_secs(15))
        .user_agent(format!("wharf/{VERSION}"))
        .redirect(reqwest::redirect::Policy::none());
    let builder = if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) };
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse::<std::net::IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

async fn messages(response: Response) -> Result<BoxStream<'static, Value>> {
    let (status, kind) = (response.status(), response.headers().get(CONTENT_TYPE));
    if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
        let events = SseStream::from_bytes_stream(response.bytes_stream());
        let events = events.take_while(|event| std::future::ready(event.is_ok()));
        return Ok(events.filter_map(|event| async { event.ok()?.data?.parse().ok() }).boxed());
    }
    let body = response.bytes().await.map_err(|_| lost())?;
    match serde_json::from_slice::<Value>(&body) {
        Ok(message) if message.get("jsonrpc").is_some() => Ok(stream::iter([message]).boxed()),
        _ => Err(refusal(status, &String::from_utf8_lossy(&body))),
    }
}

fn refusal(status: StatusCode, text: &str) -> Error {
    Error::from_body(text).unwrap_or_else(|| {
        Code::Unavailable.because(format!("The answer ({status}) is not Wharf's: {text:.300}"))
    })
}

/// A later host may know codes that this build does not.
fn reported(text: &str) -> Error {
    Error::from_body(text).unwrap_or_else(|| Code::Internal.because(text))
}

fn lost() -> Error {
    Code::Unavailable.because(
        "The connection to the host was lost. The call may have arrived, so it was not sent again: \
         check with session_status or session_history before you repeat it.",
    )
}

/// MCP's form for text in a header.
fn header_text(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.starts_with("=?") {
        return text.to_owned();
    }
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}

/// On one machine, a relative folder and the programs on `PATH` are the caller's, not the host's.
fn add_surroundings(arguments: &mut Object) {
    if arguments.get("template").and_then(Value::as_str).is_some_and(|name| !name.is_empty()) {
        return;
    }
    if let Some(Value::String(cwd)) = arguments.get_mut("cwd")
        && let Ok(absolute) = std::path::absolute(Home::expand(Path::new(cwd)))
    {
        *cwd = absolute.to_string_lossy().into_owned();
    }
    let given = match arguments.get("env") {
        None | Some(Value::Null) => Some(json!([])),
        Some(Value::String(text)) if text.is_empty() => Some(json!([])),
        Some(Value::String(text)) => text.parse().ok(),
        Some(given) => Some(given.clone()),
    };
    if let (Some(Value::Array(mut env)), Ok(path)) = (given, std::env::var("PATH")) {
        // First, so that a PATH in the call wins.
        env.insert(0, format!("PATH={path}").into());
        arguments.insert("env".into(), env.into());
    }
}
