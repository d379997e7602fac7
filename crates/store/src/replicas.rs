//! What a store must offer if several hosts share it. Each of those hosts is a replica.

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::Receiver;
use wharfd_protocol::{SessionId, TurnId};

use crate::error::Result;

pub trait Replicas: Sync {
    /// Takes a lease, keeps renewing it until the store is closed, and returns the notifications from
    /// the other replicas. A second call closes the first call's receiver.
    fn join(&self) -> Result<Receiver<Notification>>;

    /// Sends live text to the other replicas.
    fn publish(&self, text: &LiveText) -> Result<()>;
}

/// Replicas of different versions exchange this as JSON, so its serialised names must not change.
#[derive(Serialize, Deserialize)]
pub enum Notification {
    /// The session's log has grown, or the session has been deleted.
    Changed(SessionId),
    #[serde(rename = "Spoken")]
    LiveText(LiveText),
    /// Some notifications may have been lost, so any session may have changed.
    Gap,
}

/// A piece of the reply that a model is writing. It is not stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct LiveText {
    pub session: SessionId,
    /// The turn, and how many replies it has had.
    pub step: (TurnId, u32),
    /// A random number that changes whenever the live text starts over, as on a retry.
    #[serde(rename = "draft")]
    pub attempt: u32,
    /// The byte offset of this piece in the text of that attempt.
    pub at: usize,
    pub text: String,
}

impl LiveText {
    /// The most bytes of text in one piece. A Postgres notification holds 8000 bytes, and JSON may
    /// escape one byte as six.
    pub const LONGEST: usize = 1200;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notifications_keep_the_json_that_released_replicas_exchange() {
        for json in [
            r#"{"Changed":"s_0000000000000001"}"#,
            r#"{"Spoken":{"session":"s_0000000000000001","step":["turn_1",2],"draft":3,"at":4,"text":"a"}}"#,
        ] {
            let notification: Notification = serde_json::from_str(json).unwrap();
            assert_eq!(serde_json::to_string(&notification).unwrap(), json);
        }
    }
}
