//! The conversations of the turns that ran last, so that the next reads only its new entries. They
//! are a cache of the logs, and a turn that finds none here rebuilds its own.

use std::collections::VecDeque;

use parking_lot::Mutex;
use wharfd_agent::Conversation;
use wharfd_store::SessionId;

use crate::session::Session;

const MOST_KEPT: usize = 8;
const LARGEST_KEPT: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Recent(Mutex<VecDeque<(SessionId, Conversation)>>);

impl Recent {
    pub fn keep(&self, session: &Session, conversation: Conversation) {
        if conversation.memory_bytes() <= LARGEST_KEPT {
            let mut kept = self.0.lock();
            kept.push_front((session.header.session_id.clone(), conversation));
            kept.truncate(MOST_KEPT);
        }
    }

    /// `None` too if a rewind has taken its last entry out of the session's conversation.
    pub fn take(&self, session: &Session) -> Option<Conversation> {
        let mut kept = self.0.lock();
        let at = kept.iter().position(|(id, _)| *id == session.header.session_id)?;
        let (_, conversation) = kept.remove(at)?;
        let context = &session.summary().context;
        context.iter().any(|span| span.contains(&conversation.last_seq())).then_some(conversation)
    }
}
