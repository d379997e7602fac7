//! The client side of the Agent Client Protocol (ACP), for running a turn in an outside agent.
//!
//! Start at [`OutsideAgent`]: open a session, send a prompt, and read [`AgentEvent`]s until the
//! prompt ends. `messages.rs` has the formats of the messages, and `connection.rs` sends requests
//! and authenticates.

mod connection;
mod events;
mod messages;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::{
    ConnectionTo, Error, ErrorCode, Responder, UntypedMessage, UntypedRole,
    on_receive_notification, on_receive_request,
};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use wharfd_protocol::tools::ServerAddress;

use self::connection::Connection;
pub use self::events::{AgentEvent, CallStatus, PermissionRequest, ToolCallUpdate};
use self::messages::{
    Capabilities, InitializeResponse, NewSessionResponse, PermissionParams, error_text,
    is_not_found, read_prompt_response, read_update, server_config,
};
use crate::json::parse_object;
use crate::lines::acp_transport;

const PROTOCOL_VERSION: u64 = 1;

/// A connection to an outside agent, with one session open. Dropping it closes the stream.
pub struct OutsideAgent {
    connection: Connection,
    events: mpsc::Receiver<AgentEvent>,
    event_sender: EventSender,
    /// The agent's own id for the session.
    pub session_id: String,
    /// True if the agent's session was just created, and has had no prompt.
    pub is_new_session: bool,
    /// The MCP servers that the agent was not given, because it cannot connect to a server by URL.
    pub servers_left_out: Vec<String>,
    /// Reads the agent's messages until the stream closes.
    task: AbortOnDropHandle<()>,
    /// Waits for the response to the latest prompt.
    prompting: Option<AbortOnDropHandle<()>>,
}

/// Forwards events only during a prompt, because an agent also replays a session's history as
/// events when it loads the session.
#[derive(Clone)]
struct EventSender {
    sender: mpsc::Sender<AgentEvent>,
    is_prompting: Arc<AtomicBool>,
    /// Whether the prompt may be sent again: the agent has not acted on it, and it is not cancelled.
    may_repeat: Arc<AtomicBool>,
}

impl OutsideAgent {
    /// Reopens the agent's session with the id `earlier` if the agent still has it, and otherwise
    /// opens a new session. `auth_method` is used if the agent asks for authentication.
    pub async fn open(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        cwd: &std::path::Path,
        servers: &BTreeMap<String, ServerAddress>,
        earlier: Option<String>,
        auth_method: Option<String>,
    ) -> Result<Self, String> {
        let mut agent = Self::connect(stream, auth_method).await?;
        let capabilities = agent.initialize().await?;
        let (servers, left_out): (Vec<_>, Vec<_>) = servers
            .iter()
            .partition(|(_, server)| server.url.is_none() || capabilities.mcp_capabilities.http);
        agent.servers_left_out = left_out.into_iter().map(|(name, _)| name.clone()).collect();
        let servers = Vec::from_iter(servers.into_iter().map(server_config));
        if let Some(session_id) = earlier {
            let method = if capabilities.load_session {
                "session/load"
            } else if capabilities.session_capabilities.resume.is_object() {
                "session/resume"
            } else {
                return Err(
                    "it was stopped, and cannot reload a conversation. Open a new session".into()
                );
            };
            let params = json!({"cwd": cwd, "mcpServers": servers, "sessionId": session_id});
            match agent.connection.request_with_auth(method, params).await {
                Ok(_) => return Ok(Self { session_id, is_new_session: false, ..agent }),
                Err(error) if is_not_found(&error) => {}
                Err(error) => return Err(error_text(error)),
            }
        }
        let params = json!({"cwd": cwd, "mcpServers": servers});
        let opened =
            agent.connection.request_with_auth("session/new", params).await.map_err(error_text)?;
        let opened: NewSessionResponse = parse_object(opened);
        agent.session_id = opened.session_id.ok_or("it gave no session id")?;
        Ok(agent)
    }

    /// Returns the agent's capabilities.
    async fn initialize(&mut self) -> Result<Capabilities, String> {
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "wharf", "version": env!("CARGO_PKG_VERSION")},
        });
        let response = self.connection.request("initialize", params).await.map_err(error_text)?;
        let response: InitializeResponse = parse_object(response);
        let version = response.protocol_version;
        if version > PROTOCOL_VERSION {
            return Err(format!(
                "it speaks version {version} of ACP, and Wharf speaks version {PROTOCOL_VERSION}"
            ));
        }
        self.connection.auth_methods = response.auth_methods.into();
        Ok(response.agent_capabilities)
    }

    async fn connect(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        chosen_method: Option<String>,
    ) -> Result<Self, String> {
        let (sender, events) = mpsc::channel(64);
        let (connected, connection) = oneshot::channel();
        let event_sender =
            EventSender { sender, is_prompting: Arc::default(), may_repeat: Arc::default() };
        let (updates, permission_requests) = (event_sender.clone(), event_sender.clone());
        let (input, output) = tokio::io::split(stream);
        let serving = UntypedRole
            .builder()
            .on_receive_notification(
                async move |message: UntypedMessage, _| {
                    if let Some(event) = read_update(message.params) {
                        updates.forward(event).await;
                    }
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |message: UntypedMessage, responder: Responder<Value>, _| {
                    if message.method != "session/request_permission" {
                        return responder.respond_with_error(Error::method_not_found());
                    }
                    let params: PermissionParams = parse_object(message.params);
                    let request = PermissionRequest::new(params.options, responder);
                    let event =
                        AgentEvent::PermissionRequest(params.tool_call.into(), request.into());
                    permission_requests.forward(event).await;
                    Ok(())
                },
                on_receive_request!(),
            )
            .connect_with(
                acp_transport(input, output),
                async |connection: ConnectionTo<UntypedRole>| {
                    let _ = connected.send(connection.clone());
                    connection.incoming_closed().await;
                    Ok(())
                },
            );
        let on_exit = event_sender.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let _ = serving.await;
            on_exit.forward(AgentEvent::Ended(Err("it exited".into()))).await;
        }));
        let rpc = connection.await.map_err(|_| "it exited")?;
        Ok(Self {
            connection: Connection { rpc, auth_methods: Arc::default(), chosen_method },
            events,
            event_sender,
            session_id: String::new(),
            is_new_session: true,
            servers_left_out: Vec::new(),
            task,
            prompting: None,
        })
    }

    pub fn has_exited(&self) -> bool {
        self.task.is_finished() || self.connection.rpc.is_incoming_closed()
    }

    /// Sends a prompt. [`Self::next_event`] then gives its events, ending with [`AgentEvent::Ended`].
    pub fn prompt(&mut self, text: &str) {
        self.is_new_session = false;
        // Discard events that arrived just after the previous prompt ended.
        while self.events.try_recv().is_ok() {}
        let params =
            json!({"sessionId": self.session_id, "prompt": [{"type": "text", "text": text}]});
        let (connection, event_sender) = (self.connection.clone(), self.event_sender.clone());
        event_sender.is_prompting.store(true, Ordering::Relaxed);
        event_sender.may_repeat.store(true, Ordering::Relaxed);
        let sent = connection.request("session/prompt", params.clone());
        self.prompting = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let may_repeat = || event_sender.may_repeat.load(Ordering::Relaxed);
            let response = match sent.await {
                // Some agents ask for authentication only once they are prompted.
                Err(refusal) if refusal.code == ErrorCode::AUTH_REQUIRED && may_repeat() => {
                    match connection.authenticate(refusal.clone()).await {
                        Ok(()) if may_repeat() => {
                            connection.request("session/prompt", params).await
                        }
                        authenticated => authenticated.and(Err(refusal)),
                    }
                }
                response => response,
            };
            event_sender.is_prompting.store(false, Ordering::Relaxed);
            let _ = event_sender
                .sender
                .send(AgentEvent::Ended(response.map(read_prompt_response).map_err(error_text)))
                .await;
        })));
    }

    pub async fn next_event(&mut self) -> AgentEvent {
        self.events.recv().await.expect("the channel stays open, because `self` holds a sender")
    }

    pub fn cancel(&self) {
        self.event_sender.may_repeat.store(false, Ordering::Relaxed);
        let params = json!({"sessionId": self.session_id});
        let _ = self
            .connection
            .rpc
            .send_notification(UntypedMessage { method: "session/cancel".into(), params });
    }
}

impl EventSender {
    async fn forward(&self, event: AgentEvent) {
        if self.is_prompting.load(Ordering::Relaxed) {
            self.may_repeat.store(false, Ordering::Relaxed);
            let _ = self.sender.send(event).await;
        }
    }
}
