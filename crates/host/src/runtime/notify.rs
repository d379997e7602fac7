//! The background work of telling one receiver of the turns that have ended or need approval.
//!
//! A session's log says what is still to be sent, and a `notified` entry strikes it off. So this keeps only
//! the times of its next attempts, and any host can take over. `delivery` makes one attempt.

mod delivery;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::broadcast;
use tokio::time::Instant;
use wharfd_config::Receiver;
use wharfd_protocol::{Code, Draft, Event, Result, SessionId};
use wharfd_store::{Filter, Having, ListPosition, Summary, Whose, now};

use self::delivery::{Message, deliver};
use crate::call::Services;

/// An event that is older is given up.
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
const LONGEST_BACKOFF: Duration = Duration::from_secs(600);
/// How many sessions may wait for an attempt. Any others stay in the store until there is room.
const MAX_WAITING: usize = 1000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// Sweeps overlap by this much, because replicas' clocks differ.
const SWEEP_OVERLAP: Duration = Duration::from_secs(60);
/// How long a replica leaves an event to the one that logged it.
const GRACE: Duration = Duration::from_secs(12);

struct Notifier<'a> {
    services: &'a Services,
    receiver: &'a Receiver,
    /// The address of the dashboard.
    base_url: &'a str,
    /// When to try each session next, and how often that has failed.
    waiting: HashMap<SessionId, (Instant, u32)>,
    /// `waiting` has every session with something to send that was last changed before this time.
    swept_until: Timestamp,
}

/// Serves the config's receiver at this position.
pub(super) async fn serve(
    services: Arc<Services>,
    position: usize,
    base_url: String,
    mut announced: broadcast::Receiver<SessionId>,
) {
    let mut notifier = Notifier {
        services: &services,
        receiver: &services.config.notify[position],
        base_url: &base_url,
        waiting: HashMap::new(),
        swept_until: now() - MAX_AGE,
    };
    let mut sweeps = tokio::time::interval(SWEEP_INTERVAL);
    sweeps.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let next = notifier.waiting.iter().min_by_key(|(_, (due, _))| *due);
        let next = next.map(|(id, (due, _))| (id.clone(), *due));
        let due = async {
            let (id, due) = next?;
            tokio::time::sleep_until(due).await;
            Some(id)
        };
        tokio::select! {
            biased;
            // A sweep finds whatever does not fit here.
            Ok(id) = announced.recv() => if notifier.waiting.len() < MAX_WAITING {
                notifier.waiting.insert(id, (Instant::now(), 0));
            },
            _ = sweeps.tick() => if let Err(error) = notifier.sweep().await {
                tracing::warn!(%error, "unsent notifications cannot be listed");
            },
            Some(id) = due => notifier.attempt(id).await,
        }
    }
}

impl Notifier<'_> {
    fn oldest_unsent(&self, summary: &Summary) -> Option<u64> {
        summary.unsent.iter().find(|(_, id)| *id == self.receiver.id).map(|(seq, _)| *seq)
    }

    /// Finds what an earlier host, or another replica, has left unsent.
    async fn sweep(&mut self) -> Result<()> {
        let (storage, began) = (&self.services.sessions.storage, now());
        let grace = if storage.store().replicas().is_some() { GRACE } else { Duration::ZERO };
        let since = (self.swept_until - SWEEP_OVERLAP).max(began - MAX_AGE);
        let mut filter = Filter::new(Whose::Everyone, MAX_WAITING);
        (filter.include_closed, filter.having) = (true, Some(Having::UnsentSince(since)));
        loop {
            let page = filter.clone();
            let found = storage.run(move |store| store.list(&page)).await?;
            for listed in &found {
                if self.waiting.len() >= MAX_WAITING {
                    return Ok(());
                }
                if self.oldest_unsent(&listed.summary).is_some() {
                    let age = began.duration_since(listed.summary.updated_at).unsigned_abs();
                    let due = Instant::now() + grace.saturating_sub(age);
                    self.waiting.entry(listed.id.clone()).or_insert((due, 0));
                }
            }
            let Some(last) = found.get(MAX_WAITING - 1) else { break };
            let updated_at = last.summary.updated_at.as_microsecond();
            filter.after = Some(ListPosition { updated_at, id: last.id.clone() });
        }
        self.swept_until = began;
        Ok(())
    }

    async fn attempt(&mut self, id: SessionId) {
        let failures = self.waiting.remove(&id).map_or(0, |(_, failures)| failures);
        match self.send_oldest(id.clone()).await {
            Ok(true) => _ = self.waiting.insert(id, (Instant::now(), 0)),
            Ok(false) => {}
            Err(error) if error.code == Code::SessionNotFound => {}
            Err(error) => {
                let receiver = &self.receiver.id;
                tracing::warn!(session_id = %id, receiver, %error, "a notification failed");
                let backoff = Duration::from_secs(1 << failures.min(10)).min(LONGEST_BACKOFF);
                let due = Instant::now() + backoff.mul_f64(0.75 + fastrand::f64() / 2.0);
                self.waiting.insert(id, (due, failures + 1));
            }
        }
    }

    /// Returns false if the session has nothing to send.
    async fn send_oldest(&self, id: SessionId) -> Result<bool> {
        let session = self.services.sessions.current(id).await?;
        let Some(of) = self.oldest_unsent(&session.summary()) else { return Ok(false) };
        let entry = session.read(move |log| log.entry(of)).await?;
        let entry = entry.filter(|entry| entry.at > now() - MAX_AGE);
        let message = entry.and_then(|entry| Message::of(&session, &entry, self.base_url));
        if let Some(message) = &message {
            let delivered = deliver(&self.receiver.target, message).await;
            delivered.map_err(|why| Code::Unavailable.because(why))?;
        }
        let (receiver, delivered) = (self.receiver.id.clone(), message.is_some());
        session.append(Draft::of_host(Event::Notified { of, receiver, delivered })).await?;
        Ok(true)
    }
}
