//! Reading a command's output. A line that is redrawn after a carriage return, such as a progress
//! bar, keeps only its last state.

use wharfd_protocol::text::character_start;

/// A longer line is not a progress bar, so it counts as finished without waiting for its end.
const MAX_PENDING_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Piped {
    /// The pending line. A carriage return at its end may yet turn out to be half of CRLF.
    line: Vec<u8>,
}

impl Piped {
    /// Adds the complete lines to `finished`, and keeps the rest.
    pub fn feed(&mut self, mut bytes: &[u8], finished: &mut Vec<u8>) {
        while let Some(first) = bytes.first() {
            if self.line.ends_with(b"\r") && !matches!(first, b'\r' | b'\n') {
                self.line.clear();
            }
            let (piece, rest) =
                bytes.split_at(memchr::memchr(b'\r', bytes).map_or(bytes.len(), |at| at + 1));
            let (lines, partial) =
                piece.split_at(memchr::memrchr(b'\n', piece).map_or(0, |at| at + 1));
            if !lines.is_empty() {
                finished.append(&mut self.line);
                finished.extend_from_slice(lines);
            }
            self.line.extend_from_slice(partial);
            if self.line.len() > MAX_PENDING_BYTES {
                let kept = self.line.split_off(character_start(&self.line, self.line.len() - 1));
                finished.append(&mut std::mem::replace(&mut self.line, kept));
            }
            bytes = rest;
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.line).into_owned()
    }
}

#[cfg(test)]
mod tests;
