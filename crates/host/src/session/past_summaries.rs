//! Some of a session's earlier summaries, so that working out another one reads little of the log.

use std::sync::Arc;

use parking_lot::Mutex;
use wharfd_store::Summary;

/// The least number of entries between two summaries that are kept.
const SPACING: u64 = 32;
const MAX_KEPT: usize = 24;

/// They are sorted by age, and the older they are the farther they are apart.
#[derive(Default)]
pub(super) struct PastSummaries(Mutex<Vec<Arc<Summary>>>);

impl PastSummaries {
    /// Calls `summary` only if one with this `last_seq` is worth keeping.
    pub fn offer(&self, last_seq: u64, summary: impl FnOnce() -> Arc<Summary>) {
        let mut kept = self.0.lock();
        let at = kept.partition_point(|it| it.last_seq < last_seq);
        let before = at.checked_sub(1).map_or(0, |at| kept[at].last_seq);
        if last_seq < before + SPACING
            || kept.get(at).is_some_and(|it| it.last_seq < last_seq + SPACING)
        {
            return;
        }
        kept.insert(at, summary());
        if kept.len() > MAX_KEPT {
            // Drop the one that leaves the smallest gap for its age.
            let newest = kept[MAX_KEPT].last_seq;
            let loss = |at: &usize| {
                let [from, to] = [at - 1, at + 1].map(|at| kept[at].last_seq);
                (to - from) * 1000 / (newest - from)
            };
            let least = (1..MAX_KEPT).min_by_key(loss).unwrap_or_default();
            kept.remove(least);
        }
    }

    /// The latest one that does not include the entry numbered `seq`.
    pub fn before(&self, seq: u64) -> Option<Arc<Summary>> {
        self.0.lock().iter().rfind(|it| it.last_seq < seq).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entries_to_read_are_few_compared_with_those_since() {
        let (past, last) = (PastSummaries::default(), 100_000);
        for last_seq in 1..=last {
            past.offer(last_seq, || Arc::new(Summary { last_seq, ..Summary::default() }));
        }
        assert_eq!(past.0.lock().len(), MAX_KEPT);
        for seq in 1..=last {
            let start = past.before(seq).map_or(0, |it| it.last_seq);
            assert!(start < seq && seq - start <= 2 * (last - seq + SPACING), "{seq} from {start}");
        }
    }
}
