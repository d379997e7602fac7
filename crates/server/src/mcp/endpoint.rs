//! The `/mcp` route. It reads a request, and gives it to the quick path or to rmcp.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use wharfd_config::{Config, McpMode};
use wharfd_host::Principal;
use wharfd_protocol::Code;

use super::factory::Factory;
use super::local::LocalBackend;
use super::quick_path::QuickCall;
use super::rmcp_service::RmcpService;
use crate::auth::Throttle;
use crate::http::{error_response, event_stream, read_body};

pub(crate) struct Endpoint {
    backend: Arc<LocalBackend>,
    rmcp: Arc<RmcpService>,
    mode: McpMode,
    max_request_bytes: usize,
}

impl Endpoint {
    pub fn new(config: &Config, factory: Factory, throttle: Arc<Throttle>) -> Self {
        Self {
            backend: factory.backend(),
            rmcp: Arc::new(RmcpService::new(config, factory, throttle)),
            mode: config.mcp_mode,
            max_request_bytes: config.limits.request_bytes,
        }
    }

    /// The request must have passed the authentication middleware.
    pub async fn handle(&self, request: Request) -> Response {
        let (parts, body) = request.into_parts();
        let principal = parts.extensions.get::<Principal>().expect("it is authenticated").clone();
        if !self.rmcp.may_use_transport_session(&parts.headers, &principal) {
            let message = "The transport session is gone. Initialize again.";
            return error_response(&Code::NotFound.because(message));
        }
        let body = match read_body(body, self.max_request_bytes).await {
            Ok(body) => body,
            Err(error) => return error_response(&error),
        };
        let reads_streams = event_stream::is_accepted(&parts.headers);
        match QuickCall::parse(&parts, &body, self.mode == McpMode::Stateful) {
            Some(call) => call.serve(self.backend.clone(), principal, reads_streams).await,
            // Boxed, so that the future of a call on the quick path stays small.
            None => Box::pin(self.rmcp.clone().serve(parts, body, reads_streams)).await,
        }
    }
}
