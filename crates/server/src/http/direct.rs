//! The commonest MCP request, answered without rmcp, whose service for one request costs more than
//! most tools do: a sound `tools/call` that wants nothing but its result.
//!
//! Nothing is refused here. Whatever differs from that shape in any way is left to rmcp.

use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use axum::response::{IntoResponse, Response};
use rmcp::model::{
    ClientCapabilities, Implementation, ProtocolVersion, RequestId, ServerJsonRpcMessage,
    ServerResult,
};
use serde::Deserialize;
use wharfd_host::{Host, Object, Principal};

use crate::mcp::{REPORTING, encode, result};

const MODERN: &str = "2026-07-28";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message<'a> {
    jsonrpc: &'a str,
    id: RequestId,
    method: &'a str,
    params: Params,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    name: String,
    arguments: Object,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    revision: String,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: ClientCapabilities,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    _client: Option<Implementation>,
}

pub(super) struct PlainCall(RequestId, Params);

impl PlainCall {
    pub fn read(request: &Parts, body: &[u8], is_stateful: bool) -> Option<Self> {
        let is_object = body.trim_ascii_start().starts_with(b"{");
        let Message { jsonrpc, id, method, params } =
            serde_json::from_slice(body).ok().filter(|_| is_object)?;
        let is = |name: &str, value: &str| request.headers.get_all(name).iter().eq([value]);
        let is_sound = match &params.meta {
            Some(Meta { revision, .. }) => {
                revision == MODERN
                    && is("mcp-protocol-version", MODERN)
                    && is("mcp-method", method)
                    && is("mcp-name", &params.name)
            }
            None => {
                let mut earlier = ProtocolVersion::KNOWN_VERSIONS
                    .iter()
                    .map(|it| it.as_str())
                    .filter(|it| *it < MODERN);
                !is_stateful && earlier.any(|revision| is("mcp-protocol-version", revision))
            }
        };
        let is_call = request.method == Method::POST
            && (jsonrpc, method) == ("2.0", "tools/call")
            && is("content-type", "application/json");
        // A turn may become a task or put a question, if the client has either.
        let is_conversant = params.meta.as_ref().is_some_and(|Meta { capabilities, .. }| {
            capabilities.elicitation.is_some() || capabilities.supports_tasks()
        });
        let wants_more = is_conversant && REPORTING.contains(&&*params.name);
        (is_call && is_sound && !wants_more).then_some(Self(id, params))
    }

    pub async fn answer(self, host: Arc<Host>, principal: Principal) -> Response {
        let Self(id, Params { name, arguments, meta }) = self;
        let outcome = host.call(&principal, &name, arguments, None).await;
        let mut result = ServerResult::CallToolResult(result(outcome));
        if meta.is_none() {
            result.strip_result_type_for_legacy_peer();
        }
        let body = encode(&ServerJsonRpcMessage::response(result, id));
        ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
    }
}
