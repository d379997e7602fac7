//! Connecting to an MCP server by URL, and following its redirects.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::{Handshake, McpServer};
use crate::http::http_client;

const MAX_REDIRECTS: usize = 5;

type Headers = HashMap<HeaderName, HeaderValue>;

impl McpServer {
    /// Connects over HTTP. Any of `headers` may be a credential, so they are sent only to the
    /// origin of `url`.
    pub async fn connect_url(
        name: &str,
        url: &str,
        headers: &BTreeMap<String, String>,
    ) -> Result<Self, String> {
        let configured =
            Url::parse(url).map_err(|error| format!("its url is not valid: {error}"))?;
        let headers = headers.iter().map(|(name, value)| {
            let parsed = name.parse().ok().zip(value.parse().ok());
            parsed.ok_or(format!("its header {name:?} is not valid"))
        });
        let headers = headers.collect::<Result<Headers, _>>()?;

        let mut url = configured.clone();
        for _ in 0..MAX_REDIRECTS {
            let is_configured = url.origin() == configured.origin();
            let sent = if is_configured { headers.clone() } else { Headers::new() };
            let redirect = Arc::new(OnceLock::new());
            let why = match Self::connect_within_origin(name, &url, sent, &redirect).await {
                Ok(server) => return Ok(server),
                Err(why) => why,
            };
            match redirect.get() {
                Some(next) if url.scheme() == "https" && next.scheme() != "https" => {
                    return Err("it redirects from https to an unencrypted URL".into());
                }
                Some(next) => url = next.clone(),
                None if is_configured || headers.is_empty() => return Err(why),
                None => {
                    return Err(format!(
                        "it redirects to {}, which is not sent its token or headers. If you trust \
                         that address, put it in url. Without them, the connection failed: {why}",
                        url.origin().ascii_serialization()
                    ));
                }
            }
        }
        Err("it redirects too many times".into())
    }

    /// Connects without leaving the origin of `url`. A redirect to another origin makes this fail,
    /// and its target is stored in `redirect`.
    async fn connect_within_origin(
        name: &str,
        url: &Url,
        headers: Headers,
        redirect: &Arc<OnceLock<Url>>,
    ) -> Result<Self, String> {
        let http = http_client(url)
            .redirect(within_origin(url.clone(), redirect.clone()))
            .referer(false)
            .build()
            .map_err(|error| error.to_string())?;
        let settings =
            StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
        let open = |handshake| {
            let transport =
                StreamableHttpClientTransport::with_client(http.clone(), settings.clone());
            Self::open(name, transport, handshake)
        };
        match open(Handshake::Discover).await {
            // An older server may answer an unknown method with a 500, or drop the connection.
            Err(_) if redirect.get().is_none() => open(Handshake::Initialize).await,
            opened => opened,
        }
    }
}

/// Follows 307 and 308 only, because the other redirects turn a POST into a GET.
fn within_origin(url: Url, redirect: Arc<OnceLock<Url>>) -> Policy {
    Policy::custom(move |attempt| {
        let keeps_method = [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT];
        if !keeps_method.contains(&attempt.status()) || attempt.previous().len() > MAX_REDIRECTS {
            attempt.stop()
        } else if attempt.url().origin() == url.origin() {
            attempt.follow()
        } else {
            let _ = redirect.set(attempt.url().clone());
            attempt.error("a redirect to another origin")
        }
    })
}
