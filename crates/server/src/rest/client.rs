//! The [`Client`] through which a REST request calls the host.

use std::sync::Arc;

use wharfd_client::Client;
use wharfd_host::{Host, Principal};
use wharfd_protocol::{Object, Output, Result};

/// Calls the host in this process as the principal that sent the request.
pub(super) struct HostClient {
    pub host: Arc<Host>,
    pub principal: Principal,
}

impl Client for HostClient {
    async fn call_tool(&self, tool: &str, arguments: Object) -> Result<Output> {
        self.host.call(&self.principal, tool, arguments, None).await
    }
}
