//! An outside agent, as the client of its Agent Client Protocol.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::{
    ByteStreams, ConnectionTo, Error, Responder, UntypedMessage, UntypedRole,
    on_receive_notification, on_receive_request,
};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};
use tokio_util::task::AbortOnDropHandle;
use wharfd_store::{ServerAddress, StopReason, ToolOutcome, Usage};

/// Dropping it closes the stream.
pub struct OutsideAgent {
    connection: ConnectionTo<UntypedRole>,
    heard: mpsc::Receiver<Heard>,
    outbox: Outbox,
    /// What the agent calls the session.
    pub session: String,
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
    pub has_begun: bool,
    pub outcome: Option<ToolOutcome>,
}

pub struct Permission {
    options: Value,
    responder: Responder<Value>,
}

/// Passes on only what comes during a prompt: loading a session replays its past.
#[derive(Clone)]
struct Outbox {
    sender: mpsc::Sender<Heard>,
    is_prompting: Arc<AtomicBool>,
}

impl OutsideAgent {
    /// Opens a session in the agent, or the one that it calls `earlier`.
    pub async fn open(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        cwd: &std::path::Path,
        servers: &BTreeMap<String, ServerAddress>,
        earlier: Option<String>,
    ) -> Result<Self, String> {
        let mut agent = Self::connect(stream).await?;
        let client = json!({"name": "wharf", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
        let can = agent.request("initialize", hello).await?["agentCapabilities"].take();
        let mut params =
            json!({"cwd": cwd, "mcpServers": servers.iter().map(describe).collect::<Vec<_>>()});
        agent.session = match earlier {
            None => text(&agent.request("session/new", params).await?["sessionId"]),
            Some(session) => {
                let method =
                    match () {
                        () if can["loadSession"] == true => "session/load",
                        () if can["sessionCapabilities"]["resume"].is_object() => "session/resume",
                        () => return Err(
                            "it was stopped, and cannot reload a conversation. Open a new session"
                                .into(),
                        ),
                    };
                params["sessionId"] = session.as_str().into();
                agent.request(method, params).await?;
                session
            }
        };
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
                    let permission =
                        Permission { options: message.params["options"].take(), responder };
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
                ByteStreams::new(output.compat_write(), input.compat()),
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
        Ok(Self { connection, heard, outbox, session: String::new(), _task })
    }

    async fn request(&self, method: &str, params: Value) -> Result<Value, String> {
        let sent = self.connection.send_request(UntypedMessage { method: method.into(), params });
        sent.block_task().await.map_err(explain)
    }

    pub fn is_gone(&self) -> bool {
        self._task.is_finished() || self.connection.is_incoming_closed()
    }

    /// What follows is heard by `next`, down to [`Heard::Ended`].
    pub fn prompt(&self, text: &str) -> Result<(), String> {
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
        let _ = self.responder.respond(json!({"outcome": outcome}));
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
        "tool_call" | "tool_call_update" => Some(Heard::Call(read_call(update))),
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
    let status = call["status"].as_str().unwrap_or("pending");
    let outcome = matches!(status, "completed" | "failed").then(|| {
        let texts: Vec<_> =
            items(&call["content"]).filter_map(|it| it["content"]["text"].as_str()).collect();
        let text = match &call["rawOutput"] {
            _ if !texts.is_empty() => texts.join("\n"),
            Value::Null => status.into(),
            Value::String(text) => text.clone(),
            output => output.to_string(),
        };
        ToolOutcome { text, is_error: status == "failed", ..ToolOutcome::default() }
    });
    let kind = call["kind"].as_str().map(str::to_owned);
    OutsideCall {
        id: text(&call["toolCallId"]),
        kind,
        arguments,
        has_begun: status != "pending",
        outcome,
    }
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
