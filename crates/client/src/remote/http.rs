//! Sends HTTP requests to a host. A request that may have arrived is never sent again.

use std::future::ready;
use std::net::IpAddr;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use sse_stream::SseStream;
use url::Url;
use wharfd_protocol::{Code, Error, Object, Result};

use super::mcp::{McpRequest, Message, REVISION};
use crate::VERSION;
use crate::daemon::POLL_INTERVAL;
use crate::locate::{Endpoint, StartPolicy, Target};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A failed connection is safe to retry, because the host has not received the call. The host may
/// just have been replaced by one on another port.
const CONNECT_ATTEMPTS: u32 = 3;

#[derive(Clone)]
pub(super) struct Transport {
    pub target: Target,
    pub start_policy: StartPolicy,
    pub http: reqwest::Client,
}

impl Transport {
    pub fn new(target: Target) -> reqwest::Result<Self> {
        let (is_https, is_local) = match &target {
            Target::Url(url) => (url.scheme() == "https", is_loopback(url)),
            Target::Home { .. } | Target::Port { .. } => (false, true),
        };
        let mut builder = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent(format!("wharf/{VERSION}"))
            .redirect(reqwest::redirect::Policy::none());
        if !is_https {
            // Loading the system's certificates is slow, and fails where there are none.
            builder = builder.tls_certs_only([]);
        }
        if is_local {
            // To a proxy, a loopback address means the proxy's own machine.
            builder = builder.no_proxy();
        }
        Ok(Self { target, start_policy: StartPolicy::Always, http: builder.build()? })
    }

    pub async fn locate(&self) -> anyhow::Result<Endpoint> {
        self.target.locate(self.start_policy).await
    }

    pub async fn post_json<T: DeserializeOwned>(&self, path: &str, body: &Object) -> Result<T> {
        let response = self.post(path, |request| request.json(body)).await?;
        let status = response.status();
        let text = response.text().await.map_err(|_| connection_lost())?;
        match serde_json::from_str(&text) {
            Ok(result) if status.is_success() => Ok(result),
            _ => Err(response_error(status, &text)),
        }
    }

    /// Returns the messages that the host sends back: any notifications, and then the response.
    pub async fn post_mcp(&self, request: McpRequest) -> Result<BoxStream<'static, Message>> {
        let response = self.post("/mcp", |builder| {
            let mut builder = builder
                .header(ACCEPT, "application/json, text/event-stream")
                .header("mcp-protocol-version", REVISION)
                .header("mcp-method", request.method);
            if let Some(name) = &request.name_header {
                builder = builder.header("mcp-name", name);
            }
            builder.json(&request.body)
        });
        read_messages(response.await?).await
    }

    async fn post(
        &self,
        path: &str,
        build: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let mut attempts = 0;
        loop {
            let located = self.locate().await;
            let Endpoint { url, token } =
                located.map_err(|error| Code::Unavailable.because(format!("{error:#}")))?;
            let request = build(self.http.post(format!("{url}{path}")).bearer_auth(token.expose()));
            attempts += 1;
            match request.send().await {
                Ok(response) => return Ok(response),
                Err(error) if !error.is_connect() => return Err(connection_lost()),
                Err(_) if attempts < CONNECT_ATTEMPTS => tokio::time::sleep(POLL_INTERVAL).await,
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

async fn read_messages(response: Response) -> Result<BoxStream<'static, Message>> {
    let (status, content_type) = (response.status(), response.headers().get(CONTENT_TYPE));
    if content_type.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream")) {
        let messages = SseStream::from_bytes_stream(response.bytes_stream())
            .take_while(|event| ready(event.is_ok()))
            .filter_map(|event| async { serde_json::from_str(&event.ok()?.data?).ok() });
        return Ok(messages.boxed());
    }
    let body = response.bytes().await.map_err(|_| connection_lost())?;
    match serde_json::from_slice::<Message>(&body) {
        Ok(message) => Ok(stream::iter([message]).boxed()),
        Err(_) => Err(response_error(status, &String::from_utf8_lossy(&body))),
    }
}

/// The host's error, or else a description of what something other than a host sent, such as a proxy.
fn response_error(status: StatusCode, body: &str) -> Error {
    Error::from_body(body).unwrap_or_else(|| {
        Code::Unavailable.because(format!("The response ({status}) is not from Wharf: {body:.300}"))
    })
}

pub(super) fn connection_lost() -> Error {
    Code::Unavailable.because(
        "The connection to the host was lost. The call may have arrived, so it was not sent again: \
         check with session_status or session_history before you repeat it.",
    )
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}
