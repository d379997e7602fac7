//! The host's end of a connection that carries many calls at once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::protocol::{SILENCE_TIMEOUT, ToHost, ToWorker};
use crate::api::{Reply, Request, Stream};
use crate::error::{Error, ErrorKind, Result};
use crate::json_lines;

type Waiting = HashMap<u64, oneshot::Sender<Result<Reply>>>;

/// A connection closes when it is dropped, fails, or has been idle.
pub(super) struct Connection {
    /// The calls that wait for a reply. `None` once the connection has closed.
    waiting: Arc<Mutex<Option<Waiting>>>,
    /// This can be unbounded, because each waiting call sends at most a few messages.
    outbox: mpsc::UnboundedSender<ToWorker>,
    _task: AbortOnDropHandle<()>,
}

/// A call that is registered on a connection, which stops the connection from closing as idle.
pub(super) struct PendingCall {
    id: u64,
    reply: oneshot::Receiver<Result<Reply>>,
    waiting: Arc<Mutex<Option<Waiting>>>,
    outbox: mpsc::UnboundedSender<ToWorker>,
}

impl Connection {
    /// The connection closes after `linger` without a call.
    pub fn new(stream: Stream, linger: Duration) -> Self {
        let waiting = Arc::new(Mutex::new(Some(Waiting::new())));
        let (outbox, mut unsent) = mpsc::unbounded_channel();
        let (reader, mut writer) = tokio::io::split(stream);
        let calls = waiting.clone();
        let task = tokio::spawn(async move {
            let read = async {
                let mut reader = BufReader::new(reader);
                while let Ok(message) = receive(&mut reader).await {
                    if let ToHost::Reply(id, reply) = message
                        && let Some(caller) =
                            calls.lock().as_mut().and_then(|calls| calls.remove(&id))
                    {
                        let _ = caller.send(*reply);
                    }
                }
            };
            let write = async {
                loop {
                    match tokio::time::timeout(linger, unsent.recv()).await {
                        Ok(Some(message))
                            if json_lines::send(&mut writer, &message).await.is_ok() => {}
                        // An idle connection closes under the lock, so that no call can begin
                        // meanwhile.
                        Err(_) if calls.lock().take_if(|calls| calls.is_empty()).is_none() => {}
                        _ => return,
                    }
                }
            };
            tokio::select! { () = read => {} () = write => {} }
            calls.lock().take();
        });
        Self { waiting, outbox, _task: AbortOnDropHandle::new(task) }
    }

    /// Returns `None` if the connection has closed.
    pub fn begin_call(&self) -> Option<PendingCall> {
        let mut waiting = self.waiting.lock();
        let (caller, reply) = oneshot::channel();
        let id = getrandom::u64().expect("the system has random numbers");
        waiting.as_mut()?.insert(id, caller);
        Some(PendingCall { id, reply, waiting: self.waiting.clone(), outbox: self.outbox.clone() })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.waiting.lock().take();
    }
}

impl PendingCall {
    pub async fn send(mut self, request: Request, interrupt: &CancellationToken) -> Result<Reply> {
        let _ = self.outbox.send(ToWorker::Call(self.id, request.into()));
        let reply = tokio::select! {
            reply = &mut self.reply => reply,
            () = interrupt.cancelled() => {
                let _ = self.outbox.send(ToWorker::Interrupt(self.id));
                (&mut self.reply).await
            }
        };
        reply.map_err(|_| connection_lost())?
    }
}

impl Drop for PendingCall {
    fn drop(&mut self) {
        if self.waiting.lock().as_mut().and_then(|calls| calls.remove(&self.id)).is_some() {
            let _ = self.outbox.send(ToWorker::Abandon(self.id));
        }
    }
}

/// Receives one message from a worker. Any failure counts as a lost connection.
pub(super) async fn receive<T: DeserializeOwned>(
    stream: &mut (impl AsyncBufRead + Unpin),
) -> Result<T> {
    // A program in the pod could impersonate the worker, so the size of a message is bounded.
    let message = json_lines::receive(stream, json_lines::LONGEST / 4);
    let received = tokio::time::timeout(SILENCE_TIMEOUT, message).await;
    received.ok().and_then(|message| message.ok()).ok_or_else(connection_lost)
}

pub(super) fn connection_lost() -> Error {
    ErrorKind::Unavailable.because(
        "The connection to the session's pod was lost. The call may have taken effect, so check \
         before you repeat it.",
    )
}
