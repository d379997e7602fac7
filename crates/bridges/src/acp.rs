//! `wharf acp`: the Agent Client Protocol on stdio, by which an editor drives durable sessions.

mod inbox;
mod turns;
mod updates;

use std::sync::Arc;

use agent_client_protocol::{
    ConnectionTo, Error, Responder, UntypedMessage, UntypedRole, on_receive_notification,
    on_receive_request,
};
use serde_json::{Value, json};
use wharfd_client::{Beat, Follower, Remote};
use wharfd_protocol::{Object, Result};

use self::inbox::{Inbox, Post};
use self::updates::Updates;
use crate::VERSION;

/// Serves until stdin ends; turns go on. `defaults` are arguments for each `session_new`.
pub async fn acp(remote: Remote, defaults: Object) -> anyhow::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let (canceller, defaults) = (remote.clone(), Arc::new(defaults));
    let post = Post::default();
    let notices = post.clone();
    let serving = UntypedRole
        .builder()
        .on_receive_request(
            async move |request: UntypedMessage,
                        responder: Responder<Value>,
                        connection: ConnectionTo<UntypedRole>| {
                let (remote, defaults) = (remote.clone(), defaults.clone());
                let (session, inbox) =
                    (request.params["sessionId"].clone(), post.announce(&request));
                let editor = Editor { remote, defaults, connection, session };
                // A handler holds up the connection, and a prompt lasts as long as its turn.
                tokio::spawn(editor.serve(request, responder, inbox));
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |message: UntypedMessage, _| {
                if message.method == "session/cancel" {
                    notices.announce(&message);
                    let _ = canceller
                        .ask("session_cancel", json!({"session_id": message.params["sessionId"]}))
                        .await;
                }
                Ok(())
            },
            on_receive_notification!(),
        );
    let until_closed = async |connection: ConnectionTo<UntypedRole>| {
        connection.incoming_closed().await;
        Ok(())
    };
    Ok(serving.connect_with(wharfd_agent::acp_transport(input, output), until_closed).await?)
}

/// The editor, as one of its requests sees it.
struct Editor {
    remote: Remote,
    defaults: Arc<Object>,
    connection: ConnectionTo<UntypedRole>,
    /// The session that the request names.
    session: Value,
}

impl Editor {
    async fn serve(self, request: UntypedMessage, responder: Responder<Value>, mut inbox: Inbox) {
        let UntypedMessage { method, params } = request;
        let mut loaded = None;
        let answered = match &*method {
            "initialize" => Ok(json!({
                "protocolVersion": 1,
                "agentInfo": {"name": "wharf", "title": "Wharf", "version": VERSION},
                "agentCapabilities": {
                    "loadSession": true,
                    "promptCapabilities": {"embeddedContext": true},
                    "mcpCapabilities": {"http": true},
                    "sessionCapabilities": {"list": {}, "resume": {}},
                },
                "authMethods": [],
            })),
            "session/new" => self.open(&params).await,
            "session/list" => self.list(&params).await,
            "session/resume" => self.take_servers(&self.session, &params).await,
            "session/load" => self.load(&params).await.map(|status| {
                loaded = Some(status);
                json!({})
            }),
            "session/prompt" => self.prompt(&params["prompt"], &mut inbox).await,
            _ => return drop(responder.respond_with_error(Error::method_not_found())),
        };
        let _ = responder.respond_with_result(answered.map_err(|error| {
            let code = match error.code.status() {
                400 => -32602,
                404 => -32002,
                _ => -32603,
            };
            Error::new(code, error.message.clone()).data(error.body())
        }));
        if let Some(status) = loaded {
            self.watch(&status, inbox).await;
        }
    }

    async fn open(&self, params: &Value) -> Result<Value> {
        let mut arguments = json!(self.defaults);
        arguments["cwd"] = params["cwd"].clone();
        let id = self.remote.ask("session_new", arguments).await?["session_id"].take();
        if let Err(error) = self.take_servers(&id, params).await {
            // The editor never learns of the session, so nobody else would remove it.
            let _ =
                self.remote.ask("session_close", json!({"session_id": id, "delete": true})).await;
            return Err(error);
        }
        Ok(json!({"sessionId": id}))
    }

    async fn take_servers(&self, session: &Value, params: &Value) -> Result<Value> {
        let name = |named: &Value| named["name"].as_str().unwrap_or_default().to_owned();
        let pairs = |pairs: &Value| {
            items(pairs).map(|pair| (name(pair), pair["value"].clone())).collect::<Object>()
        };
        let servers = items(&params["mcpServers"]).map(|it| {
            let args = Vec::from_iter(items(&it["args"]));
            let address = json!({
                "command": it["command"], "args": args, "env": pairs(&it["env"]),
                "url": it["url"], "headers": pairs(&it["headers"]),
            });
            (name(it), address)
        });
        self.remote
            .ask(
                "session_set_servers",
                json!({"session_id": session, "servers": servers.collect::<Object>()}),
            )
            .await?;
        Ok(json!({}))
    }

    async fn list(&self, params: &Value) -> Result<Value> {
        let cwd =
            params["cwd"].as_str().map(|cwd| std::fs::canonicalize(cwd).unwrap_or(cwd.into()));
        let (mut sessions, mut cursor) = (Vec::new(), params["cursor"].clone());
        loop {
            let mut page = self.remote.ask("session_list", json!({"cursor": cursor})).await?;
            let here = items(&page["sessions"]).filter(|it| {
                cwd.as_ref().is_none_or(|cwd| it["workspace"].as_str() == cwd.to_str())
            });
            sessions.extend(here.map(|it| {
                json!({
                    "sessionId": it["session_id"], "cwd": it["workspace"],
                    "title": it["name"], "updatedAt": it["updated_at"],
                })
            }));
            cursor = page["next_cursor"].take();
            if cursor.is_null() || !sessions.is_empty() {
                return Ok(json!({"sessions": sessions, "nextCursor": cursor}));
            }
        }
    }

    async fn call(&self, tool: &str, mut arguments: Value) -> Result<Value> {
        arguments["session_id"] = self.session.clone();
        self.remote.ask(tool, arguments).await
    }

    /// Replays the session, and returns its status at the point that was reached.
    async fn load(&self, params: &Value) -> Result<Value> {
        let status = self.call("session_status", json!({})).await?;
        let (mut follower, mut updates) =
            (Follower::new(&self.remote, &status, 0), Updates::new(&status));
        loop {
            match follower.next().await? {
                Beat::CaughtUp => break,
                beat => self.notify(updates.of(&beat)),
            }
        }
        self.take_servers(&self.session, params).await?;
        Ok(status)
    }

    fn notify(&self, update: Option<Value>) {
        if let Some(update) = update {
            let params = json!({"sessionId": self.session, "update": update});
            let _ = self
                .connection
                .send_notification(UntypedMessage { method: "session/update".into(), params });
        }
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
