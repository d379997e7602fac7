//! Inserting a log's lines, and updating the rows that are derived from them.

use wharfd_protocol::{Entry, Event, SessionId};

use super::database::Connection;
use super::replica::Replica;
use super::{json, without_nul};
use crate::error::Result;
use crate::listing::title_words;
use crate::medium::KeyUse;
use crate::replicas::Notification;
use crate::summary::Summary;

/// Roughly how many bytes one statement inserts.
const INSERT_BYTES: i64 = 256 << 10;

/// Lines that are waiting to be inserted into one log.
pub(super) struct Lines {
    id: SessionId,
    /// The length of the log with these lines.
    end: i64,
    /// The `start`, `seq` and `line` of each row.
    columns: (Vec<i64>, Vec<i64>, Vec<Vec<u8>>),
    keys: Vec<KeyUse>,
    changes_shares: bool,
}

impl Lines {
    pub fn new(id: &SessionId, at: u64) -> Self {
        Self {
            id: id.clone(),
            end: at as i64,
            columns: Default::default(),
            keys: Vec::new(),
            changes_shares: false,
        }
    }

    pub fn push(&mut self, seq: u64, line: Vec<u8>, entry: Option<&Entry>) {
        let start = self.end;
        self.end += line.len() as i64;
        self.columns.extend([(start, seq as i64, line)]);
        self.keys.extend(entry.and_then(KeyUse::of));
        self.changes_shares |= matches!(entry, Some(Entry { event: Event::Shared { .. }, .. }));
    }

    pub fn insert_if_many(&mut self, transaction: &mut Connection) -> Result<()> {
        if self.columns.0.first().is_some_and(|start| self.end - start > INSERT_BYTES) {
            self.insert(transaction)
        } else {
            Ok(())
        }
    }

    fn insert(&mut self, transaction: &mut Connection) -> Result<()> {
        let (id, (starts, seqs, lines)) = (self.id.as_str(), std::mem::take(&mut self.columns));
        let sql =
            "INSERT INTO lines SELECT $1, * FROM unnest($2::bigint[], $3::bigint[], $4::bytea[])";
        transaction.rows(sql, &[&id, &starts, &seqs, &lines])?;
        self.keys.drain(..).try_for_each(|KeyUse { idempotency, seq }| {
            let sql = "INSERT INTO keys VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
            transaction
                .rows(
                    sql,
                    &[&id, &idempotency.key.as_bytes(), &idempotency.fingerprint, &(seq as i64)],
                )
                .map(drop)
        })
    }

    /// Inserts the remaining lines, updates the session's row and notifies the other replicas. If the
    /// session has a turn or restore to run and no driver yet, this replica becomes its driver.
    pub fn finish(
        mut self,
        transaction: &mut Connection,
        summary: &Summary,
        replica: &Replica,
    ) -> Result<()> {
        self.insert(transaction)?;
        let id = self.id.as_str();
        if self.changes_shares {
            transaction.rows("DELETE FROM shares WHERE session = $1", &[&id])?;
            transaction.rows(
                "INSERT INTO shares SELECT $1, unnest($2::text[])",
                &[&id, &Vec::from_iter(summary.shares.keys())],
            )?;
        }
        let updated = transaction.rows(
            "UPDATE sessions SET len = $2, summary = $3, updated_at = $4, closed = $5, busy = $6, waiting = $7,
                terminals = $8, driver = CASE WHEN $9 THEN coalesce(driver, $10) END,
                words = CASE WHEN strpos(words, $12) > 0 THEN words ELSE words || $12 END
             WHERE id = $1 RETURNING pg_notify('wharf', $11)",
            &[
                &id, &self.end, &json(summary), &summary.updated_at.as_microsecond(), &summary.closed,
                &summary.open_turn().is_some(), &summary.pending_approval().is_some(), &summary.has_terminals,
                &summary.needs_driver(), &replica.id, &replica.message(&Notification::Changed(self.id.clone())),
                &without_nul(&title_words(summary)),
            ],
        );
        updated.map(drop)
    }
}
