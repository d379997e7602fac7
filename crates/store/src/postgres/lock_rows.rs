//! Locks that other replicas can see, as rows in the table `holds`. A row counts only while the lease
//! of its replica lasts.
//!
//! Each lock has a number, and the numbers of the locks that are still held are kept in memory. A
//! background thread deletes this replica's other rows. So no lock is left behind if a release fails,
//! or if the commit that took the lock got no answer.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::Duration;

use parking_lot::Mutex;
use wharfd_protocol::SessionId;

use super::database::{Connection, Database};
use crate::error::Result;
use crate::medium::ReplicaLock;

/// The `seq` of the lock on a session's files. Any other `seq` is the intent of a running direct call.
pub(super) const FILES: u64 = 0;
const SWEEP_EVERY: Duration = Duration::from_secs(1);

pub(super) struct LockRows {
    replica: String,
    numbers: Arc<Mutex<Numbers>>,
    released: SyncSender<()>,
}

#[derive(Default)]
struct Numbers {
    last: i64,
    held: BTreeSet<i64>,
}

/// Releases the lock with this number when it is dropped.
struct Held(Arc<LockRows>, i64);

impl LockRows {
    pub fn start(database: Arc<Database>, replica: &str) -> Result<Arc<Self>> {
        const SWEEP: &str = "DELETE FROM holds WHERE replica NOT IN (SELECT id FROM replicas)
            OR (replica = $1 AND number <= $2 AND number <> ALL($3))";
        let (released, releases) = mpsc::sync_channel(1);
        let locks = Self { replica: replica.into(), numbers: Arc::default(), released };
        let (replica, numbers) = (locks.replica.clone(), locks.numbers.clone());
        std::thread::Builder::new().name("lock-rows".into()).spawn(move || {
            while releases.recv_timeout(SWEEP_EVERY) != Err(RecvTimeoutError::Disconnected) {
                let (last, held) = {
                    let numbers = numbers.lock();
                    (numbers.last, Vec::from_iter(numbers.held.iter().copied()))
                };
                // If a sweep fails, the next one deletes the same rows.
                let _ = database.rows(SWEEP, &[&replica, &last, &held]);
            }
        })?;
        Ok(Arc::new(locks))
    }

    /// Returns `None` if another live replica has the lock. It does not exclude callers within this
    /// replica, which must use a lock of their own.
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
        Ok((!taken.is_empty()).then(|| ReplicaLock::new(held)))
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
        // If the channel is full, a sweep is already due.
        let _ = self.0.released.try_send(());
    }
}
