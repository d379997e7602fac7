//! A cache of the conversations of the latest turns, so that a session's next turn reads only its new
//! entries. A turn that finds nothing here rebuilds its conversation from the log.

use std::collections::VecDeque;

use parking_lot::Mutex;
use wharfd_agent::Conversation;
use wharfd_protocol::SessionId;

use super::Session;

const MAX_CONVERSATIONS: usize = 8;
const MAX_CONVERSATION_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Conversations(Mutex<VecDeque<(SessionId, Conversation)>>);

impl Conversations {
    pub fn keep(&self, session: &Session, conversation: Conversation) {
        if conversation.memory_bytes() <= MAX_CONVERSATION_BYTES {
            let mut kept = self.0.lock();
            kept.push_front((session.id().clone(), conversation));
            kept.truncate(MAX_CONVERSATIONS);
        }
    }

    /// Removes the session's conversation, and returns it unless a rewind has undone its last entry.
    pub fn take(&self, session: &Session) -> Option<Conversation> {
        let mut kept = self.0.lock();
        let at = kept.iter().position(|(id, _)| id == session.id())?;
        let (_, conversation) = kept.remove(at)?;
        let context = &session.summary().context;
        context.iter().any(|span| span.contains(&conversation.last_seq())).then_some(conversation)
    }
}
