//! Rebuilding a conversation from the log, and a cache of the conversations of the latest turns, so that a
//! session's next turn reads only its new entries.

use std::collections::VecDeque;

use parking_lot::Mutex;
use wharfd_agent::Conversation;
use wharfd_protocol::{Result, SessionId};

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

impl Session {
    /// Adds the entries of the conversation that it lacks, and reads no others.
    pub async fn read_conversation(&self, mut conversation: Conversation) -> Result<Conversation> {
        let summary = self.summary();
        let read = self.read_from(conversation.last_seq() + 1, move |log| {
            for span in &summary.context {
                if *span.end() <= conversation.last_seq() {
                    continue;
                }
                log.seek(*span.start().max(&(conversation.last_seq() + 1)))?;
                for entry in log.entries() {
                    match entry? {
                        entry if entry.seq > *span.end() => break,
                        entry => conversation.apply(entry),
                    }
                }
                conversation.skip_to(*span.end());
            }
            Ok(conversation)
        });
        read.await
    }
}
