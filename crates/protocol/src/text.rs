//! Clipping long text, and other formatting for results and error messages.

use std::borrow::Cow;
use std::collections::VecDeque;

use serde_json::{Value, json};

/// Keeps the start and the end of a stream of any length, in a fixed amount of memory.
#[derive(Clone)]
pub struct HeadAndTail {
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

    /// The kept bytes as text. If some were dropped, a line in the middle says how many.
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

/// Returns `text`, or its head and tail if it is longer than `budget` bytes. The line that marks
/// the cut does not count towards the budget.
pub fn clip(text: &str, budget: usize) -> Cow<'_, str> {
    if text.len() <= budget {
        return Cow::Borrowed(text);
    }
    let mut kept = HeadAndTail::new(budget);
    kept.push(text.as_bytes());
    Cow::Owned(kept.into_text())
}

/// The last `count` lines of `text`, without the white space at its end.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines = Vec::from_iter(text.trim_end().lines());
    lines[lines.len().saturating_sub(count)..].join("\n")
}

/// The index of the first byte of the UTF-8 character that contains the byte at `index`.
pub fn character_start(bytes: &[u8], index: usize) -> usize {
    let starts_one = |at: &usize| bytes.get(*at).is_none_or(|byte| !is_continuation(*byte));
    (index.saturating_sub(3)..=index).rfind(starts_one).unwrap_or(index)
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// Applies [`clip`] to every string in `value`. Returns true if any was cut.
pub fn clip_strings(value: &mut Value, budget: usize) -> bool {
    let any = |values: &mut dyn Iterator<Item = &mut Value>| {
        values.map(|value| clip_strings(value, budget)).filter(|cut| *cut).count() > 0
    };
    match value {
        Value::String(text) if text.len() > budget => {
            *text = clip(text, budget).into_owned();
            true
        }
        Value::Array(items) => any(&mut items.iter_mut()),
        Value::Object(fields) => any(&mut fields.values_mut()),
        _ => false,
    }
}

/// Sorts `names` by similarity to `wanted`, most similar first.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let wanted = wanted[..wanted.floor_char_boundary(200)].to_lowercase();
    let mut names: Vec<_> = names.into_iter().collect();
    names.sort_by_cached_key(|name| -(strsim::jaro_winkler(&wanted, name) * 1e6) as i64);
    names
}

/// The name that an enum's unit variant has in JSON.
pub fn serialized_name(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}

/// A time for people, to the minute.
pub fn minute(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

#[cfg(test)]
mod tests;
