//! What the MCP handler needs of a host.

use std::time::Duration;

use futures::stream::BoxStream;
use rmcp::model::Tool;
use wharfd_client::Client;
use wharfd_host::{Principal, Progress};
use wharfd_protocol::{Object, Output, Result};

/// A host, either in this process or, for the stdio bridge, in another.
pub trait Backend: Send + Sync + 'static {
    /// The tools that the principal may call.
    fn tools(&self, principal: &Principal) -> impl Future<Output = Result<Vec<Tool>>> + Send;

    fn call(
        &self,
        principal: &Principal,
        tool: &str,
        arguments: Object,
        progress: Option<Progress>,
    ) -> impl Future<Output = Result<Output>> + Send;

    /// The newest part of the session's log, as Markdown.
    fn transcript(
        &self,
        principal: &Principal,
        session: &str,
    ) -> impl Future<Output = Result<String>> + Send;

    /// Yields whenever the session's log has grown. It also yields once as soon as it is watching, so
    /// a caller that reads after each item misses no change.
    fn changes(
        &self,
        principal: &Principal,
        session: &str,
    ) -> impl Future<Output = Result<BoxStream<'static, ()>>> + Send;

    /// The longest that a waiting call may go without sending progress.
    fn heartbeat(&self) -> Duration;
}

/// A [`Client`] for one MCP request. It calls the backend as the principal that sent the request.
pub(super) struct Caller<'a, B> {
    pub backend: &'a B,
    pub principal: Principal,
    /// Set if the MCP client asked for progress notifications.
    pub progress: Option<Progress>,
}

impl<B: Backend> Client for Caller<'_, B> {
    async fn call_tool(&self, tool: &str, arguments: Object) -> Result<Output> {
        self.backend.call(&self.principal, tool, arguments, self.progress.clone()).await
    }
}
