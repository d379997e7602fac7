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
//!
//! The messages are small structs here, and not the ACP library's types, so that a request may omit
//! the fields that Wharf does not use.

mod editor;
mod inbox;
mod requests;
mod sessions;
mod turns;
mod updates;

use std::sync::Arc;

use agent_client_protocol::{
    ConnectionTo, Error, Responder, UntypedMessage, UntypedRole, on_receive_notification,
    on_receive_request,
};
use serde_json::{Value, json};
use wharfd_client::{Client, RemoteHost};
use wharfd_protocol::Result;
use wharfd_protocol::tools::{SessionCancel, SessionNew};

use self::editor::Editor;
use self::inbox::{Inbox, Inboxes};
use self::requests::{CANCEL, LOAD, PROMPT, parse};
use self::turns::EditorSession;

/// Serves until stdin ends. `defaults` has the settings for each session that the editor opens.
pub async fn serve_acp(host: RemoteHost, defaults: SessionNew) -> anyhow::Result<()> {
    let bridge = Arc::new(Bridge { host, defaults, inboxes: Inboxes::default() });
    let for_notifications = bridge.clone();
    let server = UntypedRole
        .builder()
        .on_receive_request(
            async move |request: UntypedMessage,
                        responder: Responder<Value>,
                        connection: ConnectionTo<UntypedRole>| {
                let inbox =
                    bridge.inboxes.announce(requests::session_id(&request.params), &request.method);
                // A handler blocks the connection until it returns, and a prompt lasts as long as
                // its turn, so each request gets a task.
                tokio::spawn(bridge.clone().respond(request, responder, connection, inbox));
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |message: UntypedMessage, _| {
                if message.method == CANCEL {
                    for_notifications.cancel(requests::session_id(&message.params)).await;
                }
                Ok(())
            },
            on_receive_notification!(),
        );
    let until_closed = async |connection: ConnectionTo<UntypedRole>| {
        connection.incoming_closed().await;
        Ok(())
    };
    let (input, output) = rmcp::transport::io::stdio_pipes();
    Ok(server.connect_with(wharfd_agent::acp_transport(input, output), until_closed).await?)
}

struct Bridge {
    host: RemoteHost,
    defaults: SessionNew,
    inboxes: Inboxes,
}

impl Bridge {
    async fn respond(
        self: Arc<Self>,
        UntypedMessage { method, params }: UntypedMessage,
        responder: Responder<Value>,
        connection: ConnectionTo<UntypedRole>,
        mut inbox: Inbox,
    ) {
        let (host, id) = (&self.host, requests::session_id(&params));
        let session = EditorSession::new(host, &id, Editor::new(connection, &id));
        let mut loaded = None;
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
                PROMPT => json!({"stopReason": session.prompt(parse(params)?, &mut inbox).await?}),
                _ => return Ok(None),
            }))
        }
        .await;
        let result =
            result.map_err(rpc_error).and_then(|it| it.ok_or_else(Error::method_not_found));
        let _ = responder.respond_with_result(result);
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

fn rpc_error(error: wharfd_protocol::Error) -> Error {
    const INVALID_PARAMS: i32 = -32602;
    const RESOURCE_NOT_FOUND: i32 = -32002;
    const INTERNAL_ERROR: i32 = -32603;
    let code = match error.code.status() {
        400 => INVALID_PARAMS,
        404 => RESOURCE_NOT_FOUND,
        _ => INTERNAL_ERROR,
    };
    Error::new(code, error.message.clone()).data(error.body())
}
