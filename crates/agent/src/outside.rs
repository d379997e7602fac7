//! An outside agent, as the client of its Agent Client Protocol.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use agent_client_protocol::{
    ConnectionTo, Error, ErrorCode, Responder, UntypedMessage, UntypedRole,
    on_receive_notification, on_receive_request,
};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use wharfd_store::{ServerAddress, StopReason, Usage};

/// Dropping it closes the stream.
pub struct OutsideAgent {
    connection: ConnectionTo<UntypedRole>,
    heard: mpsc::Receiver<Heard>,
    outbox: Outbox,
    /// What the agent calls the session.
    pub session: String,
    /// Whether that session is a new one, which has had no prompt.
    pub is_blank: bool,
    _task: AbortOnDropHandle<()>,
}

/// What an agent does during a prompt, in order.
pub enum Heard {
    Text(String),
    Call(OutsideCall),
    Asks(OutsideCall, Box<Permission>),
    Ended(Result<(StopReason, Usage), String>),
}

/// News of a tool call. What is not set is as it was.
pub struct OutsideCall {
    pub id: String,
    /// Such as `read`, `edit` or `execute`.
    pub kind: Option<String>,
    pub arguments: Map<String, Value>,
    /// What it has put out so far.
    pub output: Option<String>,
    pub stage: Option<Stage>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Announced,
    Begun,
    Ended { failed: bool },
}

pub struct Permission {
    options: Value,
    /// Never locked: a responder is not `Sync`, and a turn keeps its questions while it works.
    responder: Mutex<Responder<Value>>,
}

/// Passes on only what comes during a prompt: loading a session replays its past.
#[derive(Clone)]
struct Outbox {
    sender: mpsc::Sender<Heard>,
    is_prompting: Arc<AtomicBool>,
}

impl OutsideAgent {
    /// Opens a session in the agent, or the one that it calls `earlier` if it still has that.
    pub async fn open(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        cwd: &std::path::Path,
        servers: &BTreeMap<String, ServerAddress>,
        earlier: Option<String>,
    ) -> Result<Self, String> {
        let mut agent = Self::connect(stream).await?;
        let client = json!({"name": "wharf", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
        let can =
            agent.request("initialize", hello).await.map_err(explain)?["agentCapabilities"].take();
        let params =
            json!({"cwd": cwd, "mcpServers": servers.iter().map(describe).collect::<Vec<_>>()});
        if let Some(session) = earlier {
            let method = if can["loadSession"] == true {
                "session/load"
            } else if can["sessionCapabilities"]["resume"].is_object() {
                "session/resume"
            } else {
                return Err(
                    "it was stopped, and cannot reload a conversation. Open a new session".into()
                );
            };
            let mut params = params.clone();
            params["sessionId"] = session.as_str().into();
            match agent.request(method, params).await {
                Ok(_) => return Ok(Self { session, is_blank: false, ..agent }),
                Err(error) if is_not_found(&error) => {}
                Err(error) => return Err(explain(error)),
            }
        }
        agent.session =
            text(&agent.request("session/new", params).await.map_err(explain)?["sessionId"]);
        Ok(agent)
    }

    async fn connect(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Result<Self, String> {
        let ((sender, heard), (connected, connection)) = (mpsc::channel(64), oneshot::channel());
        let outbox = Outbox { sender, is_prompting: Arc::default() };
        let (updates, questions) = (outbox.clone(), outbox.clone());
        let (input, output) = tokio::io::split(stream);
        let serving = UntypedRole
            .builder()
            .on_receive_notification(
                async move |message: UntypedMessage, _| {
                    updates.pass_on(read_update(&message.params["update"])).await;
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |mut message: UntypedMessage, responder: Responder<Value>, _| {
                    if message.method != "session/request_permission" {
                        return responder.respond_with_error(Error::method_not_found());
                    }
                    let permission = Permission {
                        options: message.params["options"].take(),
                        responder: responder.into(),
                    };
                    questions
                        .pass_on(Some(Heard::Asks(
                            read_call(&message.params["toolCall"]),
                            permission.into(),
                        )))
                        .await;
                    Ok(())
                },
                on_receive_request!(),
            )
            .connect_with(
                crate::acp_transport(input, output),
                async |connection: ConnectionTo<UntypedRole>| {
                    let _ = connected.send(connection.clone());
                    connection.incoming_closed().await;
                    Ok(())
                },
            );
        let last = outbox.clone();
        let _task = AbortOnDropHandle::new(tokio::spawn(async move {
            let _ = serving.await;
            last.pass_on(Some(Heard::Ended(Err("it exited".into())))).await;
        }));
        let connection = connection.await.map_err(|_| "it exited")?;
        Ok(Self { connection, heard, outbox, session: String::new(), is_blank: true, _task })
    }

    async fn request(&self, method: &str, params: Value) -> Result<Value, Error> {
        let sent = self.connection.send_request(UntypedMessage { method: method.into(), params });
        sent.block_task().await
    }

    pub fn is_gone(&self) -> bool {
        self._task.is_finished() || self.connection.is_incoming_closed()
    }

    /// What follows is heard by `next`, down to [`Heard::Ended`].
    pub fn prompt(&mut self, text: &str) -> Result<(), String> {
        self.is_blank = false;
        let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]});
        let outbox = self.outbox.clone();
        outbox.is_prompting.store(true, Ordering::Relaxed);
        let sent = self
            .connection
            .send_request(UntypedMessage { method: "session/prompt".into(), params });
        sent.on_receiving_result(async move |result| {
            outbox.pass_on(Some(Heard::Ended(result.map(read_end).map_err(explain)))).await;
            outbox.is_prompting.store(false, Ordering::Relaxed);
            Ok(())
        })
        .map_err(explain)
    }

    pub async fn next(&mut self) -> Heard {
        self.heard.recv().await.expect("it holds a sender itself")
    }

    pub fn cancel(&self) {
        let params = json!({"sessionId": self.session});
        let _ = self
            .connection
            .send_notification(UntypedMessage { method: "session/cancel".into(), params });
    }
}

impl Outbox {
    async fn pass_on(&self, heard: Option<Heard>) {
        if let Some(heard) = heard.filter(|_| self.is_prompting.load(Ordering::Relaxed)) {
            let _ = self.sender.send(heard).await;
        }
    }
}

impl Permission {
    /// `None` withdraws the question. What is allowed for good is Wharf's to remember, so the
    /// narrowest option is taken.
    pub fn answer(self, allow: Option<bool>) {
        let kinds: &[&str] = match allow {
            Some(true) => &["allow_once", "allow_always"],
            Some(false) => &["reject_once", "reject_always"],
            None => &[],
        };
        let chosen =
            kinds.iter().find_map(|kind| items(&self.options).find(|it| it["kind"] == *kind));
        let outcome = match chosen {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        let responder = self.responder.into_inner().unwrap_or_else(PoisonError::into_inner);
        let _ = responder.respond(json!({"outcome": outcome}));
    }
}

fn describe((name, server): (&String, &ServerAddress)) -> Value {
    let pairs = |pairs: &BTreeMap<_, _>| -> Value {
        pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
    };
    match &server.url {
        Some(url) => {
            json!({"type": "http", "name": name, "url": url, "headers": pairs(&server.headers)})
        }
        None => {
            json!({"name": name, "command": server.command, "args": server.args, "env": pairs(&server.env)})
        }
    }
}

fn read_update(update: &Value) -> Option<Heard> {
    match update["sessionUpdate"].as_str()? {
        "agent_message_chunk" => Some(Heard::Text(update["content"]["text"].as_str()?.into())),
        "tool_call" => {
            let call = read_call(update);
            Some(Heard::Call(OutsideCall { stage: call.stage.or(Some(Stage::Announced)), ..call }))
        }
        "tool_call_update" => Some(Heard::Call(read_call(update))),
        _ => None,
    }
}

fn read_call(call: &Value) -> OutsideCall {
    let mut arguments = Map::new();
    arguments.extend(call["title"].as_str().map(|title| ("title".into(), title.into())));
    arguments.extend(call["rawInput"].as_object().cloned().unwrap_or_default());
    let edits = items(&call["content"]).filter(|part| part["type"] == "diff");
    let edits: Vec<_> = edits
        .map(|it| json!({"path": it["path"], "old_text": it["oldText"], "new_text": it["newText"]}))
        .collect();
    if !edits.is_empty() {
        arguments.insert("edits".into(), edits.into());
    }
    let stage = call["status"].as_str().map(|status| match status {
        "pending" => Stage::Announced,
        "completed" | "failed" => Stage::Ended { failed: status == "failed" },
        _ => Stage::Begun,
    });
    let texts: Vec<_> =
        items(&call["content"]).filter_map(|it| it["content"]["text"].as_str()).collect();
    let output = match &call["rawOutput"] {
        _ if !texts.is_empty() => Some(texts.join("\n")),
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        output => Some(output.to_string()),
    };
    let kind = call["kind"].as_str().map(str::to_owned);
    OutsideCall { id: text(&call["toolCallId"]), kind, arguments, output, stage }
}

fn read_end(response: Value) -> (StopReason, Usage) {
    let count = |name: &str| response["usage"][name].as_u64().unwrap_or_default();
    let cached_input_tokens = count("cachedReadTokens");
    let input_tokens = count("inputTokens").saturating_add(cached_input_tokens);
    let stop_reason = match response["stopReason"].as_str() {
        Some("cancelled") => StopReason::Cancelled,
        Some("max_tokens") => StopReason::MaxTokens,
        Some("max_turn_requests") => StopReason::MaxSteps,
        Some("refusal") => StopReason::Refusal,
        _ => StopReason::EndTurn,
    };
    (stop_reason, Usage { input_tokens, output_tokens: count("outputTokens"), cached_input_tokens })
}

/// Some agents say so only in words, under another code.
fn is_not_found(error: &Error) -> bool {
    let words = explain(error.clone()).to_lowercase().replace([' ', '_'], "");
    error.code == ErrorCode::RESOURCE_NOT_FOUND
        || (error.code != ErrorCode::METHOD_NOT_FOUND && words.contains("notfound"))
}

fn explain(error: Error) -> String {
    match error.data {
        Some(data) => format!("{} ({data})", error.message),
        None => error.message,
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
