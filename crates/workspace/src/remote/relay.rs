//! The host's side of a workspace in a pod. It starts the pod when a request needs one, and forwards
//! requests to the worker.

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::TerminalId;

use super::connection::{Connection, PendingCall, connection_lost, receive};
use super::control::PodControl;
use super::protocol::{Purpose, VERSION};
use crate::api::{AgentStream, End, Mirror, Reply, Request, Start, Stream};
use crate::error::{ErrorKind, Result};
use crate::json_lines::{self, Greeting};
use crate::settings::Settings;

/// How long a call that does not start a pod waits for the lock on the connection. The lock is held
/// for longer only while a pod is starting.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
/// Connecting is retried, because an idle pod may exit just as the host connects to it.
const CONNECT_ATTEMPTS: u32 = 5;

pub(crate) struct Relay {
    settings: Settings,
    pod: Box<dyn PodControl>,
    /// How long the connection stays open with no call on it.
    linger: Duration,
    connection: tokio::sync::Mutex<Option<Connection>>,
}

impl Relay {
    pub fn new(settings: Settings, pod: Box<dyn PodControl>, linger: Duration) -> Self {
        Self { settings, pod, linger, connection: Default::default() }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Gives a new session its volume and its first pod.
    pub async fn create(&self) -> Result<()> {
        self.pod.make_volume().await?;
        self.begin_call(true).await.map(drop)
    }

    /// Ends the pod, and removes its volume.
    pub async fn remove(&self) -> Result<()> {
        self.connection.lock().await.take();
        self.pod.release(true).await
    }

    pub async fn call(&self, request: Request, interrupt: &CancellationToken) -> Result<Reply> {
        let ends_all = matches!(request, Request::End(End::All));
        let without_pod = reply_without_pod(&request);
        let reply = match self.begin_call(without_pod.is_none()).await {
            Ok(Some(call)) => call.send(request, interrupt).await,
            Ok(None) => without_pod.ok_or_else(connection_lost),
            Err(error) => Err(error),
        };
        if !ends_all {
            return reply;
        }
        self.connection.lock().await.take();
        self.pod.release(false).await.map(Reply::End)
    }

    pub async fn connect(&self, start: Start) -> Result<Stream> {
        self.open(Purpose::Connect(start.into()), true).await?.ok_or_else(connection_lost)
    }

    pub async fn start_agent(&self, start: Start) -> Result<AgentStream> {
        let (stream, Greeting { has_tapes, .. }) =
            self.dial(true).await?.ok_or_else(connection_lost)?;
        let purpose = if has_tapes { Purpose::StartAgent } else { Purpose::Connect };
        let stream = self.state_purpose(stream, purpose(start.into())).await?;
        Ok(AgentStream { stream, has_tape: has_tapes })
    }

    pub async fn rejoin_agent(&self, id: TerminalId) -> Result<Option<Stream>> {
        let Some((stream, Greeting { has_tapes: true, .. })) = self.dial(false).await? else {
            return Ok(None);
        };
        match self.state_purpose(stream, Purpose::RejoinAgent(id)).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            rejoined => rejoined.map(Some),
        }
    }

    /// Replaces this pod's files and checkpoints with those of another.
    pub async fn copy_from(&self, source: &Self) -> Result<()> {
        let mut to = self.open(Purpose::Unpack, true).await?.ok_or_else(connection_lost)?;
        let mut from = source.open(Purpose::Pack, true).await?.ok_or_else(connection_lost)?;
        // If the copy fails, the worker's answer gives the reason.
        let _ = tokio::io::copy_buf(&mut from, &mut to).await;
        let _ = to.shutdown().await;
        receive(&mut to).await?
    }

    /// Returns `None` if no pod is running and `may_start` is false.
    async fn begin_call(&self, may_start: bool) -> Result<Option<PendingCall>> {
        let timeout = if may_start { Duration::MAX } else { LOCK_TIMEOUT };
        let Ok(mut connection) = tokio::time::timeout(timeout, self.connection.lock()).await else {
            return Ok(None);
        };
        if let Some(call) = connection.as_ref().and_then(Connection::begin_call) {
            return Ok(Some(call));
        }
        *connection = self
            .open(Purpose::Calls, may_start)
            .await?
            .map(|stream| Connection::new(stream, self.linger));
        Ok(connection.as_ref().and_then(Connection::begin_call))
    }

    /// Opens a new connection and completes its handshake. Returns `None` as `begin_call` does.
    async fn open(&self, purpose: Purpose, may_start: bool) -> Result<Option<Stream>> {
        let Some((stream, _)) = self.dial(may_start).await? else { return Ok(None) };
        self.state_purpose(stream, purpose).await.map(Some)
    }

    async fn state_purpose(&self, mut stream: Stream, purpose: Purpose) -> Result<Stream> {
        let sent = json_lines::send(&mut stream, &(&self.settings, purpose)).await;
        sent.map_err(|_| connection_lost())?;
        receive::<Result<()>>(&mut stream).await?.map(|()| stream)
    }

    /// Connects to a new worker, and reads its greeting.
    async fn dial(&self, may_start: bool) -> Result<Option<(Stream, Greeting)>> {
        for attempt in 1..=CONNECT_ATTEMPTS {
            let Some(mut stream) = self.pod.dial(may_start).await? else { return Ok(None) };
            match receive(&mut stream).await {
                Ok(greeting @ Greeting { protocol: ..=VERSION, .. }) => {
                    return Ok(Some((stream, greeting)));
                }
                Ok(_) => {
                    return Err(ErrorKind::Unavailable.because(
                        "The session's pod has a later Wharf than this host. Upgrade the host.",
                    ));
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(300) * attempt).await,
            }
        }
        Err(ErrorKind::Unavailable.because("`wharf work` does not answer in the session's pod."))
    }
}

/// The reply that a newly started pod would give, for the requests that are not worth starting one.
fn reply_without_pod(request: &Request) -> Option<Reply> {
    match request {
        Request::ListTerminals(_) => Some(Reply::ListTerminals(Vec::new())),
        Request::End(End::All | End::CommandsOf(_)) => Some(Reply::End(())),
        Request::Mirror(Mirror { at, bytes, .. }) => Some(Reply::Mirror(at + bytes.len() as u64)),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
