//! `wharf mcp`: MCP on stdio, for a host in another process. It is tied to no session and no host.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use rmcp::ServiceExt;
use rmcp::model::Tool;
use rmcp::service::ServerInitializeError;
use serde_json::{Value, json};
use wharfd_client::{Absent, Client, Remote};
use wharfd_host::{Principal, Progress};
use wharfd_protocol::tools::SessionStatus;
use wharfd_protocol::{Code, Object, Output, Result};
use wharfd_server::{Backend, Handler, Mode, transcript_uri};

const LAST_REPLIES: Duration = Duration::from_secs(1);
/// The host sends its own. These cover the time in which one starts.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// How often a subscription looks for a host that has gone.
const RESUBSCRIBE: Duration = Duration::from_millis(500);

/// Serves until stdin ends. `default_session` is for the calls that name none.
pub async fn bridge(remote: Remote, default_session: Option<String>) -> anyhow::Result<()> {
    let backend = Arc::new(Bridge { remote: Arc::new(remote), default_session });
    // The host decides who the caller is, by the token.
    let handler = Handler::new(backend, Mode::Injected(Principal::owner()));
    let (transport, written) = crate::stdio::transport();
    match handler.serve(transport).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        serving => drop(serving?.waiting().await?),
    }
    let _ = tokio::time::timeout(LAST_REPLIES, written).await;
    Ok(())
}

struct Bridge {
    remote: Arc<Remote>,
    default_session: Option<String>,
}

impl Backend for Bridge {
    async fn tools(&self, _: &Principal) -> Result<Vec<Tool>> {
        let mut tools = self.remote.request("tools/list", json!({}), None).await?["tools"].take();
        if let (Some(default), Some(tools)) = (&self.default_session, tools.as_array_mut()) {
            tools.iter_mut().for_each(|tool| offer_default(&mut tool["inputSchema"], default));
        }
        serde_json::from_value(tools).map_err(|error| Code::Internal.because(error.to_string()))
    }

    async fn call(
        &self,
        _: &Principal,
        tool: &str,
        mut arguments: Object,
        progress: Option<Progress>,
    ) -> Result<Output> {
        let Some(default) = &self.default_session else {
            return self.remote.call_with_progress(tool, arguments, progress).await;
        };
        // The host knows which tools take a session, and a call that lacks one has done nothing.
        match self.remote.call_with_progress(tool, arguments.clone(), progress.clone()).await {
            Err(error) if error.code == Code::SessionRequired => {
                arguments.insert("session_id".into(), default.as_str().into());
                self.remote.call_with_progress(tool, arguments, progress).await
            }
            outcome => outcome,
        }
    }

    async fn transcript(&self, _: &Principal, session: &str) -> Result<String> {
        let params = json!({"uri": transcript_uri(session)});
        let result = self.remote.request("resources/read", params, None).await?;
        Ok(result["contents"][0]["text"].as_str().unwrap_or_default().to_owned())
    }

    async fn changes(&self, _: &Principal, session: &str) -> Result<BoxStream<'static, ()>> {
        self.remote.call_raw(Some(session), SessionStatus {}).await?;
        let params = json!({"notifications": {"resourceSubscriptions": [transcript_uri(session)]}});
        let remote = self.remote.clone();
        let pauses = stream::iter([Duration::ZERO]).chain(stream::repeat(RESUBSCRIBE));
        let listens = pauses.filter_map(move |pause| {
            let (remote, params) = (remote.clone(), params.clone());
            async move {
                tokio::time::sleep(pause).await;
                // Watching is no reason to bring back a host that was stopped.
                remote.send("subscriptions/listen", params, Absent::Fail).await.ok()
            }
        });
        let updates = listens.flatten().filter_map(|message| async move {
            (message["method"] == "notifications/resources/updated").then_some(())
        });
        Ok(updates.boxed())
    }

    fn heartbeat(&self) -> Duration {
        HEARTBEAT
    }
}

fn offer_default(schema: &mut Value, default: &str) {
    if let Some(Value::String(text)) = schema.pointer_mut("/properties/session_id/description") {
        *text += &format!(" Default: {default}.");
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name != "session_id");
    }
}
