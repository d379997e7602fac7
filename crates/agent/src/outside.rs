//! An outside agent, as the client of its Agent Client Protocol.

mod connection;
mod messages;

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

use self::connection::Connection;
use self::messages::{describe, explain, is_not_found, read_call, read_end, read_update};
use crate::json::items;

const PROTOCOL_VERSION: u64 = 1;

/// Dropping it closes the stream.
pub struct OutsideAgent {
    connection: Connection,
    heard: mpsc::Receiver<Heard>,
    outbox: Outbox,
    /// What the agent calls the session.
    pub session: String,
    /// Whether that session is a new one, which has had no prompt.
    pub is_blank: bool,
    /// The MCP servers that it was not given, because it cannot reach one by URL.
    pub servers_left_out: Vec<String>,
    task: AbortOnDropHandle<()>,
    /// Waits for the answer to the latest prompt.
    prompting: Option<AbortOnDropHandle<()>>,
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
    /// The next piece of a command's output, from an agent that sends it in pieces.
    pub more_output: Option<String>,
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
    /// Whether the prompt may be sent again: the agent has not acted on it, and it is not cancelled.
    may_repeat: Arc<AtomicBool>,
}

impl OutsideAgent {
    /// Opens a session in the agent, or the one that it calls `earlier` if it still has that.
    /// `auth_method` is the method to use if it asks for authentication.
    pub async fn open(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        cwd: &std::path::Path,
        servers: &BTreeMap<String, ServerAddress>,
        earlier: Option<String>,
        auth_method: Option<String>,
    ) -> Result<Self, String> {
        let mut agent = Self::connect(stream, auth_method).await?;
        let can = agent.initialize().await?;
        let (servers, left_out): (Vec<_>, Vec<_>) = servers.iter().partition(|(_, server)| {
            server.url.is_none() || can["mcpCapabilities"]["http"] == true
        });
        agent.servers_left_out = left_out.into_iter().map(|(name, _)| name.clone()).collect();
        let params =
            json!({"cwd": cwd, "mcpServers": Vec::from_iter(servers.into_iter().map(describe))});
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
            match agent.connection.authenticated(method, params).await {
                Ok(_) => return Ok(Self { session, is_blank: false, ..agent }),
                Err(error) if is_not_found(&error) => {}
                Err(error) => return Err(explain(error)),
            }
        }
        let opened =
            agent.connection.authenticated("session/new", params).await.map_err(explain)?;
        agent.session = opened["sessionId"].as_str().ok_or("it gave no session id")?.into();
        Ok(agent)
    }

    /// Returns the agent's capabilities.
    async fn initialize(&mut self) -> Result<Value, String> {
        let hello = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "wharf", "version": env!("CARGO_PKG_VERSION")},
        });
        let answer = self.connection.request("initialize", hello).await.map_err(explain)?;
        if let Some(version) =
            answer["protocolVersion"].as_u64().filter(|it| *it > PROTOCOL_VERSION)
        {
            return Err(format!(
                "it speaks version {version} of ACP, and Wharf speaks version {PROTOCOL_VERSION}"
            ));
        }
        self.connection.auth_methods = answer["authMethods"].clone().into();
        Ok(answer["agentCapabilities"].clone())
    }

    async fn connect(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        chosen_method: Option<String>,
    ) -> Result<Self, String> {
        let (sender, heard) = mpsc::channel(64);
        let (connected, connection) = oneshot::channel();
        let outbox = Outbox { sender, is_prompting: Arc::default(), may_repeat: Arc::default() };
        let (updates, questions) = (outbox.clone(), outbox.clone());
        let (input, output) = tokio::io::split(stream);
        let serving = UntypedRole
            .builder()
            .on_receive_notification(
                async move |message: UntypedMessage, _| {
                    if let Some(heard) = read_update(&message.params["update"]) {
                        updates.pass_on(heard).await;
                    }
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
                    let call = read_call(&message.params["toolCall"]);
                    questions.pass_on(Heard::Asks(call, permission.into())).await;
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
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let _ = serving.await;
            last.pass_on(Heard::Ended(Err("it exited".into()))).await;
        }));
        let rpc = connection.await.map_err(|_| "it exited")?;
        Ok(Self {
            connection: Connection { rpc, auth_methods: Arc::default(), chosen_method },
            heard,
            outbox,
            session: String::new(),
            is_blank: true,
            servers_left_out: Vec::new(),
            task,
            prompting: None,
        })
    }

    pub fn is_gone(&self) -> bool {
        self.task.is_finished() || self.connection.rpc.is_incoming_closed()
    }

    /// What follows is heard by `next`, down to [`Heard::Ended`].
    pub fn prompt(&mut self, text: &str) {
        self.is_blank = false;
        // What came just after the last prompt's end is no part of this one.
        while self.heard.try_recv().is_ok() {}
        let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]});
        let (connection, outbox) = (self.connection.clone(), self.outbox.clone());
        outbox.is_prompting.store(true, Ordering::Relaxed);
        outbox.may_repeat.store(true, Ordering::Relaxed);
        let sent = connection.request("session/prompt", params.clone());
        self.prompting = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let may_repeat = || outbox.may_repeat.load(Ordering::Relaxed);
            let answer = match sent.await {
                // Some agents ask for authentication only once they are prompted.
                Err(refusal) if refusal.code == ErrorCode::AUTH_REQUIRED && may_repeat() => {
                    match connection.authenticate(refusal.clone()).await {
                        Ok(()) if may_repeat() => {
                            connection.request("session/prompt", params).await
                        }
                        authenticated => authenticated.and(Err(refusal)),
                    }
                }
                answer => answer,
            };
            outbox.is_prompting.store(false, Ordering::Relaxed);
            let _ = outbox.sender.send(Heard::Ended(answer.map(read_end).map_err(explain))).await;
        })));
    }

    pub async fn next(&mut self) -> Heard {
        self.heard.recv().await.expect("it holds a sender itself")
    }

    pub fn cancel(&self) {
        self.outbox.may_repeat.store(false, Ordering::Relaxed);
        let params = json!({"sessionId": self.session});
        let _ = self
            .connection
            .rpc
            .send_notification(UntypedMessage { method: "session/cancel".into(), params });
    }
}

impl Outbox {
    async fn pass_on(&self, heard: Heard) {
        if self.is_prompting.load(Ordering::Relaxed) {
            self.may_repeat.store(false, Ordering::Relaxed);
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
        let chosen = kinds
            .iter()
            .find_map(|kind| items(&self.options).iter().find(|it| it["kind"] == *kind));
        let outcome = match chosen {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        let responder = self.responder.into_inner().unwrap_or_else(PoisonError::into_inner);
        let _ = responder.respond(json!({"outcome": outcome}));
    }
}
