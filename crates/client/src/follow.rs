//! Follows a session from another process. [`Follower`] polls `session_follow`, and `events` turns
//! the results into events for a terminal or an editor to display.

mod events;
#[cfg(test)]
mod tests;

use std::time::Duration;

use wharfd_protocol::tools::{SessionFollow, Status};
use wharfd_protocol::{Code, Result, SessionId};

use self::events::EventQueue;
pub use self::events::SessionEvent;
use crate::client::Client;
use crate::locate::StartPolicy;
use crate::remote::RemoteHost;

const RETRY_INTERVAL: Duration = Duration::from_millis(250);

pub struct Follower {
    host: RemoteHost,
    session: SessionId,
    cursor: String,
    events: EventQueue,
    /// True while the host is not responding, so that each outage is reported once.
    in_outage: bool,
}

impl Follower {
    /// Follows the session that `status` describes, starting after the entry numbered `after`.
    pub fn new(host: &RemoteHost, status: &Status, after: u64) -> Self {
        Self {
            // Following a session must not restart a host that someone stopped on purpose.
            host: host.with_start_policy(StartPolicy::AfterCrash),
            session: status.session.session_id.clone(),
            cursor: after.to_string(),
            events: EventQueue::new(after, status.entry_count),
            in_outage: false,
        }
    }

    /// Waits for the next event. This is cancel-safe: dropping the future loses no event.
    pub async fn next(&mut self) -> Result<SessionEvent> {
        loop {
            if let Some(event) = self.events.pop() {
                return Ok(event);
            }
            let request = SessionFollow { cursor: Some(self.cursor.clone()), wait_seconds: None };
            match self.host.call_in(self.session.as_str(), request).await {
                Ok(followed) => {
                    self.in_outage = false;
                    self.cursor.clone_from(&followed.cursor);
                    self.events.push(followed);
                }
                Err(error) if error.code != Code::Unavailable => return Err(error),
                Err(_) if self.in_outage => tokio::time::sleep(RETRY_INTERVAL).await,
                Err(error) => {
                    self.in_outage = true;
                    return Ok(SessionEvent::HostNotResponding(error.message));
                }
            }
        }
    }
}
