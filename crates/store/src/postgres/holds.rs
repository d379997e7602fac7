//! What this replica is busy with, as rows that the others see. They count while its lease lasts.
//!
//! Memory says which are meant, and a thread removes all others. So a release that fails, or a
//! commit that gets no answer, leaves nothing held.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::Duration;

use parking_lot::Mutex;

use super::database::{Connection, Database};
use crate::{ReplicaLock, Result, SessionId};

/// In place of an entry's number, it stands for the session's files.
pub(super) const FILES: u64 = 0;
const SWEEP_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Holds {
    replica: String,
    numbers: Arc<Mutex<Numbers>>,
    released: SyncSender<()>,
}

#[derive(Default)]
struct Numbers {
    last: i64,
    held: BTreeSet<i64>,
}

struct Held(Arc<Holds>, i64);

impl Holds {
    pub fn start(database: Arc<Database>, replica: &str) -> Result<Arc<Self>> {
        const SWEEP: &str = "DELETE FROM holds WHERE replica NOT IN (SELECT id FROM replicas)
            OR (replica = $1 AND number <= $2 AND number <> ALL($3))";
        let (released, releases) = mpsc::sync_channel(1);
        let holds = Self { replica: replica.into(), numbers: Arc::default(), released };
        let (replica, numbers) = (holds.replica.clone(), holds.numbers.clone());
        std::thread::Builder::new().name("holds".into()).spawn(move || {
            while releases.recv_timeout(SWEEP_EVERY) != Err(RecvTimeoutError::Disconnected) {
                let (last, held) = {
                    let numbers = numbers.lock();
                    (numbers.last, Vec::from_iter(numbers.held.iter().copied()))
                };
                // The next sweep makes up for one that fails.
                let _ = database.rows(SWEEP, &[&replica, &last, &held]);
            }
        })?;
        Ok(Arc::new(holds))
    }

    /// `None` if another living replica has it. Within this one, callers take turns by themselves.
    pub fn take(
        self: &Arc<Self>,
        transaction: &mut Connection,
        session: &SessionId,
        seq: u64,
    ) -> Result<Option<ReplicaLock>> {
        const TAKE: &str = "INSERT INTO holds VALUES ($1, $2, $3, $4)
            ON CONFLICT (session, seq) DO UPDATE SET replica = $3, number = $4
            WHERE holds.replica = $3 OR holds.replica NOT IN (SELECT id FROM living) RETURNING seq";
        let held = self.next();
        let taken =
            transaction.rows(TAKE, &[&session.as_str(), &(seq as i64), &self.replica, &held.1])?;
        Ok((!taken.is_empty()).then(|| ReplicaLock::of(held)))
    }

    pub fn calls_of_others(
        &self,
        transaction: &mut Connection,
        session: &SessionId,
    ) -> Result<Vec<u64>> {
        let sql = "SELECT seq FROM holds JOIN living ON id = replica
            WHERE session = $1 AND replica <> $2 AND seq > 0";
        let rows = transaction.rows(sql, &[&session.as_str(), &self.replica])?;
        Ok(rows.iter().map(|row| row.get::<_, i64>(0) as u64).collect())
    }

    fn next(self: &Arc<Self>) -> Held {
        let Numbers { last, held } = &mut *self.numbers.lock();
        *last += 1;
        held.insert(*last);
        Held(self.clone(), *last)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.numbers.lock().held.remove(&self.1);
        // If it is full, a sweep is due already.
        let _ = self.0.released.try_send(());
    }
}
