//! Tells a running request about the messages that the editor sent after it.
//!
//! Each request runs in a task of its own, so only the loop that reads them sees the messages in
//! order. That order decides, for example, which prompt a `session/cancel` applies to.

use tokio::sync::broadcast::{self, error::RecvError};

/// How many messages an inbox holds before it loses the oldest.
const CAPACITY: usize = 1024;

#[derive(Clone)]
struct Announcement {
    session: String,
    method: String,
}

pub(super) struct Inboxes(broadcast::Sender<Announcement>);

/// Receives the messages about a request's session that came after the request.
pub(super) struct Inbox {
    session: String,
    messages: broadcast::Receiver<Announcement>,
}

impl Default for Inboxes {
    fn default() -> Self {
        Self(broadcast::Sender::new(CAPACITY))
    }
}

impl Inboxes {
    /// Announces a message to the earlier requests, and returns the message's own inbox.
    pub fn announce(&self, session: String, method: &str) -> Inbox {
        let _ = self.0.send(Announcement { session: session.clone(), method: method.into() });
        Inbox { session, messages: self.0.subscribe() }
    }
}

impl Inbox {
    /// Waits for a message with one of these methods. This is cancel-safe.
    pub async fn wait_for(&mut self, methods: &[&str]) {
        loop {
            match self.messages.recv().await {
                Ok(it) if it.session == self.session && methods.contains(&&*it.method) => return,
                Ok(_) | Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return std::future::pending().await,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn an_inbox_gets_only_later_messages_about_its_own_session() {
        let inboxes = Inboxes::default();
        inboxes.announce("a".into(), "cancel");
        let mut inbox = inboxes.announce("a".into(), "prompt");
        inboxes.announce("b".into(), "cancel");
        inboxes.announce("a".into(), "load");
        assert!(inbox.wait_for(&["cancel", "prompt"]).now_or_never().is_none());
        inboxes.announce("a".into(), "cancel");
        assert!(inbox.wait_for(&["cancel"]).now_or_never().is_some());
    }
}
