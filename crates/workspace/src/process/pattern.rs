//! Matching a `wait_for` pattern against a program's output as it arrives.

use regex::{Regex, RegexBuilder};

use crate::api::{Until, Wait};
use crate::error::{ErrorKind, Result};

/// How much finished text is searched again, so that a match can span lines.
const OVERLAP: usize = 4096;

pub(super) struct PatternMatcher {
    pattern: Regex,
    /// The screen before input was typed. Text that has not changed since, such as the prompt, is
    /// not a response to the input, and so must not match.
    before: String,
    finished: String,
}

impl PatternMatcher {
    /// `None` if `wait` is not for a pattern.
    pub fn for_wait(wait: &Wait, before: &str) -> Result<Option<Self>> {
        let Until::Match(pattern) = &wait.until else { return Ok(None) };
        let pattern = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
        let pattern =
            pattern.map_err(|error| ErrorKind::Invalid.because(format!("wait_for: {error}")))?;
        Ok(Some(Self { pattern, before: before.into(), finished: String::new() }))
    }

    /// Whether the pattern matches. `finished` is the text that has left the screen since the last
    /// call, and `pending` is the text on the screen.
    pub fn matches(&mut self, finished: &str, pending: &str) -> bool {
        self.finished += finished;
        let whole = self.finished.clone() + pending;
        let unchanged =
            whole.bytes().zip(self.before.bytes()).take_while(|(now, then)| now == then).count();
        // Also skip the unchanged lines below a line that has changed, such as a clock.
        let (mut text, mut before) = (String::new(), self.before.lines());
        for line in whole.split_inclusive('\n') {
            if before.next() != Some(line.trim_end_matches('\n')) || text.len() < unchanged {
                text += line;
            }
        }
        if self.finished.len() > self.before.len() + OVERLAP {
            let cut = self.finished.floor_char_boundary(self.finished.len() - OVERLAP);
            let line_start =
                self.finished[cut..].find('\n').map_or(cut, |newline| cut + newline + 1);
            self.finished.drain(..line_start);
            self.before.clear();
        }
        self.pattern.is_match_at(&text, text.floor_char_boundary(unchanged))
    }
}

#[cfg(test)]
mod tests;
