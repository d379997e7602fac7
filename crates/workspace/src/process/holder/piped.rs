//! A command's output, with each line that redraws itself reduced to its last state.

use crate::process::output::character_start;

/// A longer line is no progress bar, and is not held back.
const LONGEST_HELD: usize = 4096;

#[derive(Default)]
pub(super) struct Piped {
    /// The unfinished line. A carriage return at its end may yet turn out to be half of CRLF.
    line: Vec<u8>,
}

impl Piped {
    pub fn feed(&mut self, mut bytes: &[u8], settled: &mut Vec<u8>) {
        while let Some(first) = bytes.first() {
            if self.line.ends_with(b"\r") && !matches!(first, b'\r' | b'\n') {
                self.line.clear();
            }
            let (piece, rest) =
                bytes.split_at(memchr::memchr(b'\r', bytes).map_or(bytes.len(), |at| at + 1));
            let (finished, unfinished) =
                piece.split_at(memchr::memrchr(b'\n', piece).map_or(0, |at| at + 1));
            if !finished.is_empty() {
                settled.append(&mut self.line);
                settled.extend_from_slice(finished);
            }
            self.line.extend_from_slice(unfinished);
            if self.line.len() > LONGEST_HELD {
                let kept = self.line.split_off(character_start(&self.line, self.line.len() - 1));
                settled.append(&mut std::mem::replace(&mut self.line, kept));
            }
            bytes = rest;
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.line).into_owned()
    }
}
