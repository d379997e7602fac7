//! `wharf mcp`: MCP on stdio. It runs the server's own MCP handler, with a backend that forwards
//! each request to the host. `stdio` is the transport.

mod stdio;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use rmcp::ServiceExt;
use rmcp::model::Tool;
use rmcp::service::ServerInitializeError;
use serde_json::Value;
use wharfd_client::{Client, RemoteHost, StartPolicy};
use wharfd_host::{Principal, Progress};
use wharfd_protocol::tools::SessionStatus;
use wharfd_protocol::{Code, Object, Output, Result, SESSION_ID};
use wharfd_server::{Backend, Handler, Mode, transcript_uri};

/// How long the last responses may take to be written after stdin ends.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
/// The host sends heartbeats of its own. The bridge's cover the time while a host starts.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(15);
/// How often a subscription tries to reconnect while no host is running.
const RESUBSCRIBE_INTERVAL: Duration = Duration::from_millis(500);

/// Serves until stdin ends. `default_session` is used for calls that name no session.
pub async fn serve_mcp(host: RemoteHost, default_session: Option<String>) -> anyhow::Result<()> {
    let backend = Arc::new(Bridge { host, default_session });
    // This principal is a placeholder. The host identifies the caller by its token.
    let handler = Handler::new(backend, Mode::Injected(Principal::owner()));
    let (transport, writer) = stdio::transport();
    match handler.serve(transport).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        serving => drop(serving?.waiting().await?),
    }
    let _ = tokio::time::timeout(FLUSH_TIMEOUT, writer).await;
    Ok(())
}

struct Bridge {
    host: RemoteHost,
    default_session: Option<String>,
}

impl Backend for Bridge {
    async fn tools(&self, _: &Principal) -> Result<Vec<Tool>> {
        let mut tools: Vec<Tool> = self.host.list_tools().await?;
        if let Some(default) = &self.default_session {
            for tool in &mut tools {
                make_session_optional(Arc::make_mut(&mut tool.input_schema), default);
            }
        }
        Ok(tools)
    }

    async fn call(
        &self,
        _: &Principal,
        tool: &str,
        mut arguments: Object,
        progress: Option<Progress>,
    ) -> Result<Output> {
        let Some(default) = &self.default_session else {
            return self.host.call_with_progress(tool, arguments, progress).await;
        };
        // Only the host knows which tools take a session, so try the call as it is first. A call
        // that fails for lack of a session has had no effect, and is safe to repeat.
        match self.host.call_with_progress(tool, arguments.clone(), progress.clone()).await {
            Err(error) if error.code == Code::SessionRequired => {
                arguments.insert(SESSION_ID.into(), default.as_str().into());
                self.host.call_with_progress(tool, arguments, progress).await
            }
            outcome => outcome,
        }
    }

    async fn transcript(&self, _: &Principal, session: &str) -> Result<String> {
        self.host.read_resource(&transcript_uri(session)).await
    }

    async fn changes(&self, _: &Principal, session: &str) -> Result<BoxStream<'static, ()>> {
        // Fail at once if the session does not exist, because the stream below retries any error.
        self.host.call_raw(Some(session), SessionStatus {}).await?;
        // A subscription must not restart a host that someone stopped.
        let host = self.host.with_start_policy(StartPolicy::Never);
        let uri = transcript_uri(session);
        let delays = stream::iter([Duration::ZERO]).chain(stream::repeat(RESUBSCRIBE_INTERVAL));
        let connections = delays.filter_map(move |delay| {
            let (host, uri) = (host.clone(), uri.clone());
            async move {
                tokio::time::sleep(delay).await;
                host.watch_resource(&uri).await.ok()
            }
        });
        Ok(connections.flatten().boxed())
    }

    fn heartbeat(&self) -> Duration {
        HEARTBEAT_INTERVAL
    }
}

/// Edits a tool's input schema so that `session_id` is optional and its description names the default.
fn make_session_optional(schema: &mut Object, default: &str) {
    let properties = schema.get_mut("properties");
    let description = properties.and_then(|all| all.get_mut(SESSION_ID)?.get_mut("description"));
    if let Some(Value::String(text)) = description {
        *text += &format!(" Default: {default}.");
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name != SESSION_ID);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_default_session_changes_only_the_session_argument() {
        let schema = |description, required: &[&str]| json!({"properties": {"session_id": {"description": description}}, "required": required});
        for (given, expected) in [
            (schema("An id.", &["session_id", "path"]), schema("An id. Default: s.", &["path"])),
            (json!({"properties": {}}), json!({"properties": {}})),
        ] {
            let mut schema = serde_json::from_value(given).unwrap();
            make_session_optional(&mut schema, "s");
            assert_eq!(Value::Object(schema), expected);
        }
    }
}
