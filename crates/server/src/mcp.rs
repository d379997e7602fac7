//! MCP over the tool table. One handler serves both HTTP, where the host is in this process, and
//! the stdio bridge, where it is not; all it needs of either is a [`Backend`].

mod approvals;
mod calls;
mod factory;
mod handler;
mod resources;
mod tasks;

use std::time::Duration;

use futures::stream::BoxStream;
use rmcp::ErrorData;
use rmcp::model::ServerJsonRpcMessage;
use serde_json::Value;
use wharfd_host::{Code, Error, Object, Output, Principal, Progress, Result};

pub(crate) use self::approvals::FormDelivery;
pub(crate) use self::calls::{ClientFeatures, progress_notifications, respond};
pub(crate) use self::factory::Local;
pub use self::factory::{Factory, Mode};
pub(crate) use self::handler::Caller;
pub use self::handler::Handler;
pub use self::resources::transcript_uri;

/// Marks a request whose client reads no stream, and so cannot be asked anything on one.
#[derive(Clone)]
pub(crate) struct JsonOnly;

pub trait Backend: Send + Sync + 'static {
    /// Those that the principal may call.
    fn tools(
        &self,
        principal: &Principal,
    ) -> impl Future<Output = Result<Vec<rmcp::model::Tool>>> + Send;

    fn call(
        &self,
        principal: &Principal,
        tool: &str,
        arguments: Object,
        progress: Option<Progress>,
    ) -> impl Future<Output = Result<Output>> + Send;

    fn transcript(
        &self,
        principal: &Principal,
        session: &str,
    ) -> impl Future<Output = Result<String>> + Send;

    /// Yields once it is watching, so that nothing falls between a read and the watch, and then
    /// whenever the session's log has grown.
    fn changes(
        &self,
        principal: &Principal,
        session: &str,
    ) -> impl Future<Output = Result<BoxStream<'static, ()>>> + Send;

    /// The longest that a waiting call stays silent.
    fn heartbeat(&self) -> Duration;
}

/// A failure outside a tool call, where MCP has only JSON-RPC errors.
fn protocol_error(error: Error) -> ErrorData {
    let data = Some(error.body());
    match error.code {
        Code::InvalidArgument | Code::Forbidden | Code::SessionNotFound | Code::NotFound => {
            ErrorData::invalid_params(error.message, data)
        }
        _ => ErrorData::internal_error(error.message, data),
    }
}

/// Most of a message is a file's text, which `sonic_rs` escapes several times as fast as `serde_json`.
pub fn encode(message: &ServerJsonRpcMessage) -> Vec<u8> {
    sonic_rs::to_vec(message).expect("it is made of JSON")
}

/// The fields of a JSON object.
pub fn object(value: Value) -> Object {
    if let Value::Object(object) = value { object } else { Object::new() }
}
