//! The last few lines of a log, kept in memory so that a turn need not read back what was just written.

use std::collections::VecDeque;
use std::io::{self, Cursor};
use std::sync::Arc;

use wharfd_protocol::{Entry, Event};

use crate::reader::{Reader, Source};

const MOST_BYTES: usize = 8 << 10;

/// Consecutive entries, of which the last is numbered `last_seq`.
#[derive(Default)]
pub(crate) struct Tail {
    lines: VecDeque<Vec<u8>>,
    last_seq: u64,
}

impl Tail {
    pub fn push(&mut self, entry: &Entry, line: Vec<u8>) {
        // There is a gap if another replica has appended.
        if entry.seq != self.last_seq + 1 {
            self.lines.clear();
        }
        self.last_seq = entry.seq;
        self.lines.push_back(line);
        // Whoever reads of a rewind goes back to earlier entries.
        if matches!(entry.event, Event::RestoreStarted { .. } | Event::RestoreFinished { .. }) {
            self.lines.clear();
        }
        while self.lines.iter().map(Vec::len).sum::<usize>() > MOST_BYTES {
            self.lines.pop_front();
        }
    }

    /// A reader of the entries from `first` to `last`, if those are the latest that are kept.
    pub fn reader(&self, first: u64, last: u64) -> Option<Reader> {
        let count = (last + 1).checked_sub(first).filter(|_| last == self.last_seq)?;
        let skipped = self.lines.len().checked_sub(count as usize)?;
        let bytes = Vec::from_iter(self.lines.range(skipped..).map(Vec::as_slice)).concat();
        let end = bytes.len() as u64;
        Reader::new(Box::new(Cursor::new(Arc::<[u8]>::from(bytes))), 0, end).ok()
    }
}

impl Source for Cursor<Arc<[u8]>> {
    fn duplicate(&self) -> io::Result<Box<dyn Source>> {
        Ok(Box::new(self.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unbroken_run_of_the_latest_entries_is_served() {
        let mut tail = Tail::default();
        let push = |tail: &mut Tail, seq, event| {
            let entry = Entry { seq, at: crate::clock::now(), turn_id: None, by: None, event };
            tail.push(&entry, format!("{}\n", serde_json::json!(entry)).into());
        };
        let served = |tail: &Tail, first, last| {
            Some(Vec::from_iter(tail.reader(first, last)?.entries().map(|it| it.unwrap().seq)))
        };
        [1, 3, 4].into_iter().for_each(|seq| push(&mut tail, seq, Event::Closed));
        assert_eq!(served(&tail, 3, 4), Some(vec![3, 4]));
        assert_eq!(served(&tail, 5, 4), Some(vec![]));
        assert_eq!([served(&tail, 2, 4), served(&tail, 4, 5)], [None, None]);

        push(&mut tail, 5, Event::RestoreFinished { error: None });
        assert_eq!(served(&tail, 5, 5), None);
        push(&mut tail, 6, Event::Notice { text: "a".repeat(MOST_BYTES), through: 0 });
        push(&mut tail, 7, Event::Closed);
        assert_eq!([served(&tail, 6, 7), served(&tail, 7, 7)], [None, Some(vec![7])]);
    }
}
