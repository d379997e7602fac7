//! `wharf acp`: the Agent Client Protocol on stdio, by which an editor drives durable sessions.

mod updates;

use std::sync::Arc;

use agent_client_protocol::{
    ByteStreams, ConnectionTo, Error, Responder, UntypedMessage, UntypedRole,
    on_receive_notification, on_receive_request,
};
use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};
use serde_json::{Value, json};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};
use wharfd_host::{Code, Object, Result};
use wharfd_store::{Approval, StopReason};

use self::updates::Updates;
use crate::{Beat, Follower, Remote, VERSION, entry_of};

/// Serves until stdin ends; turns go on. `defaults` are arguments for each `session_new`.
pub async fn acp(remote: Remote, defaults: Object) -> anyhow::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let (canceller, defaults) = (remote.clone(), Arc::new(defaults));
    let serving = UntypedRole
        .builder()
        .on_receive_request(
            async move |request: UntypedMessage,
                        responder: Responder<Value>,
                        connection: ConnectionTo<UntypedRole>| {
                let editor =
                    Editor { remote: remote.clone(), defaults: defaults.clone(), connection };
                // A handler holds up the connection, and a prompt lasts as long as its turn.
                tokio::spawn(
                    async move { responder.respond_with_result(editor.answer(request).await) },
                );
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |message: UntypedMessage, _| {
                if message.method == "session/cancel" {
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
    Ok(serving
        .connect_with(ByteStreams::new(output.compat_write(), input.compat()), until_closed)
        .await?)
}

struct Editor {
    remote: Remote,
    defaults: Arc<Object>,
    connection: ConnectionTo<UntypedRole>,
}

impl Editor {
    async fn answer(
        &self,
        UntypedMessage { method, params }: UntypedMessage,
    ) -> std::result::Result<Value, Error> {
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
            "session/resume" => self.take_servers(&params["sessionId"], &params).await,
            "session/load" => self.load(&params).await,
            "session/prompt" => self.prompt(&params).await,
            _ => return Err(Error::method_not_found()),
        };
        answered.map_err(|error| {
            let code = match error.code.status() {
                400 => -32602,
                404 => -32002,
                _ => -32603,
            };
            Error::new(code, error.message.clone()).data(error.body())
        })
    }

    async fn open(&self, params: &Value) -> Result<Value> {
        let mut arguments = json!(self.defaults);
        arguments["cwd"] = params["cwd"].clone();
        let id = self.remote.ask("session_new", arguments).await?["session_id"].take();
        self.take_servers(&id, params).await?;
        Ok(json!({"sessionId": id}))
    }

    async fn take_servers(&self, session: &Value, params: &Value) -> Result<Value> {
        let name = |named: &Value| named["name"].as_str().unwrap_or_default().to_owned();
        let pairs = |pairs: &Value| {
            items(pairs).map(|pair| (name(pair), pair["value"].clone())).collect::<Object>()
        };
        let servers = items(&params["mcpServers"]).map(|it| {
            let args = Vec::from_iter(items(&it["args"]));
            (name(it), json!({"command": it["command"], "args": args, "env": pairs(&it["env"]), "url": it["url"], "headers": pairs(&it["headers"])}))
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
            sessions.extend(here.map(|it| json!({"sessionId": it["session_id"], "cwd": it["workspace"], "title": it["name"], "updatedAt": it["updated_at"]})));
            cursor = page["next_cursor"].take();
            if cursor.is_null() || !sessions.is_empty() {
                return Ok(json!({"sessions": sessions, "nextCursor": cursor}));
            }
        }
    }

    async fn status(&self, params: &Value) -> Result<Value> {
        self.remote.ask("session_status", json!({"session_id": params["sessionId"]})).await
    }

    async fn load(&self, params: &Value) -> Result<Value> {
        let status = self.status(params).await?;
        let (mut follower, mut updates) =
            (Follower::new(&self.remote, &status, 0), Updates::new(&status));
        loop {
            match follower.next().await? {
                Beat::CaughtUp => return self.take_servers(&params["sessionId"], params).await,
                beat => self.notify(params, updates.of(&beat)),
            }
        }
    }

    async fn prompt(&self, params: &Value) -> Result<Value> {
        let (session, text) = (&params["sessionId"], prompt_text(&params["prompt"])?);
        let status = self.status(params).await?;
        let after = match self
            .remote
            .ask("session_prompt", json!({"session_id": session, "text": text, "wait_seconds": 0}))
            .await
        {
            // The editor has come back to a turn that went on without it, and joins that one.
            Err(error) if error.code == Code::SessionBusy && status["agent"].is_null() => {
                self.remote
                    .ask("session_steer", json!({"session_id": session, "text": text}))
                    .await?;
                entry_of(&status["pending_approval"]["approval_id"])
                    .map(|asked| asked - 1)
                    .or(status["entry_count"].as_u64())
            }
            started => entry_of(&started?["turn_id"]),
        };
        let (mut follower, mut updates) = (
            Follower::new(&self.remote, &status, after.unwrap_or_default()),
            Updates::new(&status),
        );
        let mut asking: Option<BoxFuture<Result<()>>> = None;
        loop {
            let beat = tokio::select! {
                biased;
                beat = follower.next() => beat?,
                Some(decided) = OptionFuture::from(asking.as_mut()) => {
                    asking = None;
                    decided?;
                    continue;
                }
            };
            match beat {
                Beat::Ended { stop_reason, error, .. } => return ending(stop_reason, error),
                Beat::Asks { call_id, approval } => {
                    asking = Some(
                        self.ask(
                            session,
                            updates.call(&call_id, &approval.tool, &approval.arguments),
                            approval,
                        )
                        .boxed(),
                    )
                }
                Beat::Settled => asking = None,
                Beat::Prompt { .. } => {}
                beat => self.notify(params, updates.of(&beat)),
            }
        }
    }

    /// Dropping it withdraws the question.
    async fn ask(&self, session: &Value, call: Value, approval: Approval) -> Result<()> {
        let always = format!("Always allow {} in this session", approval.tool);
        let options = [("allow_once", "Allow"), ("allow_always", &always), ("reject_once", "Deny")];
        let options =
            options.map(|(kind, name)| json!({"optionId": kind, "kind": kind, "name": name}));
        let params = json!({"sessionId": session, "toolCall": call, "options": options});
        let sent = self
            .connection
            .send_request(UntypedMessage { method: "session/request_permission".into(), params });
        let answer = sent.block_task().await.map_err(|error| {
            Code::Unavailable.because(format!(
                "The turn waits for {}, which the editor did not answer: {}",
                approval.approval_id, error.message
            ))
        })?;
        // A question that was dismissed comes with a `session/cancel`.
        let Some(chosen) = answer["outcome"]["optionId"].as_str() else { return Ok(()) };
        let (allow, remember) = (chosen.starts_with("allow"), chosen == "allow_always");
        let decision = json!({"session_id": session, "approval_id": approval.approval_id, "allow": allow, "remember": remember, "wait_seconds": 0});
        match self.remote.ask("session_approve", decision).await {
            Err(error) if error.code != Code::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    fn notify(&self, params: &Value, update: Option<Value>) {
        if let Some(update) = update {
            let params = json!({"sessionId": params["sessionId"], "update": update});
            let _ = self
                .connection
                .send_notification(UntypedMessage { method: "session/update".into(), params });
        }
    }
}

fn ending(stop_reason: StopReason, error: Option<String>) -> Result<Value> {
    match stop_reason {
        StopReason::Error | StopReason::Interrupted => {
            Err(Code::Unavailable.because(error.unwrap_or_default()))
        }
        StopReason::MaxSteps => Ok(json!({"stopReason": "max_turn_requests"})),
        alike => Ok(json!({"stopReason": alike})),
    }
}

fn prompt_text(blocks: &Value) -> Result<String> {
    let parts = items(blocks).map(|block| {
        let (uri, content) =
            (block["resource"]["uri"].as_str(), block["resource"]["text"].as_str());
        match (
            block["text"]
                .as_str()
                .or(block["uri"].as_str().filter(|_| block["type"] == "resource_link")),
            uri.zip(content),
        ) {
            (Some(text), _) => Ok(text.to_owned()),
            (_, Some((uri, content))) => {
                Ok(format!("\n\n<context uri={uri:?}>\n{content}\n</context>\n\n"))
            }
            _ => Err(Code::InvalidArgument
                .because("A prompt holds only text. Save an image in the workspace, and name it.")),
        }
    });
    parts.collect()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
