//! Reading and appending to a session's log from async code. Each append updates the session's state.

use std::sync::Arc;

use wharfd_protocol::{Draft, Result};
use wharfd_store::{Log, Reader, Summary, Transaction, TurnState};

use super::Session;
use crate::tasks::blocking;

impl Session {
    pub async fn append(self: &Arc<Self>, draft: Draft) -> Result<u64> {
        self.change(|log| Ok(log.append(draft)?)).await
    }

    /// Runs `change` with the log locked, so that it can check the state and append as one step.
    pub async fn change<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let changed = self.transact(change).await?;
        self.update_mirror().await;
        Ok(changed)
    }

    /// Reads the entries that the log has now. Appends do not wait for it.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Reader) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let log = self.log.clone().lock_owned().await;
        blocking(move || {
            let mut reader = log.reader()?;
            drop(log);
            Ok(read(&mut reader).map_err(wharfd_store::Error::from)?)
        })
        .await
    }

    /// Like `read`, for a reader that needs no entry before `first`. Recent entries need no other thread.
    pub async fn read_from<T: Send + 'static>(
        &self,
        first: u64,
        read: impl FnOnce(&mut Reader) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let recent = self.log.lock().await.recent_reader(first);
        match recent {
            Some(mut reader) => Ok(read(&mut reader).map_err(wharfd_store::Error::from)?),
            None => self.read(read).await,
        }
    }

    /// The summary as it was before the entry numbered `seq`. For a past entry this reads the log from
    /// the nearest summary that has been kept, or from its start.
    pub async fn summary_before(&self, seq: u64) -> Result<Arc<Summary>> {
        let now = self.summary();
        if seq > now.last_seq {
            return Ok(now);
        }
        let past = self.past_summaries.clone();
        let mut summary =
            past.before(seq).map_or_else(|| Summary::new(&self.header), Arc::unwrap_or_clone);
        self.read(move |log| {
            log.seek(summary.last_seq + 1)?;
            for entry in log.entries() {
                match entry? {
                    entry if entry.seq >= seq => break,
                    entry => summary.apply(&entry),
                }
                past.offer(summary.last_seq, || Arc::new(summary.clone()));
            }
            Ok(Arc::new(summary))
        })
        .await
    }

    /// Catches up with what other replicas have appended.
    pub(super) async fn refresh(self: &Arc<Self>) -> Result<()> {
        self.with_log(|log, caught_up| Ok(log.refresh().map(|()| caught_up(log.summary()))?)).await
    }

    /// Like `change`, for a transaction that appends nothing.
    pub(super) async fn transact<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_log(|log, caught_up| {
            let transaction = log.begin()?;
            caught_up(transaction.summary());
            work(transaction)
        })
        .await
    }

    /// `work` calls its second argument once the log includes the entries of other replicas.
    async fn with_log<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Log, &dyn Fn(&Summary)) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut log, session) = (self.log.clone().lock_owned().await, self.clone());
        blocking(move || {
            let turn = |summary: &Summary| {
                summary.turn.as_ref().map(|turn| (turn.id, summary.open_turn().is_some()))
            };
            let before = turn(log.summary());
            let done = work(&mut log, &|now| {
                if turn(now) != before {
                    session.abandon_turn();
                }
            });
            session.publish(log.summary());
            done
        })
        .await
    }

    /// Another replica has begun or ended a turn, so this host's agent and turn task are out of date.
    fn abandon_turn(&self) {
        self.peers.stop();
        if let Some(handle) = self.turn_slot.current() {
            handle.superseded.cancel();
        }
    }

    fn publish(&self, summary: &Arc<Summary>) {
        if self.summary().last_seq != summary.last_seq {
            self.list_version.advance();
        }
        self.state.update(summary);
        self.past_summaries.offer(summary.last_seq, || summary.clone());
        if let Some(turn) = summary.open_turn().filter(|turn| turn.state == TurnState::Cancelling) {
            self.turn_slot.cancel(turn.id);
        }
    }
}
