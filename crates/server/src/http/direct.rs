//! The commonest MCP request, answered without rmcp, whose service for one request costs more than
//! most tools do: a sound `tools/call` that wants nothing but its result.
//!
//! Nothing is refused here. Whatever differs from that shape in any way is left to rmcp.

use std::sync::Arc;

use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use rmcp::model::{
    ClientCapabilities, Implementation, ProtocolVersion, RequestId, ServerJsonRpcMessage,
    ServerResult,
};
use serde::Deserialize;
use wharfd_host::{Host, Object, Principal};

use crate::mcp::{REPORTING, result};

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
    _capabilities: ClientCapabilities,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    _client: Option<Implementation>,
}

pub(super) struct PlainCall(RequestId, Params);

impl PlainCall {
    pub fn read(headers: &HeaderMap, body: &[u8], is_stateful: bool) -> Option<Self> {
        let is_object = body.trim_ascii_start().starts_with(b"{");
        let Message { jsonrpc, id, method, params } =
            serde_json::from_slice(body).ok().filter(|_| is_object)?;
        let is = |name: &str, value: &str| headers.get_all(name).iter().eq([value]);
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
        let is_call =
            (jsonrpc, method) == ("2.0", "tools/call") && is("content-type", "application/json");
        (is_call && is_sound && !REPORTING.contains(&&*params.name)).then_some(Self(id, params))
    }

    pub async fn answer(self, host: Arc<Host>, principal: Principal) -> Response {
        let Self(id, Params { name, arguments, meta }) = self;
        let outcome = host.call(&principal, &name, arguments, None).await;
        // Its text comes twice.
        let mut body = Vec::with_capacity(
            512 + outcome.as_ref().map_or(0, |output| output.text.len() * 9 / 4),
        );
        let mut result = ServerResult::CallToolResult(result(outcome));
        if meta.is_none() {
            result.strip_result_type_for_legacy_peer();
        }
        serde_json::to_writer(&mut body, &ServerJsonRpcMessage::response(result, id))
            .expect("it is made of JSON");
        ([(CONTENT_TYPE, "application/json")], body).into_response()
    }
}
