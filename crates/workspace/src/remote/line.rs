//! The host's end of a connection that carries many calls at once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::BufReader;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Down, Up, hear, lost};
use crate::api::{Reply, Request, Stream};
use crate::error::Result;
use crate::json_lines;

type Waiting = HashMap<u64, oneshot::Sender<Result<Reply>>>;

/// It closes when it is dropped, fails, or has been idle.
pub(super) struct Line {
    /// `None` once it has closed.
    waiting: Arc<Mutex<Option<Waiting>>>,
    /// It holds at most a few messages for each call that waits.
    outbox: mpsc::UnboundedSender<Up>,
    _task: AbortOnDropHandle<()>,
}

/// A call's place on a line, which keeps the line open.
pub(super) struct Seat {
    id: u64,
    reply: oneshot::Receiver<Result<Reply>>,
    waiting: Arc<Mutex<Option<Waiting>>>,
    outbox: mpsc::UnboundedSender<Up>,
}

impl Line {
    pub fn new(stream: Stream, linger: Duration) -> Self {
        let waiting = Arc::new(Mutex::new(Some(Waiting::new())));
        let (outbox, mut unsent) = mpsc::unbounded_channel();
        let (reader, mut writer) = tokio::io::split(stream);
        let calls = waiting.clone();
        let task = tokio::spawn(async move {
            let read = async {
                let mut reader = BufReader::new(reader);
                while let Ok(message) = hear(&mut reader).await {
                    if let Down::Reply(id, reply) = message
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
                        // An idle line closes under the lock, so no call can take a seat meanwhile.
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

    pub fn seat(&self) -> Option<Seat> {
        let mut waiting = self.waiting.lock();
        let (caller, reply) = oneshot::channel();
        let id = getrandom::u64().expect("the system has random numbers");
        waiting.as_mut()?.insert(id, caller);
        Some(Seat { id, reply, waiting: self.waiting.clone(), outbox: self.outbox.clone() })
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.waiting.lock().take();
    }
}

impl Seat {
    pub async fn ask(mut self, request: Request, interrupt: &CancellationToken) -> Result<Reply> {
        let _ = self.outbox.send(Up::Call(self.id, request.into()));
        let reply = tokio::select! {
            reply = &mut self.reply => reply,
            () = interrupt.cancelled() => {
                let _ = self.outbox.send(Up::Interrupt(self.id));
                (&mut self.reply).await
            }
        };
        reply.map_err(|_| lost())?
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if self.waiting.lock().as_mut().and_then(|calls| calls.remove(&self.id)).is_some() {
            let _ = self.outbox.send(Up::Abandon(self.id));
        }
    }
}
