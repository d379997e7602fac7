//! `wharf acp`: the Agent Client Protocol on stdio, through which an editor uses Wharf's sessions.
//!
//! | Module | Job |
//! |---|---|
//! | `sessions` | Opens, lists and resumes sessions |
//! | `turns` | Replays a session, runs prompts and asks for approvals |
//! | `editor` | Sends updates and permission requests to the editor |
//! | `updates` | Maps a session's events to ACP's updates |
//! | `requests` | The parameters of the editor's requests |
//! | `inbox` | Tells a running request about the editor's later messages |
//! | `connection` | Reads and writes JSON-RPC |
//!
//! The ACP library is not used. Its types would require fields that Wharf has no use for, and without them it
//! would only frame JSON-RPC, at a twentieth of the whole build's time.

mod connection;
mod editor;
mod inbox;
mod requests;
mod sessions;
mod turns;
mod updates;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use wharfd_client::{Client, RemoteHost};
use wharfd_protocol::Result;
use wharfd_protocol::tools::{SessionCancel, SessionNew};

use self::connection::{Call, Connection, RpcError};
use self::editor::Editor;
use self::inbox::{Inbox, Inboxes};
use self::requests::{CANCEL, LOAD, PROMPT, parse};
use self::turns::EditorSession;

const METHOD_NOT_FOUND: i32 = -32601;
/// How long requests may take once stdin has ended. A prompt counts only until the host has it.
const LAST_RESPONSES: Duration = Duration::from_secs(10);

/// Serves until stdin ends. `defaults` has the settings for each session that the editor opens.
pub async fn serve_acp(host: RemoteHost, defaults: SessionNew) -> anyhow::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let (connection, writer) = Connection::new(output);
    let bridge = Arc::new(Bridge { host, defaults, connection, inboxes: Inboxes::default() });
    let reader = async {
        let mut lines = std::pin::pin!(wharfd_agent::lines(input));
        let unanswered = TaskTracker::new();
        while let Some(line) = lines.next().await {
            let Some(Call { id, method, params }) = bridge.connection.receive(&line) else {
                continue;
            };
            let session = requests::session_id(&params);
            if let Some(id) = id {
                // A prompt lasts as long as its turn, so each request gets a task.
                let inbox = bridge.inboxes.announce(session, &method);
                tokio::spawn(bridge.clone().respond(id, method, params, inbox, unanswered.token()));
            } else if method == CANCEL {
                bridge.cancel(session).await;
            }
        }
        unanswered.close();
        let _ = tokio::time::timeout(LAST_RESPONSES, unanswered.wait()).await;
        bridge.connection.close();
        Ok(())
    };
    tokio::try_join!(reader, writer)?;
    Ok(())
}

struct Bridge {
    host: RemoteHost,
    defaults: SessionNew,
    connection: Connection,
    inboxes: Inboxes,
}

impl Bridge {
    async fn respond(
        self: Arc<Self>,
        request: Value,
        method: String,
        params: Value,
        mut inbox: Inbox,
        awaited: TaskTrackerToken,
    ) {
        let (host, id) = (&self.host, requests::session_id(&params));
        let session = EditorSession::new(host, &id, Editor::new(self.connection.clone(), &id));
        let (mut loaded, mut awaited) = (None, Some(awaited));
        let result: Result<Option<Value>> = async {
            Ok(Some(match &*method {
                "initialize" => capabilities(),
                "session/new" => {
                    json!({"sessionId": sessions::open(host, &self.defaults, parse(params)?).await?})
                }
                "session/list" => json!(sessions::list(host, parse(params)?).await?),
                "session/resume" => {
                    sessions::set_servers(host, &id, parse(params)?).await?;
                    json!({})
                }
                LOAD => {
                    let servers = parse(params)?;
                    let status = session.replay().await?;
                    sessions::set_servers(host, &id, servers).await?;
                    loaded = Some(status);
                    json!({})
                }
                PROMPT => {
                    let ended = session.prompt(parse(params)?, &mut inbox, || awaited = None);
                    json!({"stopReason": ended.await?})
                }
                _ => return Ok(None),
            }))
        }
        .await;
        let unknown = || RpcError::new(METHOD_NOT_FOUND, "Method not found");
        self.connection
            .respond(request, result.map_err(rpc_error).and_then(|it| it.ok_or_else(unknown)));
        drop(awaited);
        if let Some(status) = loaded {
            session.show_running_turn(&status, inbox).await;
        }
    }

    async fn cancel(&self, session: String) {
        self.inboxes.announce(session.clone(), CANCEL);
        // A notification has no response in which to report a failure.
        let _ = self.host.call_in(&session, SessionCancel::default()).await;
    }
}

fn capabilities() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": {"name": "wharf", "title": "Wharf", "version": env!("CARGO_PKG_VERSION")},
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"embeddedContext": true, "image": true},
            "mcpCapabilities": {"http": true},
            "sessionCapabilities": {"list": {}, "resume": {}},
        },
        "authMethods": [],
    })
}

fn rpc_error(error: wharfd_protocol::Error) -> RpcError {
    const INVALID_PARAMS: i32 = -32602;
    const RESOURCE_NOT_FOUND: i32 = -32002;
    const INTERNAL_ERROR: i32 = -32603;
    let code = match error.code.status() {
        400 => INVALID_PARAMS,
        404 => RESOURCE_NOT_FOUND,
        _ => INTERNAL_ERROR,
    };
    RpcError { code, message: error.message.clone(), data: error.body() }
}
