//! Telling a request of the messages that come after it. Requests run in tasks of their own, so only
//! the connection's handlers know the order in which the editor spoke.

use agent_client_protocol::UntypedMessage;
use serde_json::Value;
use tokio::sync::broadcast::{self, error::RecvError};

/// How many messages an editor may send before a request has read them.
const BACKLOG: usize = 1024;

#[derive(Clone)]
pub(super) struct Post(broadcast::Sender<(Value, String)>);

/// The later messages about one request's session.
pub(super) struct Inbox {
    session: Value,
    messages: broadcast::Receiver<(Value, String)>,
}

impl Default for Post {
    fn default() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }
}

impl Post {
    /// Tells the earlier requests of a message, and returns the message's own inbox.
    pub fn announce(&self, message: &UntypedMessage) -> Inbox {
        let session = message.params["sessionId"].clone();
        let _ = self.0.send((session.clone(), message.method.clone()));
        Inbox { session, messages: self.0.subscribe() }
    }
}

impl Inbox {
    /// Waits for a message with one of these methods. Nothing is lost if the future is dropped.
    pub async fn any_of(&mut self, methods: &[&str]) {
        loop {
            match self.messages.recv().await {
                Ok((session, method)) if session == self.session && methods.contains(&&*method) => {
                    return;
                }
                Err(RecvError::Closed) => return std::future::pending().await,
                _ => {}
            }
        }
    }
}
