//! The background work of a replica: following what the others append and stream, and taking over the
//! work of one that has died.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::Receiver;
use wharfd_store::Notification;

use super::Health;
use crate::session::Sessions;

/// How often the store is asked for work that no live replica is running.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn watch(
    sessions: Arc<Sessions>,
    health: Arc<Health>,
    mut notifications: Receiver<Notification>,
) {
    let listen = async {
        while let Some(notification) = notifications.recv().await {
            apply(&sessions, notification).await;
        }
    };
    let sweep = async {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            health.store.report(sessions.resume_all().await);
        }
    };
    tokio::join!(listen, sweep);
}

/// Only the sessions in use are kept up to date. Any other catches up at its next call.
async fn apply(sessions: &Sessions, notification: Notification) {
    let changed = match notification {
        Notification::Changed(id) => Vec::from_iter(sessions.loaded.in_use(&id)),
        Notification::Gap => sessions.loaded.all_in_use(),
        Notification::LiveText(text) => {
            if let Some(session) = sessions.loaded.get(&text.session) {
                session.state.receive_live_text(&text);
            }
            return;
        }
    };
    sessions.list_version.advance();
    for session in changed {
        // If this fails because the store is down, a `Gap` follows when it is back.
        let _ = sessions.refresh(&session).await;
    }
}
