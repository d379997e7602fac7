//! Keeping the head and tail of text that is too long to return.

use std::borrow::Cow;
use std::collections::VecDeque;

/// The start and end of a stream of any length, in fixed memory.
#[derive(Clone)]
pub(crate) struct HeadAndTail {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    half: usize,
    dropped: u64,
}

impl HeadAndTail {
    pub fn new(budget: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), half: budget / 2, dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        let (skipped, kept) = rest.split_at(rest.len().saturating_sub(self.half));
        let excess = (self.tail.len() + kept.len()).saturating_sub(self.half);
        self.tail.drain(..excess);
        self.tail.extend(kept);
        self.dropped += (skipped.len() + excess) as u64;
    }

    pub fn is_truncated(&self) -> bool {
        self.dropped > 0
    }

    pub fn into_text(mut self) -> String {
        if !self.is_truncated() {
            self.head.extend(self.tail);
            return String::from_utf8_lossy(&self.head).into_owned();
        }
        let head = character_start(&self.head, self.head.len().saturating_sub(1));
        let tail = self.tail.make_contiguous();
        let partial = tail.iter().take(3).take_while(|byte| is_continuation(**byte)).count();
        format!(
            "{}\n[… {} bytes left out …]\n{}",
            String::from_utf8_lossy(&self.head[..head]),
            self.dropped + (self.head.len() - head + partial) as u64,
            String::from_utf8_lossy(&tail[partial..]),
        )
    }
}

/// `text`, or its head and tail if it is longer than `budget` bytes.
pub fn clip(text: &str, budget: usize) -> Cow<'_, str> {
    if text.len() <= budget {
        return Cow::Borrowed(text);
    }
    let mut kept = HeadAndTail::new(budget);
    kept.push(text.as_bytes());
    Cow::Owned(kept.into_text())
}

/// What stands for the screen of a program that has none.
pub(crate) fn last_lines(text: &str) -> &str {
    const LINES: usize = 60;
    const BYTES: usize = 6000;
    let text = text.trim_end();
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(BYTES))..];
    text.rmatch_indices('\n').nth(LINES - 1).map_or(text, |(newline, _)| &text[newline + 1..])
}

/// Where the UTF-8 character that holds the byte at `index` starts.
pub(crate) fn character_start(bytes: &[u8], index: usize) -> usize {
    let starts_one = |at: &usize| bytes.get(*at).is_none_or(|byte| !is_continuation(*byte));
    (index.saturating_sub(3)..=index).rfind(starts_one).unwrap_or(index)
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}
