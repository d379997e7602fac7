//! A host whose store other replicas use at the same time.

use std::convert::Infallible;
use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::sync::mpsc::Receiver;
use wharfd_protocol::Result;
use wharfd_store::{Claim, LiveText, Notification, ReplicaLock};

use super::{Replication, Work};
use crate::session::{Session, State, Storage};

/// Locks and calls are polled for, because a lease that expires sends no notification.
const LOCK_POLL: Duration = Duration::from_millis(20);
const CALL_POLL: Duration = Duration::from_secs(1);
/// The least time between two batches of live text.
const PUBLISH_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Replicated {
    pub storage: Storage,
}

impl Replication for Replicated {
    fn join(&self) -> BoxFuture<'_, Result<Option<Receiver<Notification>>>> {
        Box::pin(self.storage.run(|store| store.replicas().map(|it| it.join()).transpose()))
    }

    fn is_only_host(&self) -> bool {
        false
    }

    fn refresh<'a>(&'a self, session: &'a Arc<Session>) -> BoxFuture<'a, Result<()>> {
        Box::pin(session.refresh())
    }

    fn claim<'a>(&'a self, session: &'a Arc<Session>, work: Work) -> BoxFuture<'a, Result<Claim>> {
        Box::pin(session.change(move |log| work.claim(log)))
    }

    fn shares_files(&self, session: &Session) -> bool {
        session.location.is_reachable_from_any_host()
    }

    fn lock_files<'a>(
        &'a self,
        session: &'a Arc<Session>,
    ) -> BoxFuture<'a, Result<Option<ReplicaLock>>> {
        Box::pin(async move {
            while self.shares_files(session) {
                if let Some(lock) = session.transact(|log| Ok(log.lock_files()?)).await? {
                    return Ok(Some(lock));
                }
                tokio::time::sleep(LOCK_POLL).await;
            }
            Ok(None)
        })
    }

    fn await_call<'a>(
        &'a self,
        session: &'a Arc<Session>,
        intent: u64,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mut state = session.state.watch();
            while self.shares_files(session)
                && session.transact(|mut log| Ok(log.calls_of_others()?)).await?.contains(&intent)
            {
                let _ = tokio::time::timeout(CALL_POLL, state.changed()).await;
            }
            Ok(())
        })
    }

    /// A replica resumes restores while it serves, and must not keep other sessions waiting for one.
    fn await_resumed_restore<'a>(&'a self, _: &'a Arc<Session>) -> BoxFuture<'a, ()> {
        Box::pin(ready(()))
    }

    fn publish_live_text<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, Infallible> {
        Box::pin(async move {
            let (mut state, mut published) = (session.state.watch(), Published::default());
            while state.changed().await.is_ok() {
                let pieces = published.advance(session, &state.borrow());
                if pieces.is_empty() {
                    continue;
                }
                let publish = self.storage.run(move |store| {
                    let Some(replicas) = store.replicas() else { return Ok(()) };
                    pieces.iter().try_for_each(|piece| replicas.publish(piece))
                });
                // A lost piece does no lasting harm, because the reply's entry has the whole text.
                let _ = publish.await;
                tokio::time::sleep(PUBLISH_INTERVAL).await;
            }
            pending().await
        })
    }
}

/// How much of which attempt's text has been sent.
#[derive(Default)]
struct Published {
    attempt: u32,
    bytes: usize,
}

impl Published {
    /// Returns the text that has not been sent, in pieces that each fit in a notification.
    fn advance(&mut self, session: &Session, state: &State) -> Vec<LiveText> {
        let (reply, mut pieces) = (&state.partial_reply, Vec::new());
        let Some(turn) = state.summary.open_turn() else { return pieces };
        if self.attempt != reply.attempt {
            *self = Self { attempt: reply.attempt, bytes: 0 };
        }
        while let Some(rest) = reply.text.get(self.bytes..).filter(|rest| !rest.is_empty()) {
            let text = &rest[..rest.floor_char_boundary(LiveText::LONGEST)];
            pieces.push(LiveText {
                session: session.id().clone(),
                step: (turn.id, turn.steps),
                attempt: self.attempt,
                at: self.bytes,
                text: text.to_owned(),
            });
            self.bytes += text.len();
        }
        pieces
    }
}
