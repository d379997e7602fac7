//! Looking for a pattern in a terminal's output as it comes.

use regex::{Regex, RegexBuilder};

use crate::api::{Until, Wait};
use crate::error::{ErrorKind, Result};

/// How much settled text stays in sight, for a match that spans lines.
const OVERLAP: usize = 4096;

pub(crate) struct Watcher {
    pattern: Regex,
    /// The screen before some input. Text that still reads the same, such as the prompt that the
    /// input was typed at, is no answer to it.
    before: String,
    settled: String,
}

impl Watcher {
    pub fn for_wait(wait: &Wait, before: &str) -> Result<Option<Self>> {
        let Until::Match(pattern) = &wait.until else { return Ok(None) };
        let pattern = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
        let pattern =
            pattern.map_err(|error| ErrorKind::Invalid.because(format!("wait_for: {error}")))?;
        Ok(Some(Self { pattern, before: before.into(), settled: String::new() }))
    }

    /// `settled` has left the screen since the last call, and `unsettled` is on it now.
    pub fn sees(&mut self, settled: &str, unsettled: &str) -> bool {
        self.settled += settled;
        let whole = self.settled.clone() + unsettled;
        let same =
            whole.bytes().zip(self.before.bytes()).take_while(|(now, then)| now == then).count();
        // Below a line that has changed, such as a clock, others may not have.
        let (mut text, mut before) = (String::new(), self.before.lines());
        for line in whole.split_inclusive('\n') {
            if before.next() != Some(line.trim_end_matches('\n')) || text.len() < same {
                text += line;
            }
        }
        if self.settled.len() > self.before.len() + OVERLAP {
            let cut = self.settled.floor_char_boundary(self.settled.len() - OVERLAP);
            let line_start =
                self.settled[cut..].find('\n').map_or(cut, |newline| cut + newline + 1);
            self.settled.drain(..line_start);
            self.before.clear();
        }
        self.pattern.is_match_at(&text, text.floor_char_boundary(same))
    }
}
