//! The quick path: serves a `tools/call` over HTTP without rmcp.
//!
//! rmcp starts a service, with tasks and channels, for each request, which costs more than most tools
//! do. The quick path takes the calls that need no transport session, and runs them with the same
//! code as the rmcp handler, so progress, tasks and approval round trips all work.
//!
//! It never rejects a request. Any request that is unusual or invalid is left to rmcp.

use std::marker::PhantomData;
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, InputResponses, JsonObject, ProgressNotification,
    ProgressToken, ProtocolVersion, RequestId, ServerJsonRpcMessage, ServerNotification,
    ServerResult,
};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use tracing::Instrument;
use wharfd_host::Principal;

use super::approvals::FormDelivery;
use super::backend::{Backend, Caller};
use super::calls::{ClientFeatures, progress_notifications, respond};
use super::local::LocalBackend;
use super::results::encode;
use super::transport_sessions::TRANSPORT_SESSION;
use crate::http::event_stream;

/// The revision of MCP that has no handshake. Each of its requests names the client's capabilities.
const MODERN: &str = "2026-07-28";

/// A valid `tools/call` that the quick path can serve.
pub(super) struct QuickCall {
    id: RequestId,
    params: CallToolRequestParams,
    is_modern: bool,
    features: ClientFeatures<'static>,
    progress_token: Option<ProgressToken>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message<'a> {
    jsonrpc: &'a str,
    id: RequestId,
    method: &'a str,
    #[serde(borrow)]
    params: ObjectOnly<Params<'a>>,
}

/// Unlike rmcp's type, this reads `_meta` without building a JSON value of it first.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params<'a> {
    name: String,
    #[serde(default, deserialize_with = "not_null")]
    arguments: Option<JsonObject>,
    #[serde(default, deserialize_with = "not_null")]
    input_responses: Option<InputResponses>,
    #[serde(default, deserialize_with = "not_null")]
    request_state: Option<String>,
    #[serde(rename = "_meta", borrow)]
    meta: Option<ObjectOnly<Meta<'a>>>,
}

#[derive(Default, Deserialize)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    revision: Option<&'a str>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<ClientCapabilities>,
    #[serde(rename = "progressToken")]
    progress_token: Option<ProgressToken>,
}

fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

impl QuickCall {
    /// Returns `None` if the request must go to rmcp. `is_stateful` is the host's MCP mode.
    pub fn parse(request: &Parts, body: &[u8], is_stateful: bool) -> Option<Self> {
        let ObjectOnly(Message { jsonrpc, id, method, params: ObjectOnly(params) }) =
            serde_json::from_slice(body).ok()?;
        let has_header = |name: &str, value: &str| request.headers.get_all(name).iter().eq([value]);
        let is_call = request.method == Method::POST
            && (jsonrpc, method) == ("2.0", "tools/call")
            && has_header("content-type", "application/json")
            && request.headers.get_all(TRANSPORT_SESSION).iter().count() <= 1;

        let Params { name, arguments, input_responses, request_state, meta } = params;
        let Meta { revision, capabilities, progress_token } =
            meta.map(|it| it.0).unwrap_or_default();
        let mut params = CallToolRequestParams::new(name);
        (params.arguments, params.input_responses, params.request_state) =
            (arguments, input_responses, request_state);
        let is_valid = match (revision, &capabilities) {
            (Some(revision), Some(_)) => {
                revision == MODERN
                    && has_header("mcp-protocol-version", MODERN)
                    && has_header("mcp-method", method)
                    && has_header("mcp-name", &params.name)
                    // rmcp would decode any other name in the header, or reject it.
                    && params.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            }
            // In stateful mode, an earlier revision's call belongs to a transport session, which
            // knows the client's capabilities and carries its answers and cancellations.
            (None, None) if !is_stateful => {
                let known = ProtocolVersion::KNOWN_VERSIONS.iter().map(ProtocolVersion::as_str);
                let mut earlier = known.filter(|revision| *revision < MODERN);
                earlier.any(|revision| has_header("mcp-protocol-version", revision))
            }
            _ => false,
        };
        (is_call && is_valid).then(|| Self {
            id,
            params,
            is_modern: revision.is_some(),
            features: ClientFeatures::new(capabilities.as_ref(), Some(FormDelivery::RoundTrip)),
            progress_token,
        })
    }

    /// Responds with JSON if the result is ready before the first progress notification or
    /// heartbeat is due, and otherwise with an event stream.
    pub async fn serve(
        self,
        backend: Arc<LocalBackend>,
        principal: Principal,
        reads_streams: bool,
    ) -> Response {
        tracing::trace!("the call takes the quick path");
        let Self { id, params, is_modern, features, progress_token } = self;
        let heartbeat = backend.heartbeat();
        let (progress, notifications) = progress_token
            .filter(|_| reads_streams)
            .map(|token| progress_notifications(token, heartbeat))
            .unzip();
        let call = async move {
            let caller = Caller { backend: &*backend, principal, progress };
            let mut result = ServerResult::from(respond(&caller, features, params).await);
            if !is_modern {
                result.strip_result_type_for_legacy_peer();
            }
            let body = encode(&ServerJsonRpcMessage::response(result, id));
            ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
        };
        let call = Box::pin(call.in_current_span());
        match notifications {
            Some(notifications) => {
                let events = notifications.map(|params| {
                    let progress = ServerNotification::from(ProgressNotification::new(params));
                    event_stream::event(&encode(&ServerJsonRpcMessage::notification(progress)))
                });
                event_stream::with_interim_events(call, events).await
            }
            None if reads_streams => event_stream::with_heartbeat(call, heartbeat).await,
            None => call.await,
        }
    }
}

/// Reads a struct only from a JSON object. serde would also read it from an array, which rmcp treats
/// as a batch or rejects.
struct ObjectOnly<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ObjectOnly<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = T;

            fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(fields))
            }
        }
        deserializer.deserialize_map(Fields(PhantomData)).map(Self)
    }
}

#[cfg(test)]
mod tests;
