//! The copy of a session's log that `mirror_log` keeps in its workspace.

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::Result;

use super::Session;

/// How many bytes are copied at a time.
const PIECE: u64 = 1 << 20;

pub(super) struct Mirror {
    /// How many bytes the copy is thought to have. The workspace corrects this in its reply.
    length: Mutex<u64>,
}

impl Mirror {
    pub fn new(length: u64) -> Self {
        Self { length: Mutex::new(length) }
    }

    async fn update(&self, session: &Session) -> Result<()> {
        let mut length = self.length.lock().await;
        while !session.state.now().deleted {
            let at = *length;
            let bytes = session.read(move |log| log.bytes_from(at, PIECE)).await?;
            let is_last = (bytes.len() as u64) < PIECE;
            let file_name = format!("{}.jsonl", session.id());
            let piece = wharfd_workspace::Mirror { file_name, at, bytes };
            *length = session.workspace.call(piece, &CancellationToken::new()).await?;
            if is_last && *length >= at {
                break;
            }
        }
        Ok(())
    }
}

impl Session {
    /// The copy is only a convenience, so a failure goes to the host's log and fails no call.
    pub(super) async fn update_mirror(&self) {
        if let Some(mirror) = &self.mirror
            && let Err(error) = mirror.update(self).await
        {
            tracing::warn!(session_id = %self.id(), %error, "cannot mirror the log");
        }
    }
}
